"""The flat codec's operators. None reads back from a device."""

import math
from collections.abc import Sequence

import torch

from hans_npu import _core
from hans_npu._runtime.backend import kernels_for
from hans_npu._runtime.memory import copy_bits, empty, is_lazy, packed, require_disjoint, span
from hans_npu.ops import _flat_kernels
from hans_npu.ops._flat_matrix import DTYPE, matrix_of, rows_holding
from hans_npu.ops._library import (
    define,
    mark_not_differentiable,
    mark_written,
    require_status,
    require_usable,
)
from hans_npu.ops._streams import gathered_shape, require_bytes, require_room


def stream_bound(shape: Sequence[int]) -> int:
    """Return the most bytes that the flat stream of a tensor of this shape can take."""
    _require_shape(shape)
    return _core.flat_bound(*map(int, matrix_of(shape)))


def _require_shape(shape: Sequence[int]) -> None:
    if any(size < 0 for size in shape):
        raise ValueError(f"shape must not be negative, got {tuple(shape)}")


def _require_dtype(name: str, tensor: torch.Tensor) -> None:
    if tensor.dtype != DTYPE:
        raise ValueError(f"{name} must be {DTYPE} for the flat codec, not {tensor.dtype}")


def _check_encode(x: torch.Tensor, *, stream: torch.Tensor, size: torch.Tensor) -> None:
    _require_dtype("x", x)
    require_room(stream, stream_bound(x.shape), size)


def _encode_out(x: torch.Tensor, *, stream: torch.Tensor, size: torch.Tensor) -> None:
    """The `out` form fills your `stream`, a row of uint8, and `size`, one int64."""
    _check_encode(x, stream=stream, size=size)
    require_usable(x=x, stream=stream, size=size)
    require_disjoint({"stream": stream, "size": size}, {"x": x})
    matrix = packed(x.detach()).view(matrix_of(x.shape))
    if backend := kernels_for(x):
        _flat_kernels.encode(backend, matrix, stream, size)
    else:
        job = (span(matrix), *matrix_of(x.shape), span(stream))
        size.fill_(_core.flat_encode([job], torch.get_num_threads())[0])
    mark_written(stream, size)


