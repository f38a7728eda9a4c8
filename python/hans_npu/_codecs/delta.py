"""The delta codec: a tensor as its changes from a base. See docs/delta-format.md."""

import bisect
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from hans_npu import _core
from hans_npu._codecs.protocol import Codec, Coded, Meanwhile, Room
from hans_npu._runtime.backend import plain
from hans_npu._runtime.errors import WrongBaseError
from hans_npu._runtime.memory import address, copy_bits, empty, is_lazy, packed, span
from hans_npu.ops import _delta_batches
from hans_npu.ops._delta_batches import Change, fingerprints
from hans_npu.ops._dense_layout import layout_of, words_in
from hans_npu.ops._library import mark_written

__all__ = ["CheckedDeltas", "Delta", "base_of", "catch_up", "fingerprints"]

_HEADER_BYTES = _core.DELTA_HEADER_BYTES
# Applying a larger share of the bytes than this takes longer than copying them all.
_MOST_CAUGHT_UP = 0.02


@dataclass
class _Body:
    """What follows the header of a delta that holds the whole tensor."""

    payload: torch.Tensor
    shape: torch.Size
    dtype: torch.dtype

    @classmethod
    def of(cls, coded: Coded) -> "_Body":
        return cls(coded.payload[_HEADER_BYTES:], coded.shape, coded.dtype)


class Delta(Codec):
    """`whole` codes the tensors that take fewer bytes without their base."""

    name = "delta"
    needs_base = True

    def __init__(self, whole: Codec, bases: Mapping[int, torch.Tensor] | None = None) -> None:
        self._whole_codec, self._bases = whole, bases

    def takes(self, dtype: torch.dtype) -> bool:
        return True

    def against(self, bases: Mapping[int, torch.Tensor]) -> "Delta":
        return Delta(self._whole_codec, {at: plain(packed(x, "base")) for at, x in bases.items()})

    def encode(
        self,
        tensors: Sequence[torch.Tensor],
        table: torch.Tensor | None = None,
        room: Room = None,
        meanwhile: Meanwhile = None,
    ) -> list[torch.Tensor]:
        bases = list(self._given_bases().values())
        tensors = [packed(x) for x in tensors]
        payloads, rivalled = _delta_batches.encode(tensors, bases, room, meanwhile)
        for at in itertools.compress(range(len(tensors)), rivalled):
            x = tensors[at]
            (body,) = self._whole_codec.encode([x], table)
            if _HEADER_BYTES + len(body) < len(payloads[at]):
                payloads[at] = _as_whole(_Body(payloads[at], x.shape, x.dtype), body)
        return payloads

    def decode(
        self, coded: Sequence[Coded], outs: Sequence[torch.Tensor], meanwhile: Meanwhile = None
    ) -> None:
        bases = self._given_bases()
        checked = CheckedDeltas(self._whole_codec, coded, list(bases.values()), outs, meanwhile)
        if checked.wrong:
            at = list(bases)[checked.wrong[0]]
            raise WrongBaseError.about("base" if list(bases) == [0] else f"base[{at}]", at)
        checked.write()

    def require_consistent(self, coded: Coded) -> None:
        if _is_whole(coded):
            self._whole_codec.require_consistent(_Body.of(coded))

    def _given_bases(self) -> Mapping[int, torch.Tensor]:
        if self._bases is None:
            raise ValueError("a delta needs the tensor's earlier version: decompress it with base=")
        return self._bases


