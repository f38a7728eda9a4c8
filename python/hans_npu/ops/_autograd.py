"""Derivatives for operators that `torch.library.register_autograd` cannot serve.

It refuses an operator that writes an argument, such as `status`, and has no forward mode.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad


def _run_below_autograd(operator: Callable[..., Any], *arguments: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return operator(*arguments)


def run_forward(operator: Callable[..., Any], *arguments: Any) -> Any:
    """For a `Function`. Autograd would forbid writing to a result that is a view, as ReLU may."""
    result = _run_below_autograd(operator, *arguments)
    if isinstance(result, torch.Tensor):
        return result.detach()
    return tuple(x.detach() for x in result)


def _needs_derivative(value: Any) -> bool:
    if not isinstance(value, torch.Tensor):
        return False
    backward = value.requires_grad and torch.is_grad_enabled()
    return backward or forward_ad.unpack_dual(value).tangent is not None


def differentiate(
    operator: torch._ops.OpOverload,
    function: type[torch.autograd.Function],
    *extras: object,
    directly: Callable[..., torch.Tensor | None] | None = None,
) -> None:
    """Call `function.apply(operator, *extras, x, ...)` when a derivative is needed.

    `directly` may answer a call without a second trip through the dispatcher, or return None.
    """
    # The dispatcher leaves out trailing arguments that have their default values.
    defaults = [arg.default_value for arg in operator._schema.arguments if not arg.kwarg_only]

    def dispatch(*arguments: Any, **keywords: Any) -> Any:
        if directly and not keywords and (result := directly(*arguments)) is not None:
            return result
        bound = functools.partial(operator, **keywords) if keywords else operator
        if any(map(_needs_derivative, arguments)):
            return function.apply(bound, *extras, *arguments, *defaults[len(arguments) :])
        return _run_below_autograd(bound, *arguments)

    torch.library.impl(operator.name(), "Autograd", dispatch)
