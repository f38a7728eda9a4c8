"""`torch.ops.hans.repeat_interleave`."""

import math
from typing import Any

import torch

from hans_npu import _core
from hans_npu._runtime.backend import KernelBackend, kernels_for
from hans_npu._runtime.eager import is_constant_on_cpu, nothing_is_watching
from hans_npu._runtime.memory import empty, packed, require_disjoint, span
from hans_npu.ops._autograd import differentiate, run_forward
from hans_npu.ops._library import define, mark_written, require_status, require_usable

_MAX_SIZE = torch.iinfo(torch.int64).max


def _check(
    x: torch.Tensor,
    repeats: torch.Tensor | int,
    dim: int | None,
    output_size: int | None,
    status: torch.Tensor | None,
) -> tuple[tuple[int, ...], int, tuple[int, ...]]:
    """Check all that needs no data. Returns the sizes before, of and after the repeated one."""
    if x.layout != torch.strided or x.is_quantized:
        raise ValueError(f"x must be dense and not quantized, but is {x.layout} {x.dtype}")
    require_status(status)
    if output_size is not None and output_size < 0:
        raise ValueError(f"output_size must not be negative, but is {output_size}")
    shape = (x.numel(),) if dim is None else tuple(x.shape)
    axis = dim or 0
    if not -len(shape) <= axis < len(shape):
        raise IndexError(f"dim {dim} is out of range for x of shape {shape}")
    axis %= len(shape)
    rows = shape[axis]
    if isinstance(repeats, torch.Tensor):
        if repeats.dtype not in (torch.int32, torch.int64):
            raise ValueError(f"repeats must be int32 or int64, not {repeats.dtype}")
        if repeats.dim() > 1 or not (repeats.numel() == rows or repeats.numel() == 1):
            raise ValueError(
                f"repeats must hold one count or {rows}, one for each row, "
                f"but has shape {tuple(repeats.shape)}"
            )
    elif repeats < 0:
        raise ValueError(f"repeats must not be negative, but is {repeats}")
    else:
        _require_size(output_size, rows * repeats)
    return shape[:axis], rows, shape[axis + 1 :]


def _require_size(output_size: int | None, size: int) -> None:
    if output_size is not None and output_size != size:
        raise ValueError(f"output_size is {output_size}, but repeats gives {size} rows")


def _read_counts(repeats: torch.Tensor) -> Any:
    """Check and sum counts that are contiguous and on the host. The result borrows them."""
    return _core.RepeatCounts(
        span(repeats, "repeats"), repeats.element_size(), torch.get_num_threads()
    )


def _allocate(x: torch.Tensor, before: tuple[int, ...], size: int, after: tuple[int, ...]) -> Any:
    if size > _MAX_SIZE:
        raise ValueError("the sum of repeats overflows int64")
    return empty((*before, size, *after), x.dtype, x.device)


