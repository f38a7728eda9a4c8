"""The dense codec's operators. None reads back from a device; `hans_npu.dense` builds on them."""

import math
from collections.abc import Sequence

import torch

from hans_npu import _core
from hans_npu._runtime.backend import kernels_for
from hans_npu._runtime.memory import copy_bits, empty, is_lazy, packed, require_disjoint, span
from hans_npu.ops import _dense_kernels
from hans_npu.ops._dense_layout import layout_of, words_in
from hans_npu.ops._library import (
    define,
    mark_not_differentiable,
    mark_written,
    require_status,
    require_usable,
)
from hans_npu.ops._streams import gathered_shape, require_bytes, require_room


def stream_bound(numel: int, dtype: torch.dtype) -> int:
    """Return the most bytes that a dense stream of `numel` values can take, with any table."""
    if isinstance(numel, int) and numel < 0:
        raise ValueError(f"numel must not be negative, got {numel}")
    # In Python so that a traced size stays symbolic.
    blocks = (words_in(numel, dtype) + _core.DENSE_BLOCK_WORDS - 1) // _core.DENSE_BLOCK_WORDS
    return _core.DENSE_FRONT_BYTES + blocks * _core.DENSE_ENTRY_BYTES + numel * dtype.itemsize


def require_table(table: torch.Tensor) -> None:
    require_bytes("table", table)
    if table.numel() != _core.DENSE_TABLE_BYTES:
        raise ValueError(f"table needs {_core.DENSE_TABLE_BYTES} bytes, but has {table.numel()}")


def _check_encode(
    x: torch.Tensor, table: torch.Tensor, *, stream: torch.Tensor, size: torch.Tensor
) -> None:
    require_table(table)
    require_room(stream, stream_bound(x.numel(), x.dtype), size)


def _encode_out(
    x: torch.Tensor, table: torch.Tensor, *, stream: torch.Tensor, size: torch.Tensor
) -> None:
    """The `out` form fills your `stream`, a row of uint8, and `size`, one int64."""
    _check_encode(x, table, stream=stream, size=size)
    require_usable(x=x, table=table, stream=stream, size=size)
    require_disjoint({"stream": stream, "size": size}, {"x": x, "table": table})
    layout, x = layout_of(x.dtype), packed(x)
    if backend := kernels_for(x):
        _dense_kernels.encode(backend, layout, x, table, stream, size)
    else:
        job = (layout, span(x), 0, span(table), span(stream))
        size.fill_(_core.dense_encode([job], torch.get_num_threads())[0])
    mark_written(stream, size)


def _new_stream(x: torch.Tensor, table: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    require_table(table)
    stream = x.new_empty(stream_bound(x.numel(), x.dtype), dtype=torch.uint8)
    return stream, x.new_empty((), dtype=torch.int64)


def _encode(x: torch.Tensor, table: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Compress `x` with a table from `hans_npu.dense.fit_table`.

    `stream` has `hans_npu.dense.stream_bound` bytes, and `size` says how many of them are used.
    """
    stream = empty((stream_bound(x.numel(), x.dtype),), torch.uint8, x.device)
    size = x.new_empty((), dtype=torch.int64)
    if kernels_for(x):
        stream.zero_()
    _encode_out(x, table, stream=stream, size=size)
    # The operator is a function of its arguments, down to the bytes that the stream leaves unused.
    if kernels_for(x) is None:
        stream[int(size) :].zero_()
    return stream, size


def _check_decode(
    stream: torch.Tensor, dtype: torch.dtype, first: int, status: torch.Tensor | None
) -> None:
    require_bytes("stream", stream)
    layout_of(dtype)
    require_status(status)
    if first < 0:
        raise ValueError(f"first must not be negative, got {first}")


def _decode_out(
    stream: torch.Tensor, first: int = 0, *, out: torch.Tensor, status: torch.Tensor | None = None
) -> None:
    """The `out` form decodes as many values as `out` holds."""
    _check_decode(stream, out.dtype, first, status)
    require_usable(stream=stream, out=out, status=status)
    require_disjoint(
        {"out": out} | ({} if status is None else {"status": status}), {"stream": stream}
    )
    if not out.is_contiguous() or is_lazy(out):
        copy_bits(out, _decode(stream, out.shape, out.dtype, first, status=status))
        return
    layout, first_word = layout_of(out.dtype), words_in(first, out.dtype)
    if backend := kernels_for(stream):
        _dense_kernels.decode(backend, layout, stream, first_word, out, status)
    else:
        _core.dense_decode([(layout, span(stream), first_word, span(out))], torch.get_num_threads())
    mark_written(out, status)


def _fake_decode_out(
    stream: torch.Tensor, first: int = 0, *, out: torch.Tensor, status: torch.Tensor | None = None
) -> None:
    _check_decode(stream, out.dtype, first, status)


def _decode(
    stream: torch.Tensor,
    shape: Sequence[int],
    dtype: torch.dtype,
    first: int = 0,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    """Return as many values of a dense stream as `shape` holds, from value `first` on."""
    out = empty(shape, dtype, stream.device)
    _decode_out(stream, first, out=out, status=status)
    return out


def _fake_decode(
    stream: torch.Tensor,
    shape: Sequence[int],
    dtype: torch.dtype,
    first: int = 0,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    _check_decode(stream, dtype, first, status)
    return stream.new_empty(shape, dtype=dtype)


def _gather(
    stream: torch.Tensor,
    shape: Sequence[int],
    dtype: torch.dtype,
    indices: torch.Tensor,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    """Return the rows at `indices` of the tensor of this shape, as an embedding does."""
    _check_decode(stream, dtype, 0, status)
    require_usable(stream=stream, indices=indices, status=status)
    out = empty(gathered_shape(indices, shape), dtype, stream.device)
    layout, row_words = layout_of(dtype), words_in(math.prod(shape[1:]), dtype)
    indices = indices.to(torch.int64).contiguous()
    if backend := kernels_for(stream):
        _dense_kernels.gather(backend, layout, stream, shape[0], row_words, indices, out, status)
    else:
        threads = torch.get_num_threads()
        _core.dense_gather(
            layout, span(stream), shape[0], row_words, span(indices), span(out), threads
        )
    mark_written(status)
    return out


def _fake_gather(
    stream: torch.Tensor,
    shape: Sequence[int],
    dtype: torch.dtype,
    indices: torch.Tensor,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    _check_decode(stream, dtype, 0, status)
    return stream.new_empty(gathered_shape(indices, shape), dtype=dtype)


define("dense_encode(Tensor x, Tensor table) -> (Tensor stream, Tensor size)", _encode, _new_stream)
define(
    "dense_encode.out(Tensor x, Tensor table, *, Tensor(a!) stream, Tensor(b!) size) -> ()",
    _encode_out,
    _check_encode,
)
define(
    "dense_decode(Tensor stream, SymInt[] shape, ScalarType dtype, SymInt first=0, "
    "*, Tensor(a!)? status=None) -> Tensor",
    _decode,
    _fake_decode,
)
define(
    "dense_decode.out(Tensor stream, SymInt first=0, *, Tensor(a!) out, "
    "Tensor(b!)? status=None) -> ()",
    _decode_out,
    _fake_decode_out,
)
define(
    "dense_gather(Tensor stream, SymInt[] shape, ScalarType dtype, Tensor indices, "
    "*, Tensor(a!)? status=None) -> Tensor",
    _gather,
    _fake_gather,
)
mark_not_differentiable(
    "dense_encode", "dense_encode.out", "dense_decode", "dense_decode.out", "dense_gather"
)
