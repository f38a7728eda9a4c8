"""Turns blocks of a KV cache into records of bytes on the host, and back.

A record is the size of each piece, and then the pieces: dense streams that make up the block's
parts in order.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from hans_npu import _core
from hans_npu._codecs.dense_table import fit_table
from hans_npu._core import CorruptDataError, LastingBlock
from hans_npu._runtime.backend import kernels_for
from hans_npu._runtime.lasting import tensor_over
from hans_npu._runtime.memory import span
from hans_npu._runtime.status import checked_status
from hans_npu.integrations.vllm.kv._caches import Caches
from hans_npu.ops._dense_layout import Layout, layout_of
from hans_npu.ops.dense import stream_bound

_SIZE = np.dtype("<u8")
# Keys, values, heads and layers differ in scale, so each piece has a table of its own. On a device
# a piece is also a launch, so there it is whole tensors, of at least so many bytes.
PIECE_BYTES = 16 << 10
# On a CPU, fitting a table takes longer than coding a piece, so it serves this many blocks.
TABLE_BLOCKS = 256


class Coder:
    def __init__(self, caches: Caches) -> None:
        self._on_cpu = kernels_for(caches.empty(0)[0]) is None
        cut = _even_pieces if self._on_cpu else _whole_tensors
        self._pieces = {
            dtype: list(cut(widths, PIECE_BYTES // dtype.itemsize))
            for dtype, widths in caches.widths.items()
        }
        bounds = [stream_bound(n, dtype) for dtype, pieces in self._pieces.items() for n in pieces]
        self._front_bytes = len(bounds) * _SIZE.itemsize
        self._bounds = bounds
        self.most_bytes = self._front_bytes + sum(bounds)
        self._tables: list[torch.Tensor] = []
        self._coded = 0

    def encode(self, parts: Sequence[torch.Tensor]) -> list[LastingBlock]:
        """A record for each row."""
        if not self._on_cpu:
            columns = [_by_kernels(column) for column in self._split(parts)]
            return [self._record(streams) for streams in zip(*columns, strict=True)]
        if not self._tables or self._coded >= TABLE_BLOCKS:
            self._tables, self._coded = [fit_table(column) for column in self._split(parts)], 0
        self._coded += len(parts[0])
        room = np.empty(self.most_bytes, np.uint8)
        rooms = np.split(room, np.cumsum(self._bounds))[:-1]
        targets = list(
            zip(map(span, self._tables), _spans(room.ctypes.data, self._bounds), strict=True)
        )
        records = []
        for rows in zip(*parts, strict=True):
            jobs = [
                (layout, piece, 0, *target)
                for (layout, piece), target in zip(self._in_memory(rows), targets, strict=True)
            ]
            # One thread: the engine has the others.
            sizes = _core.dense_encode(jobs, 1)
            records.append(self._record([to[:n] for to, n in zip(rooms, sizes, strict=True)]))
        return records

    def decode(self, record: LastingBlock, rows: Sequence[torch.Tensor]) -> None:
        """Fill a row of each part. A record that does not fit them raises CorruptDataError."""
        front = memoryview(record)[: self._front_bytes]
        sizes = np.frombuffer(front, _SIZE).tolist() if len(front) == self._front_bytes else []
        if self._front_bytes + sum(sizes) != len(record):
            raise CorruptDataError("a stored block is not of this cache")
        streams = tensor_over(record)[self._front_bytes :]
        if self._on_cpu:
            pairs = zip(self._in_memory(rows), _spans(span(streams)[0], sizes), strict=True)
            jobs = [(layout, stream, 0, piece) for (layout, piece), stream in pairs]
            _core.dense_decode(jobs, torch.get_num_threads())
            return
        streams = streams.to(rows[0].device)
        with checked_status(streams) as status:
            for stream, out in zip(streams.split(sizes), self._split(rows), strict=True):
                torch.ops.hans.dense_decode.out(stream, out=out, status=status)

    def _split(self, parts: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        return [piece for part in parts for piece in part.split(self._pieces[part.dtype], dim=-1)]

    def _in_memory(self, rows: Sequence[torch.Tensor]) -> Iterator[tuple[Layout, tuple[int, int]]]:
        """`_split` without a tensor for each piece, whose making would hold the GIL."""
        for row in rows:
            sizes = [values * row.itemsize for values in self._pieces[row.dtype]]
            yield from zip(itertools.repeat(layout_of(row.dtype)), _spans(span(row)[0], sizes))

    def _record(self, streams: Sequence[np.ndarray]) -> LastingBlock:
        sizes = np.array([len(stream) for stream in streams], _SIZE)
        record = _core.lasting_block(self._front_bytes + int(sizes.sum()))
        np.concatenate([sizes.view(np.uint8), *streams], out=np.asarray(memoryview(record)))
        return record


def _spans(start: int, sizes: Sequence[int]) -> Iterator[tuple[int, int]]:
    return zip(itertools.accumulate(sizes, initial=start), sizes, strict=False)


def _even_pieces(widths: Sequence[int], most: int) -> Iterator[int]:
    total = sum(widths)
    return (min(most, total - at) for at in range(0, total, most))


def _whole_tensors(widths: Sequence[int], least: int) -> Iterator[int]:
    values = 0
    for width in widths:
        values += width
        if values >= least:
            yield values
            values = 0
    if values:
        yield values


def _by_kernels(column: torch.Tensor) -> list[np.ndarray]:
    """The same piece of several blocks. Only the bytes used leave the device."""
    table = fit_table(column)
    coded = [torch.ops.hans.dense_encode(row, table) for row in column]
    sizes = torch.stack([size for _, size in coded]).tolist()
    used = torch.cat([stream[:size] for (stream, _), size in zip(coded, sizes, strict=True)])
    return np.split(used.cpu().numpy(), np.cumsum(sizes[:-1]))