def _run(
    x: torch.Tensor,
    repeats: Any,
    dim: int | None = None,
    output_size: int | None = None,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    """Repeat each slice of `x` along `dim`, as `torch.repeat_interleave` does.

    With an int or with `output_size`, nothing is read back from the device. A kernel that is given
    negative counts, or counts that do not sum to `output_size`, returns zeros and sets `status`.
    """
    before, rows, after = _check(x, repeats, dim, output_size, status)
    given = repeats if isinstance(repeats, torch.Tensor) else None
    require_usable(x=x, repeats=given, status=status)
    if status is not None:
        require_disjoint({"status": status}, {"x": x, "repeats": x if given is None else given})
    kernels = kernels_for(x)
    x = packed(x)
    if kernels is None:
        return _on_cpu(x, repeats, before, rows, after, output_size)

    row_bytes = math.prod(after) * x.element_size()
    # Under one count, each row is a batch of its own.
    batches_per_slice = rows if given is None or given.numel() == 1 else 1
    total = repeats if given is None else _total(given, rows, output_size)
    out = _allocate(x, before, batches_per_slice * total, after)
    if rows > 0:
        batches = math.prod(before) * batches_per_slice
        _launch(kernels, x, given, out, status, batches, row_bytes, total)
    return out


def _run_directly(
    x: torch.Tensor, repeats: Any, dim: int | None = None, output_size: int | None = None
) -> torch.Tensor | None:
    """The usual CPU call. Once a large output has emptied the caches, `_run` takes 0.2 ms more."""
    if not (is_constant_on_cpu(x, x.dtype) and nothing_is_watching()) or x.is_conj():
        return None
    if isinstance(repeats, torch.Tensor) and not is_constant_on_cpu(repeats, repeats.dtype):
        return None
    return _on_cpu(x, repeats, *_check(x, repeats, dim, output_size, None), output_size)


def _on_cpu(
    x: torch.Tensor,
    repeats: torch.Tensor | int,
    before: tuple[int, ...],
    rows: int,
    after: tuple[int, ...],
    output_size: int | None,
) -> torch.Tensor:
    row_bytes, threads = math.prod(after) * x.itemsize, torch.get_num_threads()
    source = span(x, "x")
    if isinstance(repeats, int):
        out = _allocate(x, before, rows * repeats, after)
        _core.repeat_rows_evenly(source, repeats, row_bytes, span(out), threads)
        return out
    repeats = repeats.contiguous()
    counts = _read_counts(repeats)
    size = counts.total * (rows if repeats.numel() == 1 else 1)
    _require_size(output_size, size)
    out = _allocate(x, before, size, after)
    _core.repeat_rows(source, counts, row_bytes, span(out), threads)
    return out


def _total(repeats: torch.Tensor, rows: int, output_size: int | None) -> int:
    """What the counts should sum to. Only without `output_size` are they read back to find it."""
    if output_size is None:
        on_host = repeats.cpu().contiguous()
        return _read_counts(on_host).total
    if rows == 0:
        _require_size(output_size, 0)
    elif repeats.numel() == 1:
        if output_size % rows != 0:
            raise ValueError(
                f"output_size is {output_size}, but one count gives a multiple of {rows}"
            )
        return output_size // rows
    return output_size


def _launch(
    kernels: KernelBackend,
    x: torch.Tensor,
    repeats: torch.Tensor | None,
    out: torch.Tensor,
    status: torch.Tensor | None,
    batches: int,
    row_bytes: int,
    total: int,
) -> None:
    rows, count_bytes = 1, 0
    if repeats is not None:
        repeats, rows, count_bytes = repeats.contiguous(), repeats.numel(), repeats.element_size()
    launch = _core.tile_repeat_interleave(
        kernels.chip, batches, rows, row_bytes, total, count_bytes
    )
    workspace = x.new_empty(launch.workspace_bytes, dtype=torch.uint8)
    kernels.launch(launch, x, repeats, out, status, workspace)
    mark_written(status)


def _fake(
    x: torch.Tensor,
    repeats: torch.Tensor | int,
    dim: int | None = None,
    output_size: int | None = None,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    before, rows, after = _check(x, repeats, dim, output_size, status)
    if not isinstance(repeats, torch.Tensor):
        return x.new_empty((*before, rows * repeats, *after))
    size = torch.library.get_ctx().new_dynamic_size() if output_size is None else output_size
    return x.new_empty((*before, size, *after))


class _Derivative(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, operator: Any, x: torch.Tensor, repeats: Any, dim: int | None, size: int | None
    ) -> torch.Tensor:
        out = run_forward(operator, x, repeats, dim, size)
        ctx.shape, ctx.dim, ctx.axis = x.shape, dim, (dim or 0) % out.dim()
        ctx.rows = x.numel() if dim is None else x.shape[dim]
        ctx.size = out.shape[ctx.axis]
        if isinstance(repeats, torch.Tensor):
            ctx.save_for_backward(repeats)
            ctx.save_for_forward(repeats)
        else:
            ctx.count = repeats
        return out

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if saved := ctx.saved_tensors:
            rows = torch.arange(ctx.rows, device=grad.device)
            sources = torch.ops.hans.repeat_interleave(rows, *saved, 0, ctx.size)
            shape = (*grad.shape[: ctx.axis], ctx.rows, *grad.shape[ctx.axis + 1 :])
            # A 16-bit sum would stop growing after a few hundred copies.
            wide = grad.to(torch.promote_types(grad.dtype, torch.float32))
            summed = wide.new_zeros(shape).index_add(ctx.axis, sources, wide).to(grad.dtype)
        else:
            summed = grad.unflatten(ctx.axis, (ctx.rows, ctx.count)).sum(ctx.axis + 1)
        return None, summed.reshape(ctx.shape), None, None, None

    @staticmethod
    def jvp(ctx: Any, _operator: None, tangent: torch.Tensor, *_rest: None) -> torch.Tensor:
        repeats = saved[0] if (saved := ctx.saved_tensors) else ctx.count
        return torch.ops.hans.repeat_interleave(tangent, repeats, ctx.dim, ctx.size)


# The tensor form comes first: the other would accept a one-count tensor, and read it back.
_OPTIONS = "int? dim=None, SymInt? output_size=None, *, Tensor(a!)? status=None"
define(f"repeat_interleave(Tensor x, Tensor repeats, {_OPTIONS}) -> Tensor", _run, _fake)
define(f"repeat_interleave.int(Tensor x, SymInt repeats, {_OPTIONS}) -> Tensor", _run, _fake)
differentiate(torch.ops.hans.repeat_interleave.default, _Derivative, directly=_run_directly)
differentiate(torch.ops.hans.repeat_interleave.int, _Derivative, directly=_run_directly)
