"""One status for a whole forward pass, so that an NPU is not waited for at every layer."""

import threading
from typing import Any

import torch

from hans_npu._runtime.memory import has_memory
from hans_npu._runtime.status import Statuses


class _Step(threading.local):
    def __init__(self) -> None:
        self.owner: torch.nn.Module | None = None
        self.statuses = Statuses()


_step = _Step()


def step_status(data: torch.Tensor) -> torch.Tensor | None:
    """The status of this thread's forward pass. With None, each call checks its own."""
    if torch.compiler.is_compiling() or _step.owner is None or not has_memory(data):
        return None
    return _step.statuses.beside(data)


def watch(module: torch.nn.Module) -> None:
    """Make each call of `module` a step, unless its parent has begun one."""
    if begin_step not in module._forward_pre_hooks.values():
        module.register_forward_pre_hook(begin_step)
        module.register_forward_hook(end_step, always_call=True)


def unwatch(module: torch.nn.Module) -> None:
    # By value: a deep copy of the module has the hooks, but no handles to them.
    for hooks in (module._forward_pre_hooks, module._forward_hooks):
        for key in [key for key, hook in hooks.items() if hook in (begin_step, end_step)]:
            del hooks[key]
            module._forward_hooks_always_called.pop(key, None)


def begin_step(module: torch.nn.Module, _args: Any) -> None:
    """A forward pre-hook: the compressed layers of this forward pass share one status."""
    if torch.compiler.is_compiling():
        return
    # Not only when there is no owner: KeyboardInterrupt skips `end_step`.
    if _step.owner is None or module not in _step.owner.children():
        _step.owner = module


def end_step(module: torch.nn.Module, _args: Any, _output: Any) -> None:
    """A forward hook: read that status once, and raise `CorruptDataError` if it is set."""
    if not torch.compiler.is_compiling() and _step.owner is module:
        _step.owner = None
        _step.statuses.check()


# The names that a pickled model holds.
begin_step.__module__ = end_step.__module__ = "hans_npu.model"
