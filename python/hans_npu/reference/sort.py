"""A stable sort in which NaN is the greatest value and -0 equals +0."""

import numpy as np


def sort(x: np.ndarray, axis: int = -1, descending: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and indices of a stable sort. Widen bfloat16 to float32 first."""
    is_nan = np.isnan(x)
    numbers = np.where(is_nan, 0, x)
    keys = (-numbers, ~is_nan) if descending else (numbers, is_nan)
    indices = np.lexsort(keys, axis=axis).astype(np.int64)
    return np.take_along_axis(x, indices, axis), indices
