"""The short way from an eager layer's call to its weight's prepared product.

A small model takes it hundreds of times a token, so each Python frame here shows. Each function
returns None for a call that it leaves to torch, which brings it to weight_dispatch.py.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch._C import (
    _are_functorch_transforms_active,
    _get_tracing_state,
    _len_torch_dispatch_stack,
)
from torch.nn import functional

from hans_npu._layers import loans
from hans_npu._layers.linear import Product
from hans_npu._layers.step import step_status
from hans_npu._runtime.backend import kernels_for
from hans_npu._runtime.memory import Encoded, has_memory, is_strided


def _multiply(x: Any, weight: Any, bias: Any, transposed: bool) -> torch.Tensor | None:
    if (
        type(x) is not torch.Tensor
        or not is_strided(x)
        or not isinstance(weight, Encoded)
        or _len_torch_dispatch_stack()
        or _are_functorch_transforms_active()
        or _get_tracing_state()
        or (weight.requires_grad and torch.is_grad_enabled())
    ):
        return None
    ours: Any = weight
    product, usage = ours.product or _prepare(ours), ours.usage
    if product is None or usage.transposed != transposed:
        return None
    if bias is not None and bias.shape != ours._stored.shape[:1]:
        return None
    if usage.exact and (usage.skew or not x.is_contiguous()) and _needs_the_original(x, ours):
        return _like_the_original(x, ours, bias)
    if loans.outstanding:
        loans.settle(ours._stored)
    return product(x, bias, step_status(x) if kernels_for(x) else None)


def _prepare(weight: Any) -> Product | None:
    stored = weight._stored
    if weight.part is None and stored.ndim == 2 and has_memory(stored.payload):
        weight.product = Product(stored, weight.usage.exact)
    return weight.product


def _needs_the_original(x: torch.Tensor, weight: Any) -> bool:
    if weight.usage.transposed:
        return False
    # Not for a batch under autograd, which would hold the copy, and whose GEMM repacks the weight.
    skew_matters = x.is_cpu and (x.shape[:-1].numel() == 1 or not torch.is_grad_enabled())
    return skew_matters or not x.is_contiguous()


def _like_the_original(x: torch.Tensor, weight: Any, bias: Any) -> torch.Tensor:
    # For a strided input, torch picks its kernel by whether the weight requires grad.
    values = weight.decoded().detach().requires_grad_(weight.usage.was_trainable)
    needed = x.requires_grad or (bias is not None and bias.requires_grad)
    with torch.set_grad_enabled(needed and torch.is_grad_enabled()):
        return functional.linear(x, values, bias)


def _linear(input: Any, weight: Any, bias: Any = None, **options: Any) -> torch.Tensor | None:
    return None if options else _multiply(input, weight, bias, False)


def _addmm(input: Any, mat1: Any, mat2: Any, *rest: Any, **options: Any) -> torch.Tensor | None:
    return None if rest or options or mat1.dim() != 2 else _multiply(mat1, mat2, input, True)


BY_FUNCTION: dict[Any, Callable[..., torch.Tensor | None]] = {
    functional.linear: _linear,
    torch.addmm: _addmm,
}