class CheckedDeltas:
    """Deltas that are intact, and not yet applied. `wrong` has those whose base is not theirs."""

    def __init__(
        self,
        whole: Codec,
        coded: Sequence[Coded],
        bases: Sequence[torch.Tensor],
        outs: Sequence[torch.Tensor],
        meanwhile: Meanwhile = None,
    ) -> None:
        self._whole_codec, self._outs = whole, outs
        self._targets = [
            x if x is base or _is_row_major(x) else empty(x.shape, x.dtype, x.device)
            for x, base in zip(outs, bases, strict=True)
        ]
        changes = list(map(Change, [c.payload for c in coded], bases, self._targets))
        self.wrong: list[int] = []
        self._bodies: dict[int, _Body] = {}
        listed = []
        for at, verdict in enumerate(_delta_batches.check(changes, meanwhile)):
            if verdict == _core.DELTA_WRONG_BASE:
                self.wrong.append(at)
            elif verdict == _core.DELTA_WHOLE:
                self._bodies[at] = _Body.of(coded[at])
            else:
                listed.append(changes[at])
        self._changes = _independent(listed)

    def write(self) -> None:
        """Apply all that are not wrong."""
        _delta_batches.apply(self._changes)
        if self._bodies:
            targets = [self._targets[at] for at in self._bodies]
            self._whole_codec.decode(list(self._bodies.values()), targets)
        for at, (out, target) in enumerate(zip(self._outs, self._targets, strict=True)):
            if out is not target and at not in self.wrong:
                copy_bits(out, target)
        mark_written(*self._outs)


def catch_up(bases: Sequence[torch.Tensor], deltas: Sequence[Coded]) -> list[bool]:
    """Update in place those row-major CPU bases for which that beats a copy, and say which.

    Nothing is checked: the caller has only just made each delta from its base.
    """
    chosen = [
        len(d.payload) <= base.nbytes * _MOST_CAUGHT_UP and not _is_whole(d)
        for base, d in zip(bases, deltas, strict=True)
    ]
    changes = (Change(d.payload, base, base) for base, d in zip(bases, deltas, strict=True))
    _delta_batches.apply(list(itertools.compress(changes, chosen)))
    return chosen


def base_of(coded: Coded) -> int:
    """The fingerprint of the base that a delta needs."""
    header = coded.payload[:_HEADER_BYTES].cpu()
    return _core.delta_header(layout_of(coded.dtype), span(header), _words(coded))[1]


def _is_whole(coded: Coded) -> bool:
    """Raises CorruptDataError unless the payload's front describes the tensor."""
    return _core.delta_front(layout_of(coded.dtype), span(coded.payload), _words(coded))[0]


def _words(coded: Coded) -> int:
    return words_in(math.prod(coded.shape), coded.dtype)


def _as_whole(changes: Coded, body: torch.Tensor) -> torch.Tensor:
    header = _core.delta_whole_header(
        layout_of(changes.dtype),
        _words(changes),
        base_of(changes),
        fingerprints([body])[0],
        len(body),
    )
    return torch.cat([torch.frombuffer(bytearray(header), dtype=torch.uint8).to(body.device), body])


def _is_row_major(x: torch.Tensor) -> bool:
    return x.is_contiguous() and not is_lazy(x) and (x.is_cpu or plain(x) is x)


def _independent(changes: Sequence[Change]) -> list[Change]:
    """Changes with the same result, of which none writes what another reads or writes.

    Tied weights are updated once, and a base that lies under some other output is copied.
    """
    placed = sorted(
        (change.out.get_device(), address(change.out), size, at)
        for at, change in enumerate(changes)
        if (size := change.out.nbytes)
    )
    kept: list[Change] = []
    starts: list[tuple[int, int]] = []
    ends: list[tuple[int, int]] = []
    for device, start, size, at in placed:
        if not ends or ends[-1] <= (device, start):
            kept.append(changes[at])
            starts.append((device, start))
            ends.append((device, start + size))
        elif starts[-1][1] != start or not torch.equal(kept[-1].stream, changes[at].stream):
            raise ValueError("two tensors of out overlap, but their deltas differ")
    for at, (stream, base, out) in enumerate(kept):
        if base is not out and (first := (starts[at][0], address(base))) != starts[at]:
            after = bisect.bisect_right(ends, first)
            if after < len(kept) and starts[after] < (first[0], first[1] + base.nbytes):
                kept[at] = Change(stream, base.detach().view(-1).view(torch.uint8).clone(), out)
    return kept
