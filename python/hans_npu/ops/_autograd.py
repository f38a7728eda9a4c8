"""Derivatives for operators that `torch.library.register_autograd` cannot serve.

It refuses an operator that writes an argument, such as `status`, and has no forward mode.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad


def run_below_autograd(operator: Callable[..., Any], *arguments: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return operator(*arguments)


def differentiate(operator: torch._ops.OpOverload, function: type[torch.autograd.Function]) -> None:
    """Send `operator` through `function.apply(operator, x, ...)` when `x` needs a derivative."""
    # The dispatcher leaves out trailing arguments that have their default values.
    defaults = tuple(argument.default_value for argument in operator._schema.arguments)

    def dispatch(x: torch.Tensor, *rest: Any) -> Any:
        backward = x.requires_grad and torch.is_grad_enabled()
        if backward or forward_ad.unpack_dual(x).tangent is not None:
            return function.apply(operator, x, *rest, *defaults[1 + len(rest) :])
        return run_below_autograd(operator, x, *rest)

    torch.library.impl(operator.name(), "Autograd", dispatch)
