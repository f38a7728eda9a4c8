"""The backend that starts kernels on an Ascend NPU."""

import functools
import importlib
import importlib.util
import re
from types import ModuleType

import torch

from hans_npu._core import Chip, Launch
from hans_npu._runtime.memory import require_row_major

# Atlas A2 and A3. A bare "Ascend910B" is a first-generation 910, with another architecture.
_SUPPORTED = re.compile(r"Ascend910(B\d|_93)")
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
        if not _SUPPORTED.match(self.soc):
            raise RuntimeError(
                f"hans_npu's kernels run on Atlas A2 and A3 (Ascend910B1 to B4, Ascend910_93xx), "
                f"and npu:{index} is an {self.soc}. Move the tensor to the CPU"
            )
        self._ub_bytes: int = self._native.ub_bytes(index)
        needed = Chip.named("Ascend910B1").ub_bytes  # The kernels' maps of UB are fixed.
        if self._ub_bytes < needed:
            raise RuntimeError(
                f"hans_npu's kernels need {needed} bytes of UB, and npu:{index} offers "
                f"{self._ub_bytes}. Move the tensor to the CPU"
            )

    @property
    def chip(self) -> Chip:
        """Asked each time, since each stream can have its own limit on cores."""
        vector_cores, cube_cores = self._native.cores(self._index)
        return Chip(vector_cores, cube_cores, self._ub_bytes)

    def launch(self, launch: Launch, *buffers: torch.Tensor | None) -> None:
        require_cores(launch, self.chip)
        for index, buffer in enumerate(buffers):
            if buffer is not None:
                require_row_major(f"buffer {index} of {launch.kernel}", buffer)
        self._native.launch(self._index, launch.kernel, launch.blocks, launch.plan, buffers)


@functools.cache
def backend(index: int) -> NpuBackend:
    return NpuBackend(index)


def require_cores(launch: Launch, chip: Chip) -> None:
    """Blocks beyond the cores wait their turn, so a kernel that calls SyncAll would never end."""
    cores = max(chip.vector_cores, chip.cube_cores)
    if not 1 <= launch.blocks <= cores:
        raise ValueError(f"{launch.kernel} takes 1 to {cores} blocks here, not {launch.blocks}")
