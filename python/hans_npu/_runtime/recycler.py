"""Large temporaries whose size creeps up, of which malloc would keep one of every size resident."""

import math
import mmap
import weakref
from collections.abc import Sequence

import numpy as np
import torch

from hans_npu import _core
from hans_npu._runtime.memory import empty

_LEAST_BYTES = 256 << 10
_MOST_KEPT = 4


class Recycler:
    """Maps memory from the system, and hands it out again once no tensor refers to it."""

    def __init__(self) -> None:
        self._lent: list[tuple[np.ndarray, weakref.ref[np.ndarray]]] = []

    def empty(self, shape: Sequence[int], like: torch.Tensor) -> torch.Tensor:
        size = math.prod(shape) * like.element_size()
        if size < _LEAST_BYTES or not like.is_cpu:
            return empty(shape, like.dtype, like.device)
        memory = self._take(size)
        row = memory[:size]
        self._lent = [*self._lent[1 - _MOST_KEPT :], (memory, weakref.ref(row))]
        # Detached, so that autograd does not see a view.
        return torch.frombuffer(row, dtype=like.dtype).view(tuple(shape)).detach()

    def clear(self) -> None:
        """Give each mapping back to the system, as soon as its tensor is dropped."""
        self._lent = []

    def _take(self, size: int) -> np.ndarray:
        for at, (memory, row) in enumerate(self._lent):
            if row() is None and len(memory) >= size:
                return self._lent.pop(at)[0]
        memory = np.frombuffer(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE), np.uint8)
        _core.advise_huge_pages((memory.ctypes.data, size))
        return memory

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Recycler, ()
