"""repeat_interleave, one row at a time."""

import numpy as np


def repeat_interleave(
    x: np.ndarray, repeats: int | np.ndarray, axis: int | None = None
) -> np.ndarray:
    """Repeat each slice along `axis`, or each element if there is none, as its count says."""
    if axis is None:
        x, axis = x.reshape(-1), 0
    counts = [int(count) for count in np.reshape(repeats, -1)]
    if len(counts) == 1:
        counts *= x.shape[axis]
    if len(counts) != x.shape[axis] or any(count < 0 for count in counts):
        raise ValueError("repeats must be one count, or one for each row, and none negative")
    sources = [row for row, count in enumerate(counts) for _ in range(count)]
    return np.take(x, np.array(sources, dtype=np.int64), axis=axis)
