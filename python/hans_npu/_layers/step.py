"""One status for a whole forward pass, so that an NPU is not waited for at every layer."""

import threading
from typing import Any

import torch

from hans_npu._core import CorruptDataError
from hans_npu._runtime.backend import kernels_for


class Statuses:
    """A status on each device that needs one."""

    def __init__(self) -> None:
        self._by_device: dict[torch.device, torch.Tensor] = {}

    def beside(self, data: torch.Tensor) -> torch.Tensor | None:
        """None where the CPU code runs, which raises by itself."""
        if kernels_for(data) is None:
            return None
        if data.device not in self._by_device:
            self._by_device[data.device] = torch.zeros(1, dtype=torch.int32, device=data.device)
        return self._by_device[data.device]

    def check(self) -> None:
        statuses, self._by_device = self._by_device, {}
        if any(status.item() for status in statuses.values()):
            raise CorruptDataError(
                "a kernel found compressed data damaged, or an index outside it, during this step"
            )


class _Step(threading.local):
    def __init__(self) -> None:
        self.owner: torch.nn.Module | None = None
        self.statuses = Statuses()


_step = _Step()


def step_status(data: torch.Tensor) -> torch.Tensor | None:
    """The status of this thread's forward pass. With None, each call checks its own."""
    if torch.compiler.is_compiling() or _step.owner is None:
        return None
    return _step.statuses.beside(data)


def watch(module: torch.nn.Module) -> None:
    """Make each call of `module` a step, unless its parent has begun one."""
    if _begin not in module._forward_pre_hooks.values():
        module.register_forward_pre_hook(_begin)
        module.register_forward_hook(_end, always_call=True)


def unwatch(module: torch.nn.Module) -> None:
    # By value: a deep copy of the module has the hooks, but no handles to them.
    for hooks in (module._forward_pre_hooks, module._forward_hooks):
        for key in [key for key, hook in hooks.items() if hook in (_begin, _end)]:
            del hooks[key]
            module._forward_hooks_always_called.pop(key, None)


def _begin(module: torch.nn.Module, _args: Any) -> None:
    if torch.compiler.is_compiling():
        return
    # Not only when there is no owner: KeyboardInterrupt skips `_end`.
    if _step.owner is None or module not in _step.owner.children():
        _step.owner = module


def _end(module: torch.nn.Module, _args: Any, _output: Any) -> None:
    if not torch.compiler.is_compiling() and _step.owner is module:
        _step.owner = None
        _step.statuses.check()
