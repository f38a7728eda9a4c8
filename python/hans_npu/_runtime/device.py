"""The backend that starts kernels on an Ascend NPU."""

import functools
import importlib
import importlib.util
import re
from types import ModuleType

import torch

from hans_npu._core import Chip, Launch
from hans_npu._runtime.memory import require_row_major

# A part of each family. A bare "Ascend910B" is a first-generation 910, with another architecture.
_FAMILIES = {r"Ascend910(B\d|_93)": "Ascend910B1", r"Ascend950(PR|DT)": "Ascend950PR"}
_REBUILD = (
    "source CANN's set_env.sh and, with torch and torch_npu installed, run `pip install "
    "--no-build-isolation --no-deps --force-reinstall --no-cache-dir .` in hans_npu's source"
)


def is_built() -> bool:
    return importlib.util.find_spec("hans_npu._npu") is not None


@functools.cache
def module() -> ModuleType:
    """hans_npu._npu, or an error that says how to get it."""
    if not is_built():
        raise RuntimeError(
            f"this build of hans_npu has no NPU module. Move the tensor to the CPU, or {_REBUILD}"
        )
    try:
        importlib.import_module("torch_npu")  # Loads the libraries that the module links.
        native = importlib.import_module("hans_npu._npu")
    except ImportError as error:
        raise RuntimeError(f"hans_npu's NPU module does not load ({error}); {_REBUILD}") from error
    if not torch.__version__.startswith(f"{native.torch_version}."):
        raise RuntimeError(
            f"hans_npu's NPU module was built for torch {native.torch_version}, "
            f"not {torch.__version__}; {_REBUILD}"
        )
    return native


class NpuBackend:
    def __init__(self, index: int) -> None:
        self._native = module()
        self._index = index
        self.soc: str = self._native.soc_name()
        parts = [part for pattern, part in _FAMILIES.items() if re.match(pattern, self.soc)]
        if not parts:
            raise RuntimeError(
                f"hans_npu's kernels run on Atlas A2 and A3 (Ascend910B1 to B4, Ascend910_93xx) "
                f"and the Ascend 950, and npu:{index} is an {self.soc}. Move the tensor to the CPU"
            )
        # A family's parts have the same UB. The runtime's ACL_DEV_ATTR_UBUF_PER_VECTOR_CORE is
        # not its size: that is for the 950's SIMT mode, and 0 on the others.
        self._family = Chip.named(parts[0])
        if not self._native.open_kernels(self._family.arch):
            raise RuntimeError(
                f"this build of hans_npu has no kernels for npu:{index}, an {self.soc}. Set "
                f"CMAKE_ARGS=-DCMAKE_ASC_ARCHITECTURES=dav-{self._family.arch}, {_REBUILD}"
            )
        # CANN's table of boundary values lets integers saturate in this mode, as fp16 does.
        if self._native.saturates():
            raise RuntimeError(
                "hans_npu's kernels need integers to wrap and fp16 to keep its infinities, but "
                "the NPU is in saturation mode. Unset INF_NAN_MODE_FORCE_DISABLE and "
                "INF_NAN_MODE_ENABLE"
            )

    @property
    def chip(self) -> Chip:
        """Asked each time, since each stream can have its own limit on cores."""
        vector_cores, cube_cores = self._native.cores(self._index)
        return Chip(vector_cores, cube_cores, self._family.ub_bytes, self._family.arch)

    def launch(self, launch: Launch, *buffers: torch.Tensor | None) -> None:
        self.require_cores(launch)
        for index, buffer in enumerate(buffers):
            if buffer is not None:
                require_row_major(f"buffer {index} of {launch.kernel}", buffer)
        self._native.launch(self._index, launch.kernel, launch.blocks, launch.plan, buffers)

    def require_cores(self, launch: Launch) -> None:
        require_cores(launch, self.chip, self._native.is_mixed(launch.kernel))


@functools.cache
def backend(index: int) -> NpuBackend:
    return NpuBackend(index)


def is_capturing(tensor: torch.Tensor) -> bool:
    """Whether work on it is being recorded in an NPU graph, so that nothing can be read back."""
    return (
        tensor.device.type == "npu" and torch.get_device_module("npu").is_current_stream_capturing()
    )


def require_cores(launch: Launch, chip: Chip, mixed: bool) -> None:
    """Blocks beyond the cores wait their turn, so a kernel that calls SyncAll would never end."""
    groups = min(chip.cube_cores, chip.vector_cores // 2)
    cores = groups if mixed else max(chip.vector_cores, chip.cube_cores)
    if not 1 <= launch.blocks <= cores:
        raise ValueError(f"{launch.kernel} takes 1 to {cores} blocks here, not {launch.blocks}")
