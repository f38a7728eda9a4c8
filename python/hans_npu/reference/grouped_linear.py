"""The grouped product in float64."""

import numpy as np


def grouped_linear(
    x: np.ndarray, weights: np.ndarray, group_sizes: np.ndarray, bias: np.ndarray | None = None
) -> np.ndarray:
    """Multiply each group's rows of `x` by its transposed matrix. Any other row gives zeros."""
    out = np.zeros((len(x), weights.shape[1]))
    for row, group in enumerate(np.repeat(np.arange(len(weights)), group_sizes)):
        out[row] = weights[group].astype(np.float64) @ x[row].astype(np.float64)
        out[row] += 0 if bias is None else bias[group]
    return out
