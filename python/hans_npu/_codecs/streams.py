"""Memory for CPU streams, whose sizes are known only once they are written."""

import collections
from collections.abc import Callable, Sequence

import numpy as np
import torch

from hans_npu import _core
from hans_npu._codecs.protocol import Room
from hans_npu._runtime.lasting import SMALL_BYTES, lasting_copy, passing_row, shrunk

# An encoder takes a few kilobytes from malloc for each stream of a list.
_MANY = 1000


def streams_written_by(
    write: Callable[[Sequence[np.ndarray]], list[int]], bounds: Sequence[int], room: Room
) -> list[torch.Tensor]:
    """`write` fills rows of `bounds` bytes, and returns how many of each it used."""
    if room:
        rows = room(bounds)
        return [torch.from_numpy(row[:size]) for row, size in zip(rows, write(rows), strict=True)]
    left = collections.deque(map(passing_row, bounds))
    # Popped, so that each row's memory can hold the streams that are cut after it.
    streams = [_cut(left.popleft(), size) for size in write(list(left))]
    if len(streams) > _MANY:
        _core.return_free_memory()
    return streams


def _cut(row: np.ndarray, size: int) -> torch.Tensor:
    if size <= SMALL_BYTES:
        return lasting_copy(row[:size])
    return torch.from_numpy(shrunk(row, size))
