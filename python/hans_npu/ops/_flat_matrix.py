"""The matrix in which a flat stream holds a tensor. See docs/flat-format.md."""

import math
from collections.abc import Sequence

import torch

from hans_npu import _core

DTYPE = torch.bfloat16


def matrix_of(shape: Sequence[int]) -> tuple[int, int]:
    """Its rows and columns."""
    values = math.prod(shape)
    if values == 0:
        return 0, 0
    if len(shape) == 2 or (len(shape) > 2 and shape[-1] % _core.FLAT_SLAB_COLUMNS == 0):
        columns = shape[-1]
    elif values % _core.FLAT_TILE_COLUMNS == 0:
        columns = _core.FLAT_TILE_COLUMNS
    else:
        columns = values
    return values // columns, columns


def rows_holding(shape: Sequence[int], first: int, count: int) -> tuple[int, int, int]:
    """For a part of the first dimension: the first matrix row, how many, and values to skip."""
    values = math.prod(shape[1:])
    if count * values == 0 or math.prod(shape) == 0:
        return 0, 0, 0
    columns = matrix_of(shape)[1]
    row, skipped = first * values // columns, first * values % columns
    return row, (skipped + count * values + columns - 1) // columns, skipped
