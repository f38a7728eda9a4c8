"""Dense streams cut to size, many at a time: what compressed tensors are made of."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from hans_npu import _core
from hans_npu._backend import kernels_for
from hans_npu._memory import packed, span
from hans_npu._status import checked_status
from hans_npu.dense import fit_table
from hans_npu.ops._dense_layout import layout_of, words_in
from hans_npu.ops._library import mark_written, require_usable
from hans_npu.ops.dense import require_table, stream_bound

# Called once, on the calling thread, while the other threads code.
Meanwhile = Callable[[], None] | None


def encode(
    tensors: Sequence[torch.Tensor], table: torch.Tensor | None = None
) -> list[torch.Tensor]:
    """Each tensor's stream, on its device. Without a table, each gets one fitted to it."""
    for x in tensors:
        require_usable(x=x, table=table)
    if any(kernels_for(x) for x in tensors):
        return [_encode_by_operator(x, fit_table(x) if table is None else table) for x in tensors]
    if table is not None:
        require_table(table)
    tensors = [packed(x) for x in tensors]
    # NumPy's arrays, unlike tensors, shrink in place, and pages that stay untouched cost nothing.
    streams = [np.empty(stream_bound(x.numel(), x.dtype), np.uint8) for x in tensors]
    for stream, size in zip(streams, encode_into(tensors, streams, table), strict=True):
        stream.resize(size, refcheck=False)
    return [torch.from_numpy(stream) for stream in streams]


def encode_into(
    tensors: Sequence[torch.Tensor],
    streams: Sequence[np.ndarray],
    table: torch.Tensor | None = None,
    meanwhile: Meanwhile = None,
) -> list[int]:
    """Write packed CPU tensors to rows of `stream_bound` bytes, and return the bytes used."""
    jobs = [
        (
            layout_of(x.dtype),
            span(x),
            words_in(x.shape[-1] if x.dim() else 1, x.dtype),
            (0, 0) if table is None else span(table),
            (stream.ctypes.data, stream.size),
        )
        for x, stream in zip(tensors, streams, strict=True)
    ]
    return _core.dense_encode(jobs, torch.get_num_threads(), meanwhile)


def _encode_by_operator(x: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    stream, size = torch.ops.hans.dense_encode(x, table)
    return stream[: int(size)].clone()


def decode(
    streams: Sequence[torch.Tensor], outs: Sequence[torch.Tensor], meanwhile: Meanwhile = None
) -> None:
    """Fill each of `outs`, which are contiguous and the caller's own, from its stream."""
    if any(kernels_for(stream) for stream in streams):
        if meanwhile:
            meanwhile()
        for stream, out in zip(streams, outs, strict=True):
            with checked_status(stream) as status:
                torch.ops.hans.dense_decode.out(stream, out=out, status=status)
        return
    jobs = [
        (layout_of(out.dtype), span(stream), 0, span(out))
        for stream, out in zip(streams, outs, strict=True)
    ]
    _core.dense_decode(jobs, torch.get_num_threads(), meanwhile)
    mark_written(*outs)


def front_bytes(numel: int, dtype: torch.dtype) -> int:
    """No stream of `numel` values has a longer header, table and index."""
    return stream_bound(numel, dtype) - numel * dtype.itemsize


def extent(
    stream: torch.Tensor, numel: int, dtype: torch.dtype, first: int, count: int
) -> tuple[int, int]:
    """The start and end of the blocks that hold `count` values from `first`, in a CPU stream.

    Reads only the stream's front, and raises CorruptDataError unless that describes `numel` values
    of `dtype` in exactly the stream's bytes.
    """
    words = (words_in(values, dtype) for values in (numel, first, count))
    return _core.dense_extent(layout_of(dtype), span(stream), *words)
