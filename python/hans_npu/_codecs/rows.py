"""Which rows of a tensor an index reads, so that the others need not be decoded."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch


class Selection(NamedTuple):
    """`tensor[index]` equals `tensor[rows][then]`. Without rows, it is `tensor[then]`."""

    rows: range | torch.Tensor | None
    then: tuple[Any, ...]


def select(index: Any, shape: Sequence[int]) -> Selection:
    parts = index if isinstance(index, tuple) else (index,)
    if not shape or not parts:
        return Selection(None, parts)
    first, rest, length = parts[0], parts[1:], shape[0]
    if isinstance(first, slice):
        rows = range(*first.indices(length))
        if rows.step < 0:
            raise ValueError("step must be greater than zero")
        return Selection(rows, (slice(None), *rest))
    if isinstance(first, int | np.integer) and not isinstance(first, bool):
        row = operator.index(first)
        _require_within(row, row, length)
        return Selection(range(row % length, row % length + 1), (0, *rest))
    if isinstance(first, torch.Tensor | np.ndarray | list) and not rest:
        indices = torch.as_tensor(first)
        if indices.dtype == torch.bool and indices.shape == (length,):
            return Selection(indices.nonzero().view(-1), ())
        if indices.dtype in (torch.int32, torch.int64) and indices.numel():
            least, most = map(int, indices.aminmax())
            _require_within(least, most, length)
            return Selection(indices.long() % length if least < 0 else indices, ())
    return Selection(None, parts)


def _require_within(least: int, most: int, length: int) -> None:
    if least < -length or most >= length:
        raise IndexError(
            f"index {most if most >= length else least} is out of bounds "
            f"for dimension 0 with size {length}"
        )
