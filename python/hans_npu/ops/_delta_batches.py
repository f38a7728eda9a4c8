"""The delta codec's steps on lists of row-major tensors, which the CPU code takes in one call."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from hans_npu import _core
from hans_npu._runtime.lasting import lasting_empty
from hans_npu._runtime.memory import packed, span
from hans_npu.ops._dense_layout import layout_of


class Change(NamedTuple):
    stream: torch.Tensor
    base: torch.Tensor
    out: torch.Tensor


def fingerprints(tensors: Sequence[torch.Tensor]) -> list[int]:
    """64 bits for each tensor, which depend on all of its values and on nothing else."""
    tensors = [packed(x) for x in tensors]
    return _core.fingerprints([span(x) for x in tensors], torch.get_num_threads())


def encode(
    tensors: Sequence[torch.Tensor],
    bases: Sequence[torch.Tensor],
    room: Callable[[Iterable[int]], list[np.ndarray]] | None,
    meanwhile: Callable[[], None] | None,
) -> tuple[list[torch.Tensor], list[bool]]:
    """Each stream of changes, and whether a dense stream might be smaller."""
    streams: list[torch.Tensor] = []

    def allocate(sizes: list[int]) -> list[tuple[int, int]]:
        if room:
            rows = zip(room(sizes), sizes, strict=True)
            streams.extend(torch.from_numpy(row[:size]) for row, size in rows)
        else:
            streams.extend(map(lasting_empty, sizes))
        return [span(stream) for stream in streams]

    jobs = [(layout_of(x.dtype), span(x), span(y)) for x, y in zip(tensors, bases, strict=True)]
    return streams, _core.delta_encode(jobs, torch.get_num_threads(), allocate, meanwhile)


def check(changes: Sequence[Change], meanwhile: Callable[[], None] | None) -> list[int]:
    """A verdict on each. Damage raises CorruptDataError."""
    jobs = [(layout_of(out.dtype), span(stream), span(base)) for stream, base, out in changes]
    return _core.delta_check(jobs, torch.get_num_threads(), meanwhile)


def apply(changes: Sequence[Change]) -> None:
    jobs = [(layout_of(c.out.dtype), span(c.stream), span(c.base), span(c.out)) for c in changes]
    _core.delta_apply(jobs, torch.get_num_threads())
