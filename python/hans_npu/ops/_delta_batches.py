"""The delta codec's steps on lists of row-major tensors, which the CPU code takes in one call."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from hans_npu import _core
from hans_npu._core import CorruptDataError, DeltaTask
from hans_npu._runtime.backend import kernels_for, plain
from hans_npu._runtime.lasting import lasting_empty
from hans_npu._runtime.memory import empty, packed, span
from hans_npu.ops import _delta_kernels
from hans_npu.ops._dense_layout import layout_of

_Meanwhile = Callable[[], None] | None


class Change(NamedTuple):
    stream: torch.Tensor
    base: torch.Tensor
    out: torch.Tensor


def stream_bound(nbytes: int) -> int:
    """The most that the changes to so many bytes can take. A traced size stays symbolic."""
    blocks = (nbytes + _core.DELTA_BLOCK_BYTES - 1) // _core.DELTA_BLOCK_BYTES
    return _core.DELTA_HEADER_BYTES + blocks * _core.DELTA_ENTRY_BYTES + nbytes


def fingerprints(tensors: Sequence[torch.Tensor]) -> list[int]:
    """64 bits for each tensor, which depend on all of its values and on nothing else."""
    tensors = [plain(packed(x)) for x in tensors]
    if not any(map(kernels_for, tensors)):
        return _core.fingerprints([span(x) for x in tensors], torch.get_num_threads())
    values = [
        _delta_kernels.fingerprint(backend, x) if (backend := kernels_for(x)) else fingerprints([x])
        for x in tensors
    ]
    return [int(value[0]) % 2**64 for value in values]


def encode(
    tensors: Sequence[torch.Tensor],
    bases: Sequence[torch.Tensor],
    room: Callable[[Iterable[int]], list[np.ndarray]] | None = None,
    meanwhile: _Meanwhile = None,
) -> tuple[list[torch.Tensor], list[bool]]:
    """Each stream of changes, and whether a dense stream might be smaller."""
    streams: list[torch.Tensor] = []
    if any(map(kernels_for, tensors)):
        if meanwhile:
            meanwhile()
        results = list(map(_encode_one, tensors, bases))
        return [stream for stream, _ in results], [rivalled for _, rivalled in results]

    def allocate(sizes: list[int]) -> list[tuple[int, int]]:
        if room:
            rows = zip(room(sizes), sizes, strict=True)
            streams.extend(torch.from_numpy(row[:size]) for row, size in rows)
        else:
            streams.extend(map(lasting_empty, sizes))
        return [span(stream) for stream in streams]

    jobs = [(layout_of(x.dtype), span(x), span(y)) for x, y in zip(tensors, bases, strict=True)]
    return streams, _core.delta_encode(jobs, torch.get_num_threads(), allocate, meanwhile)


def _encode_one(x: torch.Tensor, base: torch.Tensor) -> tuple[torch.Tensor, bool]:
    if not (backend := kernels_for(x)):
        (stream,), (rivalled,) = encode([x], [base])
        return stream, rivalled
    stream = empty((stream_bound(x.nbytes),), torch.uint8, x.device)
    size, dense_floor = _delta_kernels.encode(backend, x, base, stream).tolist()
    return stream[:size].clone(), size - _core.DELTA_HEADER_BYTES > dense_floor


def check(changes: Sequence[Change], meanwhile: _Meanwhile = None) -> list[int]:
    """A verdict on each. Damage raises CorruptDataError."""
    if not any(kernels_for(change.out) for change in changes):
        jobs = [(layout_of(out.dtype), span(stream), span(base)) for stream, base, out in changes]
        return _core.delta_check(jobs, torch.get_num_threads(), meanwhile)
    pending = list(map(_start_check, changes))
    if meanwhile:
        meanwhile()
    verdicts = [int(verdict[0]) for verdict in pending]
    if _core.DELTA_DAMAGED in verdicts:
        raise CorruptDataError(
            "a kernel found the delta damaged, or made for another dtype or size"
        )
    return verdicts


def _start_check(change: Change) -> torch.Tensor | list[int]:
    if not (backend := kernels_for(change.out)):
        return check([change])
    verdict = torch.zeros(1, dtype=torch.int32, device=change.out.device)
    _delta_kernels.decode(backend, DeltaTask.CHECK, *change, verdict)
    return verdict


def apply(changes: Sequence[Change]) -> None:
    """For changes that `check` has passed."""
    jobs = []
    for stream, base, out in changes:
        if backend := kernels_for(out):
            _delta_kernels.decode(backend, DeltaTask.APPLY, stream, base, out, None)
        else:
            written = span(out)
            read = written if base is out else span(base)
            jobs.append((layout_of(out.dtype), span(stream), read, written))
    _core.delta_apply(jobs, torch.get_num_threads())
