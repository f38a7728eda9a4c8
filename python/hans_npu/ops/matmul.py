"""`torch.ops.hans.matmul`: matrix products on the cube cores."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from hans_npu import _core
from hans_npu._runtime.backend import KernelBackend, kernels_for
from hans_npu.ops._autograd import differentiate, run_forward
from hans_npu.ops._library import define, require_usable

# The largest K at which K products of -128 and -128 still fit an int32.
MAX_INT8_DEPTH = (2**31 - 1) // 128**2

# The first result type of each is its default.
_RESULT_TYPES = {
    torch.float16: (torch.float16, torch.float32),
    torch.bfloat16: (torch.bfloat16, torch.float32),
    torch.int8: (torch.int32,),
}
_KERNEL_TYPES = {
    torch.float16: _core.MatmulType.float16,
    torch.bfloat16: _core.MatmulType.bfloat16,
    torch.int8: _core.MatmulType.int8,
}


def _as_matrices(
    a: torch.Tensor, b: torch.Tensor, transpose_a: bool, transpose_b: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    """Views of shape (..., M, K) and (..., K, N). A vector is a row of a or a column of b."""
    left = a.unsqueeze(0) if a.ndim == 1 else a.mT if transpose_a else a
    right = b.unsqueeze(1) if b.ndim == 1 else b.mT if transpose_b else b
    return left, right


def _result_type(a: torch.Tensor, b: torch.Tensor, out_dtype: torch.dtype | None) -> torch.dtype:
    if a.dtype != b.dtype or a.dtype not in _RESULT_TYPES:
        raise ValueError(
            f"a and b must both be float16, bfloat16 or int8, not {a.dtype} and {b.dtype}"
        )
    allowed = _RESULT_TYPES[a.dtype]
    if out_dtype is not None and out_dtype not in allowed:
        choices = " or ".join(map(str, allowed))
        raise ValueError(f"out_dtype for {a.dtype} must be {choices}, not {out_dtype}")
    return out_dtype or allowed[0]


def _result_shape(
    a: torch.Tensor, b: torch.Tensor, transpose_a: bool, transpose_b: bool
) -> list[int]:
    def refuse(reason: str) -> ValueError:
        return ValueError(
            f"cannot multiply a of shape {tuple(a.shape)}{', transposed,' * transpose_a} "
            f"by b of shape {tuple(b.shape)}{', transposed' * transpose_b}: {reason}"
        )

    if a.ndim == 0 or b.ndim == 0:
        raise refuse("each needs at least one dimension")
    left, right = _as_matrices(a, b, transpose_a, transpose_b)
    (m, k), (right_k, n) = left.shape[-2:], right.shape[-2:]
    if k != right_k:
        raise refuse(f"K is {k} in a and {right_k} in b")
    if a.dtype == torch.int8 and k > MAX_INT8_DEPTH:
        raise refuse(f"int8 sums could overflow int32 when K is over {MAX_INT8_DEPTH}")
    batch = []
    for axis in range(-max(a.ndim, b.ndim), -2):
        of_a, of_b = (x.shape[axis] if -axis <= x.ndim else 1 for x in (a, b))
        if of_a != 1 and of_b != 1 and of_a != of_b:
            raise refuse(f"batch sizes {of_a} and {of_b} do not broadcast")
        batch.append(of_b if of_a == 1 else of_a)
    return batch + [m] * (a.ndim > 1) + [n] * (b.ndim > 1)


def _empty_result(
    a: torch.Tensor,
    b: torch.Tensor,
    transpose_a: bool = False,
    transpose_b: bool = False,
    *,
    out_dtype: torch.dtype | None = None,
) -> torch.Tensor:
    dtype = _result_type(a, b, out_dtype)
    return a.new_empty(_result_shape(a, b, transpose_a, transpose_b), dtype=dtype)


def _matmul(
    a: torch.Tensor,
    b: torch.Tensor,
    transpose_a: bool = False,
    transpose_b: bool = False,
    *,
    out_dtype: torch.dtype | None = None,
) -> torch.Tensor:
    """Multiply float16, bfloat16 or int8 matrices on the cube cores, shaped as in `torch.matmul`.

    A transpose flag swaps the last two axes of its operand. Floats keep their dtype unless
    `out_dtype` is float32, and int8 gives int32. On CPU tensors it calls `torch.matmul`.
    """
    require_usable(a=a, b=b)
    kernels = kernels_for(a)
    result = _empty_result(a, b, transpose_a, transpose_b, out_dtype=out_dtype)
    if a.numel() == 0 or b.numel() == 0:
        return result.zero_()
    left, right = _as_matrices(a, b, transpose_a, transpose_b)
    matrices = _with_vector_axes(result, a, b)
    if kernels is None:
        # With out=, autocast leaves the dtype alone.
        torch.matmul(left.to(result.dtype), right.to(result.dtype), out=matrices)
    else:
        _launch(kernels, left, right, matrices)
    return result


def _with_vector_axes(result: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """A view of shape (..., M, N), with the axes that vector operands drop put back."""
    if b.ndim == 1:
        result = result.unsqueeze(-1)
    return result.unsqueeze(-2) if a.ndim == 1 else result


def _stored(operand: torch.Tensor, batch: torch.Size) -> tuple[torch.Tensor, bool, bool]:
    """An operand as contiguous memory, whether that is its transpose, and whether it is batched."""
    operand = operand.expand(*batch, -1, -1)
    batched = any(size > 1 and step for size, step in zip(batch, operand.stride(), strict=False))
    if not batched:
        operand = operand[(0,) * len(batch)]
    transposed = operand.stride(-2) == 1 and not operand.is_contiguous()
    return (operand.mT if transposed else operand).contiguous(), transposed, batched


@functools.lru_cache(maxsize=256)
def _plan(chip: _core.Chip, *problem: Any) -> _core.Launch:
    """Cached, since the search for tiles takes as long as a small product does."""
    return _core.MatmulPlan(chip, *problem).launch(chip)


def _launch(
    kernels: KernelBackend, left: torch.Tensor, right: torch.Tensor, result: torch.Tensor
) -> None:
    a, transpose_a, batched_a = _stored(left, result.shape[:-2])
    b, transpose_b, batched_b = _stored(right, result.shape[:-2])
    batch, (m, n), k = math.prod(result.shape[:-2]), result.shape[-2:], left.shape[-1]
    if batched_a and not (transpose_a or batched_b):
        batch, m = 1, batch * m  # One tall product has fuller tiles and reads b less often.
    launch = _plan(
        kernels.chip,
        _KERNEL_TYPES[a.dtype],
        result.dtype != a.dtype,
        *(batch, m, n, k),
        *(transpose_a, transpose_b, batched_a, batched_b),
    )
    kernels.launch(launch, a, b, result)


def _summed_product(x: torch.Tensor, y: torch.Tensor, shape: torch.Size) -> torch.Tensor:
    """x @ y, summed over the batch axes that `shape` lacks. They join K, so it rounds only once."""
    batch = torch.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    own = (1,) * (len(batch) + 2 - len(shape)) + tuple(shape[:-2])
    summed = [axis for axis, size in enumerate(batch) if own[axis] != size]
    if summed:
        last_axes = list(range(len(batch) - len(summed), len(batch)))
        x, y = (
            factor.expand(*batch, -1, -1).movedim(summed, last_axes).flatten(last_axes[0], -2)
            for factor in (x.mT, y)
        )
        x = x.mT
    return torch.ops.hans.matmul(x, y).reshape(shape)


def _gradient(of: torch.Tensor, transposed: bool, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """x @ y in the shape in which the operand `of` was given."""
    if of.ndim == 1:
        return _summed_product(x, y, torch.Size((x.shape[-2], y.shape[-1]))).flatten()
    return _summed_product(*((y.mT, x.mT) if transposed else (x, y)), of.shape)


class _Derivatives(torch.autograd.Function):
    @staticmethod
    def forward(operator: Callable[..., torch.Tensor], *arguments: Any) -> torch.Tensor:
        return run_forward(operator, *arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.operator, a, b, *ctx.transposes = inputs
        ctx.save_for_backward(a, b)
        ctx.save_for_forward(a, b)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        a, b = ctx.saved_tensors
        transpose_a, transpose_b = ctx.transposes
        left, right = _as_matrices(a, b, transpose_a, transpose_b)
        grad = _with_vector_axes(grad, a, b).to(a.dtype)
        grad_a = _gradient(a, transpose_a, grad, right.mT) if ctx.needs_input_grad[1] else None
        grad_b = _gradient(b, transpose_b, left.mT, grad) if ctx.needs_input_grad[2] else None
        return None, grad_a, grad_b, None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: torch.Tensor) -> torch.Tensor:
        (a, b), (change_a, change_b) = ctx.saved_tensors, tangents[1:3]
        return ctx.operator(change_a, b, *ctx.transposes) + ctx.operator(
            a, change_b, *ctx.transposes
        )


define(
    "matmul(Tensor a, Tensor b, bool transpose_a=False, bool transpose_b=False, *, "
    "ScalarType? out_dtype=None) -> Tensor",
    _matmul,
    _empty_result,
)
differentiate(torch.ops.hans.matmul.default, _Derivatives)