def _new_stream(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    _require_dtype("x", x)
    return x.new_empty(stream_bound(x.shape), dtype=torch.uint8), x.new_empty((), dtype=torch.int64)


def _encode(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Compress a bf16 tensor into a flat stream.

    `stream` has `hans_npu.flat.stream_bound` bytes, and `size` says how many of them are used.
    """
    # The operator is a function of its arguments, down to the bytes that the stream leaves unused.
    stream, size = _new_stream(x)
    if kernels_for(x):
        stream.zero_()
    _encode_out(x, stream=stream, size=size)
    if kernels_for(x) is None:
        stream[int(size) :].zero_()
    return stream, size


def _part_shape(
    stream: torch.Tensor,
    shape: Sequence[int],
    first: int,
    count: int | None,
    status: torch.Tensor | None,
) -> tuple[int, ...]:
    require_bytes("stream", stream)
    require_status(status)
    _require_shape(shape)
    length = shape[0] if shape else 1
    count = length - first if count is None else count
    if first < 0 or count < 0 or first + count > length or (not shape and count != 1):
        raise ValueError(f"{count} rows from row {first} are outside the shape {tuple(shape)}")
    return (count, *shape[1:]) if shape else ()


def _check_decode_out(
    stream: torch.Tensor,
    shape: Sequence[int],
    first: int = 0,
    *,
    out: torch.Tensor,
    status: torch.Tensor | None = None,
) -> None:
    _require_dtype("out", out)
    if out.shape != _part_shape(stream, shape, first, out.shape[0] if out.dim() else None, status):
        raise ValueError(f"out must be rows of the shape {tuple(shape)}, not {tuple(out.shape)}")


def _decode_out(
    stream: torch.Tensor,
    shape: Sequence[int],
    first: int = 0,
    *,
    out: torch.Tensor,
    status: torch.Tensor | None = None,
) -> None:
    """The `out` form decodes as many rows as `out` has."""
    _check_decode_out(stream, shape, first, out=out, status=status)
    require_usable(stream=stream, out=out, status=status)
    require_disjoint(
        {"out": out} | ({} if status is None else {"status": status}), {"stream": stream}
    )
    rows, columns = matrix_of(shape)
    row, count, skipped = rows_holding(shape, first, out.shape[0] if shape else 1)
    in_place = out.numel() == count * columns and out.is_contiguous() and not is_lazy(out)
    part = out.detach() if in_place else empty((count, columns), DTYPE, out.device)
    if backend := kernels_for(stream):
        _flat_kernels.decode(backend, stream, rows, row, part.view(count, columns), status)
    else:
        job = (span(stream), rows, columns, row, span(part))
        _core.flat_decode([job], torch.get_num_threads())
    if not in_place:
        copy_bits(out, part.view(-1)[skipped : skipped + out.numel()].view(out.shape))
    mark_written(out, status)


def _decode(
    stream: torch.Tensor,
    shape: Sequence[int],
    first: int = 0,
    count: int | None = None,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    """Return `count` rows, or all the rest, from row `first` of the tensor of this shape."""
    out = empty(_part_shape(stream, shape, first, count, status), DTYPE, stream.device)
    _decode_out(stream, shape, first, out=out, status=status)
    return out


def _fake_decode(
    stream: torch.Tensor,
    shape: Sequence[int],
    first: int = 0,
    count: int | None = None,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    return stream.new_empty(_part_shape(stream, shape, first, count, status), dtype=DTYPE)


def _fake_gather(
    stream: torch.Tensor,
    shape: Sequence[int],
    indices: torch.Tensor,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    require_bytes("stream", stream)
    require_status(status)
    return stream.new_empty(gathered_shape(indices, shape), dtype=DTYPE)


def _gather(
    stream: torch.Tensor,
    shape: Sequence[int],
    indices: torch.Tensor,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    """Return the rows at `indices` of the tensor of this shape, as an embedding does."""
    require_bytes("stream", stream)
    require_status(status)
    require_usable(stream=stream, indices=indices, status=status)
    out_shape, values = gathered_shape(indices, shape), math.prod(shape[1:])
    indices = packed(indices.to(torch.int64)).view(-1)
    rows, columns = matrix_of(shape)
    if rows == 0 or values % columns:
        # A row of the tensor is not whole rows of the matrix.
        whole = _decode(stream, shape, status=status).view(torch.int16)
        return whole[_within(indices, shape[0], status)].view(DTYPE).view(out_shape)
    if (each := values // columns) > 1:
        steps = torch.arange(each, device=indices.device)
        indices = (_within(indices, shape[0], status)[:, None] * each + steps).view(-1)
    out = empty((len(indices), columns), DTYPE, stream.device)
    if backend := kernels_for(stream):
        _flat_kernels.gather(backend, stream, rows, indices, out, status)
    else:
        threads = torch.get_num_threads()
        _core.flat_gather(span(stream), rows, columns, span(indices), span(out), threads)
    mark_written(status)
    return out.view(out_shape)


def _within(indices: torch.Tensor, length: int, status: torch.Tensor | None) -> torch.Tensor:
    """Indices that are safe to follow. One that was not raises, or on a device sets `status`."""
    safe = indices.clamp(0, max(length - 1, 0))
    outside = (safe != indices) | (length == 0)
    if kernels_for(indices) is None or length == 0:
        if outside.any():
            raise IndexError(f"index {int(indices[outside][0])} is out of bounds for {length} rows")
    elif status is not None:
        status += outside.any().to(status.dtype)
    return safe


define("flat_encode(Tensor x) -> (Tensor stream, Tensor size)", _encode, _new_stream)
define(
    "flat_encode.out(Tensor x, *, Tensor(a!) stream, Tensor(b!) size) -> ()",
    _encode_out,
    _check_encode,
)
define(
    "flat_decode(Tensor stream, SymInt[] shape, SymInt first=0, SymInt? count=None, "
    "*, Tensor(a!)? status=None) -> Tensor",
    _decode,
    _fake_decode,
)
define(
    "flat_decode.out(Tensor stream, SymInt[] shape, SymInt first=0, *, Tensor(a!) out, "
    "Tensor(b!)? status=None) -> ()",
    _decode_out,
    _check_decode_out,
)
define(
    "flat_gather(Tensor stream, SymInt[] shape, Tensor indices, "
    "*, Tensor(a!)? status=None) -> Tensor",
    _gather,
    _fake_gather,
)
mark_not_differentiable(
    "flat_encode", "flat_encode.out", "flat_decode", "flat_decode.out", "flat_gather"
)
