"""Memory for many tensors at once. Page faults, not decoding, are most of the cost of a load."""

import itertools
import mmap
import weakref
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch

from hans_npu import _core
from hans_npu.files._header import Entry

_ALIGNMENT = 64
_BATCH_BYTES = 8 << 20
# What a tensor costs in bookkeeping and tables, however small it is.
_TENSOR_BYTES = 16 << 10


def batches(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    """Runs that are worth spreading over threads, and no larger than the largest tensor."""
    limit = min(_BATCH_BYTES, max((entry.nbytes for entry in entries), default=0))
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        if batch and size + entry.nbytes > limit:
            yield batch
            batch, size = [], 0
        batch.append(entry)
        size += entry.nbytes + _TENSOR_BYTES
    if batch:
        yield batch


def as_tensor(row: np.ndarray, dtype: torch.dtype, shape: Sequence[int]) -> torch.Tensor:
    """The bytes as a tensor whose storage is exactly them."""
    if not len(row):
        return torch.empty(shape, dtype=dtype, device="cpu")
    return torch.frombuffer(row, dtype=dtype).view(tuple(shape))


class Scratch:
    """Rows that last until the next are taken."""

    def __init__(self) -> None:
        self._mapping, self._memory = _map(0)

    def take(self, sizes: Iterable[int]) -> list[np.ndarray]:
        places, total = _lay_out(sizes)
        if total > len(self._memory):
            # The caller may still hold the old rows, which would keep their pages.
            self._mapping.madvise(mmap.MADV_DONTNEED)
            self._mapping, self._memory = _map(total)
        return [self._memory[place] for place in places]


def lasting_rows(sizes: Iterable[int]) -> list[np.ndarray]:
    """Rows that share huge pages, yet each gives its memory back when it alone is dropped."""
    places, total = _lay_out(sizes)
    mapping, memory = _map(total)
    rows = [memory[place] for place in places]
    for row, place in zip(rows, places, strict=True):
        start = place.start + -place.start % mmap.PAGESIZE
        if (size := place.stop - place.stop % mmap.PAGESIZE - start) > 0:
            release = weakref.finalize(row, mapping.madvise, mmap.MADV_DONTNEED, start, size)
            release.atexit = False  # Another exit handler may still read the tensor.
    return rows


def _lay_out(sizes: Iterable[int]) -> tuple[list[slice], int]:
    sizes = list(sizes)
    *starts, total = itertools.accumulate((size + -size % _ALIGNMENT for size in sizes), initial=0)
    return [slice(start, start + size) for start, size in zip(starts, sizes, strict=True)], total


def _map(size: int) -> tuple[mmap.mmap, np.ndarray]:
    mapping = mmap.mmap(-1, size or 1, flags=mmap.MAP_PRIVATE)
    memory = np.frombuffer(mapping, np.uint8)
    _core.advise_huge_pages((memory.ctypes.data, size))
    return mapping, memory
