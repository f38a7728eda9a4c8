"""`torch.ops.hans.dense_linear`: `F.linear` with a weight that stays a dense stream."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional

from hans_npu import _core
from hans_npu._runtime.backend import kernels_for
from hans_npu._runtime.memory import packed, span
from hans_npu.ops._autograd import differentiate, run_below_autograd
from hans_npu.ops._dense_layout import layout_of
from hans_npu.ops._library import define, require_status, require_usable
from hans_npu.ops.dense import require_bytes

DTYPES = (torch.bfloat16, torch.float16, torch.float32)
# Past this many rows of x, arithmetic outweighs reading the weight, and torch's GEMM is faster.
MOST_FUSED_BATCH = 16
# The most that is decoded at a time for each thread, but for a single row that is longer.
SLAB_BYTES = 4 << 20
# An NPU's L2 holds this, and fewer launches matter more there.
DEVICE_SLAB_BYTES = 32 << 20


def _result_shape(
    x: torch.Tensor,
    stream: torch.Tensor,
    rows: int,
    bias: torch.Tensor | None,
    status: torch.Tensor | None,
) -> tuple[int, ...]:
    require_bytes("stream", stream)
    require_status(status)
    if x.dtype not in DTYPES or x.dim() == 0:
        raise ValueError(
            f"x must be bfloat16, float16 or float32 with at least one dimension, "
            f"not {x.dtype} of shape {tuple(x.shape)}"
        )
    if rows < 0:
        raise ValueError(f"out_features must not be negative, got {rows}")
    if bias is not None and (bias.dtype != x.dtype or bias.shape != (rows,)):
        raise ValueError(
            f"bias must be {x.dtype} of shape ({rows},), "
            f"not {bias.dtype} of shape {tuple(bias.shape)}"
        )
    return (*x.shape[:-1], rows)


def _fake(
    x: torch.Tensor,
    stream: torch.Tensor,
    rows: int,
    bias: torch.Tensor | None = None,
    exact: bool = False,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    return x.new_empty(_result_shape(x, stream, rows, bias, status))


def _linear(
    x: torch.Tensor,
    stream: torch.Tensor,
    rows: int,
    bias: torch.Tensor | None = None,
    exact: bool = False,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    shape = _result_shape(x, stream, rows, bias, status)
    require_usable(x=x, stream=stream, bias=bias, status=status)
    batch, columns = math.prod(shape[:-1]), x.shape[-1]
    kernels = kernels_for(x)
    # Up to four rows of the weight are decoded together, and x is widened to fp32.
    fits = (4 + batch) * columns * 4 <= SLAB_BYTES
    if not exact and kernels is None and batch <= MOST_FUSED_BATCH and fits:
        x, sums = packed(x), x.new_empty(shape, dtype=torch.float32)
        _core.dense_linear(
            *(layout_of(x.dtype), span(stream), batch, rows, columns),
            *(span(x), span(sums), torch.get_num_threads()),
        )
        return (sums if bias is None else sums.add_(bias)).to(x.dtype)

    with torch.autocast(x.device.type, enabled=False):
        if exact:
            weight = torch.ops.hans.dense_decode(stream, (rows, columns), x.dtype, status=status)
            return functional.linear(x, weight, bias)
        x, out = x.reshape(batch, columns), x.new_empty(batch, rows)
        for part, slab in _slabs(stream, rows, columns, x.dtype, status):
            part_bias = None if bias is None else bias[part]
            if kernels is None or x.dtype == torch.float32:
                out[:, part] = functional.linear(x, slab, part_bias)
            elif part_bias is None:
                out[:, part] = torch.ops.hans.matmul(x, slab, transpose_b=True)
            else:
                sums = torch.ops.hans.matmul(x, slab, transpose_b=True, out_dtype=torch.float32)
                out[:, part] = sums.add_(part_bias)
        return out.view(shape)


def _slabs(
    stream: torch.Tensor, rows: int, columns: int, dtype: torch.dtype, status: torch.Tensor | None
) -> Iterator[tuple[slice, torch.Tensor]]:
    """The weight's rows, some at a time, each lot in the same memory as the last."""
    most_bytes = SLAB_BYTES * torch.get_num_threads() if stream.is_cpu else DEVICE_SLAB_BYTES
    step = max(most_bytes // max(columns * dtype.itemsize, 1), 1)
    step = step // 64 * 64 or step  # Whole tiles for the GEMM.
    scratch = stream.new_empty((min(step, rows), columns), dtype=dtype)
    for first in range(0, rows, step):
        slab = scratch[: rows - first]
        torch.ops.hans.dense_decode.out(stream, first * columns, out=slab, status=status)
        yield slice(first, first + step), slab


class _Differentiable(torch.autograd.Function):
    """Saves the stream, not the weight, so that training holds no more memory than serving."""

    @staticmethod
    def forward(operator: Any, *arguments: Any) -> torch.Tensor:
        return run_below_autograd(operator, *arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.operator, x, stream, ctx.rows, _, ctx.exact = inputs
        ctx.columns = x.shape[-1]
        ctx.save_for_backward(stream)
        ctx.save_for_forward(stream)

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (grad,), (stream,) = grads, ctx.saved_tensors
        flat = grad.reshape(math.prod(grad.shape[:-1]), ctx.rows)
        of_x = of_bias = None
        if ctx.needs_input_grad[1] and ctx.exact:
            of_x = grad @ torch.ops.hans.dense_decode(stream, (ctx.rows, ctx.columns), grad.dtype)
        elif ctx.needs_input_grad[1]:
            sums = flat.new_zeros(len(flat), ctx.columns, dtype=torch.float32)
            for part, slab in _slabs(stream, ctx.rows, ctx.columns, grad.dtype, None):
                # A copy even of fp32: a second derivative keeps the slab.
                sums = sums.addmm(flat[:, part].float(), slab.to(torch.float32, copy=True))
            of_x = sums.to(grad.dtype).view(*grad.shape[:-1], ctx.columns)
        if ctx.needs_input_grad[4]:
            of_bias = flat.sum(0)
        return None, of_x, None, None, of_bias, None

    @staticmethod
    def jvp(ctx: Any, *tangents: torch.Tensor | None) -> torch.Tensor:
        (stream,) = ctx.saved_tensors
        return ctx.operator(tangents[1], stream, ctx.rows, tangents[4], ctx.exact)


define(
    "dense_linear(Tensor x, Tensor stream, SymInt out_features, Tensor? bias=None, "
    "bool exact=False, *, Tensor(a!)? status=None) -> Tensor",
    _linear,
    _fake,
)
differentiate(torch.ops.hans.dense_linear.default, _Differentiable)
