"""`torch.ops.hans.sort`."""

from typing import Any

import torch

from hans_npu import _core
from hans_npu._runtime.backend import kernels_for
from hans_npu._runtime.memory import packed
from hans_npu.ops._autograd import differentiate, run_forward
from hans_npu.ops._library import define, require_usable

_FORMATS = {getattr(torch, name): value for name, value in _core.SortFormat.__members__.items()}

Sorted = tuple[torch.Tensor, torch.Tensor]


def _check(x: torch.Tensor, dim: int) -> None:
    if x.layout != torch.strided or x.dtype not in _FORMATS:
        raise ValueError(
            f"x must be a dense float16, bfloat16 or float32 tensor, not {x.layout} {x.dtype}"
        )
    dims = max(x.dim(), 1)
    if not -dims <= dim < dims:
        raise IndexError(f"dim {dim} is out of range for x of shape {tuple(x.shape)}")


def _empty_outputs(x: torch.Tensor) -> Sorted:
    return x.new_empty(x.shape), x.new_empty(x.shape, dtype=torch.int64)


def _run(x: torch.Tensor, dim: int = -1, descending: bool = False) -> Sorted:
    """Return what `torch.sort` does with `stable=True`, for float16, bfloat16 and float32."""
    _check(x, dim)
    require_usable(x=x)
    kernels = kernels_for(x)
    if kernels is None:
        values, indices = torch.sort(x, dim=dim, descending=descending, stable=True)
        return values.contiguous(), indices.contiguous()
    if x.numel() == 0:
        return _empty_outputs(x)

    length = x.shape[dim] if x.dim() > 0 else 1
    launch = _core.tile_sort(
        kernels.chip, x.numel() // length, length, _FORMATS[x.dtype], descending
    )
    rows = packed(x.transpose(dim, -1))
    values, indices = _empty_outputs(rows)
    workspace = x.new_empty(launch.workspace_bytes, dtype=torch.uint8)
    kernels.launch(launch, rows, values, indices, workspace)
    if dim in (-1, x.dim() - 1):
        return values, indices
    return packed(values.transpose(dim, -1)), indices.transpose(dim, -1).contiguous()


def _fake(x: torch.Tensor, dim: int = -1, descending: bool = False) -> Sorted:
    _check(x, dim)
    return _empty_outputs(x)


class _Derivative(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operator: Any, x: torch.Tensor, dim: int, descending: bool) -> Sorted:
        values, indices = run_forward(operator, x, dim, descending)
        ctx.dim = dim
        ctx.mark_non_differentiable(indices)
        ctx.save_for_backward(indices)
        ctx.save_for_forward(indices)
        return values, indices

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor, _indices: Any) -> tuple[torch.Tensor | None, ...]:
        (indices,) = ctx.saved_tensors
        return None, torch.zeros_like(grad).scatter(ctx.dim, indices, grad), None, None

    @staticmethod
    def jvp(ctx: Any, _operator: None, tangent: torch.Tensor, *_rest: None) -> tuple[Any, None]:
        return tangent.gather(ctx.dim, *ctx.saved_tensors), None


define(
    "sort(Tensor x, int dim=-1, bool descending=False) -> (Tensor values, Tensor indices)",
    _run,
    _fake,
)
differentiate(torch.ops.hans.sort.default, _Derivative)
