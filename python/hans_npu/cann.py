"""Runs the kernels, as CANN compiled them, in CANN's `cpu` or `sim` run mode: no card is needed."""

import contextlib
import importlib
import importlib.util
from collections.abc import Iterator

import torch

from hans_npu._core import Chip, Launch
from hans_npu._runtime import backend, device
from hans_npu._runtime.memory import span

__all__ = ["emulate", "run_mode"]

_EMULATOR = "hans_npu._emulator"


def run_mode() -> str | None:
    """Return the CANN run mode of this build: "npu", "cpu" or "sim", or None without CANN."""
    if importlib.util.find_spec(_EMULATOR):
        return importlib.import_module(_EMULATOR).run_mode
    return "npu" if device.is_built() else None


class _Emulator:
    def __init__(self, soc: str) -> None:
        self.chip = Chip.named(soc)
        self._native = importlib.import_module(_EMULATOR)
        if self.chip.arch != self._native.arch:
            raise RuntimeError(
                f"this build of hans_npu emulates dav-{self._native.arch}, and {soc} needs one "
                f"with -DCMAKE_ASC_ARCHITECTURES=dav-{self.chip.arch} in CMAKE_ARGS"
            )

    def launch(self, launch: Launch, *buffers: torch.Tensor | None) -> None:
        device.require_cores(launch, self.chip, self._native.is_mixed(launch.kernel))
        spans = [None if buffer is None else span(buffer) for buffer in buffers]
        self._native.launch(launch.kernel, launch.blocks, launch.plan, spans)


@contextlib.contextmanager
def emulate(soc: str | None = None) -> Iterator[None]:
    """Run CPU tensors through CANN's own debugger or simulator, inside a `with` block.

    Args:
        soc: The chip to emulate. The default is "Ascend910B1", or "Ascend950PR" in a build for the
            950.

    Raises:
        RuntimeError: The build's run mode is not "cpu" or "sim", or it is for another chip.
    """
    if run_mode() not in ("cpu", "sim"):
        raise RuntimeError(
            "this build of hans_npu cannot emulate: source CANN's set_env.sh and reinstall with "
            "CMAKE_ARGS=-DCMAKE_ASC_RUN_MODE=cpu (or =sim)"
        )
    default = "Ascend950PR" if importlib.import_module(_EMULATOR).arch == 3510 else "Ascend910B1"
    with backend.serving_cpu_tensors(_Emulator(soc or default)):
        yield
