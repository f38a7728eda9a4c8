"""Memory for many tensors at once. Page faults, not decoding, are most of the cost of a load."""

import itertools
import mmap
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from hans_npu import _core
from hans_npu.files._header import Entry

_ALIGNMENT = 64
_LEAST_BATCH_BYTES, _MOST_BATCH_BYTES = 4 << 20, 8 << 20
# What a tensor costs in bookkeeping and tables, however small it is.
_TENSOR_BYTES = 16 << 10
# Loaded neighbours that together are no larger than this give their memory back together.
_GROUP_BYTES = 64 << 10


def batches(entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
    """Runs that are worth spreading over threads, and hardly larger than the largest tensor."""
    sizes = [entry.end - entry.start for entry in entries]
    limit = min(_MOST_BATCH_BYTES, max([_LEAST_BATCH_BYTES, *sizes]))
    for run in _runs(sizes, limit, _TENSOR_BYTES):
        yield entries[run]


def as_tensor(row: np.ndarray, dtype: torch.dtype, shape: Sequence[int]) -> torch.Tensor:
    """The bytes as a tensor whose storage is exactly them."""
    return _tensor_at(row, 0, len(row), dtype, tuple(shape))


class Rows(NamedTuple):
    """Runs of bytes in one array."""

    memory: np.ndarray
    starts: Sequence[int]
    sizes: Sequence[int]

    def part(self, run: slice) -> "Rows":
        return Rows(self.memory, self.starts[run], self.sizes[run])

    def arrays(self) -> list[np.ndarray]:
        return [self.memory[at : at + n] for at, n in zip(self.starts, self.sizes, strict=True)]

    def joined(self) -> list[np.ndarray]:
        """Of rows in rising order: one array if there is no gap between them."""
        start, end = self.starts[0], self.starts[-1] + self.sizes[-1]
        return [self.memory[start:end]] if end - start == sum(self.sizes) else self.arrays()

    def spans(self) -> list[tuple[int, int]]:
        address = self.memory.ctypes.data
        return [(address + at, n) for at, n in zip(self.starts, self.sizes, strict=True)]

    def tensors(self, entries: Sequence[Entry]) -> list[torch.Tensor]:
        return [
            _tensor_at(self.memory, at, size, *entry.as_coded())
            for entry, at, size in zip(entries, self.starts, self.sizes, strict=True)
        ]


class Scratch:
    """Rows that last until the next are taken."""

    def __init__(self) -> None:
        self._mapping, self._memory = _map(0)

    def rows(self, sizes: Iterable[int]) -> Rows:
        sizes = list(sizes)
        *starts, total = _lay_out(sizes)
        if total > len(self._memory):
            # The caller may still hold the old rows, which would keep their pages.
            self._mapping.madvise(mmap.MADV_DONTNEED)
            # With some to spare, since batches differ a little and each mapping is faulted in anew.
            self._mapping, self._memory = _map(total + min(total, _LEAST_BATCH_BYTES) // 8)
        return Rows(self._memory, starts, sizes)

    def take(self, sizes: Iterable[int]) -> list[np.ndarray]:
        return self.rows(sizes).arrays()


def lasting_tensors(entries: Sequence[Entry]) -> tuple[list[torch.Tensor], Rows]:
    """Tensors to fill, and their bytes. They share huge pages, yet a dropped one frees its own."""
    sizes = [entry.end - entry.start for entry in entries]
    *starts, total = _lay_out(sizes)
    # Making many small tensors takes longer than their faults, and a virtual machine can be far
    # slower to lend huge pages than to reuse small ones.
    mapping, memory = _map(total, huge=total > _GROUP_BYTES * len(sizes))
    tensors = []
    for run in _runs(sizes, _GROUP_BYTES):
        start, end = starts[run.start], starts[run.stop - 1] + sizes[run.stop - 1]
        group = memory[start:end]
        tensors += Rows(group, [at - start for at in starts[run]], sizes[run]).tensors(entries[run])
        first = start + -start % mmap.PAGESIZE
        if (size := end - end % mmap.PAGESIZE - first) > 0:
            release = weakref.finalize(group, mapping.madvise, mmap.MADV_DONTNEED, first, size)
            release.atexit = False  # Another exit handler may still read the tensor.
    return tensors, Rows(memory, starts, sizes)


def _runs(sizes: Sequence[int], limit: int, overhead: int = 0) -> Iterator[slice]:
    """Neighbours that fit in `limit` together, or one that alone does not."""
    first = total = 0
    for at, size in enumerate(sizes):
        if at > first and total + size > limit:
            yield slice(first, at)
            first, total = at, 0
        total += size + overhead
    if sizes:
        yield slice(first, len(sizes))


def _tensor_at(
    memory: np.ndarray, at: int, size: int, dtype: torch.dtype, shape: tuple[int, ...]
) -> torch.Tensor:
    if not size:
        return torch.empty(shape, dtype=dtype, device="cpu")
    row = torch.frombuffer(memory, dtype=dtype, count=size // dtype.itemsize, offset=at)
    if len(shape) > 1:
        return row.resize_(*shape)  # In place: a view would be a second tensor.
    return row if shape else row.view(shape)


def _lay_out(sizes: Sequence[int]) -> Iterator[int]:
    """Each row's start, and then the total."""
    return itertools.accumulate([size + -size % _ALIGNMENT for size in sizes], initial=0)


def _map(size: int, huge: bool = True) -> tuple[mmap.mmap, np.ndarray]:
    mapping = mmap.mmap(-1, size or 1, flags=mmap.MAP_PRIVATE)
    memory = np.frombuffer(mapping, np.uint8)
    if huge:
        _core.advise_huge_pages((memory.ctypes.data, size))
    return mapping, memory
