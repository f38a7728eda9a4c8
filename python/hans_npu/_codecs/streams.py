"""Memory for CPU streams, whose sizes are known only once they are written."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from hans_npu._codecs.protocol import Room


def streams_written_by(
    write: Callable[[Sequence[np.ndarray]], list[int]], bounds: Sequence[int], room: Room
) -> list[torch.Tensor]:
    """`write` fills rows of `bounds` bytes, and returns how many of each it used."""
    if room:
        rows = room(bounds)
        return [torch.from_numpy(row[:size]) for row, size in zip(rows, write(rows), strict=True)]
    # NumPy's arrays, unlike tensors, shrink in place, and pages that stay untouched cost nothing.
    rows = [np.empty(bound, np.uint8) for bound in bounds]
    for row, size in zip(rows, write(rows), strict=True):
        row.resize(size, refcheck=False)
    return [torch.from_numpy(row) for row in rows]
