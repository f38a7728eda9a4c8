"""The matrix product in float64."""

import numpy as np


def matmul(
    a: np.ndarray, b: np.ndarray, transpose_a: bool = False, transpose_b: bool = False
) -> np.ndarray:
    """Multiply in float64, which is exact for int8. A vector is its own transpose."""
    return np.matmul(_operand(a, transpose_a), _operand(b, transpose_b))


def _operand(x: np.ndarray, transpose: bool) -> np.ndarray:
    wide = x.astype(np.float64)
    return np.swapaxes(wide, -1, -2) if transpose and x.ndim > 1 else wide
