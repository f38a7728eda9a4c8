"""When a call may skip torch's dispatcher, which in a small model costs as much as the product."""

import torch
from torch import _C
from torch.autograd import forward_ad

from hans_npu._runtime.backend import simulator
from hans_npu._runtime.memory import PLAIN_TYPES, has_memory


def nothing_is_watching() -> bool:
    """No compiler, tracer, mode, transform, autocast or simulator has a say in a CPU operator."""
    return not (
        torch.compiler.is_compiling()
        or _C._len_torch_dispatch_stack()
        or _C._is_torch_function_mode_enabled()
        or _C._get_tracing_state()
        or _C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or torch.is_autocast_enabled("cpu")
        or simulator.get()
    )


def is_constant_on_cpu(x: torch.Tensor, dtype: torch.dtype) -> bool:
    """A plain, row-major CPU tensor of this dtype, whose gradient nobody wants."""
    return (
        type(x) in PLAIN_TYPES
        and x.dtype is dtype
        and x.is_cpu
        and has_memory(x)
        and x.is_contiguous()
        and not x.is_neg()
        and not (x.requires_grad and torch.is_grad_enabled())
    )
