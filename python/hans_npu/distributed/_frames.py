"""Rows of bytes whose lengths only the sender knows, checksummed, with several under way."""

import collections
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from xxhash import xxh3_64_intdigest

from hans_npu._core import CorruptDataError
from hans_npu._runtime.memory import empty
from hans_npu.distributed._link import Link

# Three copies of the length, then the checksum. With one copy damaged, a receiver can still take
# the frame, and so tell the sender rather than leave it waiting.
_HEAD = struct.Struct("<4Q")
_MOST_MESSAGES_UNDER_WAY = 4


def as_row(data: bytes) -> torch.Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def as_bytes(row: torch.Tensor) -> memoryview:
    return row.cpu().numpy().data


def send_frames(link: Link, frames: Iterable[torch.Tensor]) -> int:
    """Each frame is made while earlier ones travel. Returns the bytes sent."""
    under_way: collections.deque[tuple[Any, torch.Tensor]] = collections.deque()
    sent = 0
    for number, frame in enumerate(frames):
        head = _HEAD.pack(*[len(frame)] * 3, xxh3_64_intdigest(as_bytes(frame), number))
        while len(under_way) > _MOST_MESSAGES_UNDER_WAY - 2:
            link.wait(under_way.popleft()[0])
        for message in (as_row(head).to(link.device), frame.to(link.device)):
            under_way.append((link.post(message), message))
            sent += len(message)
    for work, _ in under_way:
        link.wait(work)
    return sent


def receive_frames(
    link: Link, bounds: Sequence[int], deliver: Callable[[int, torch.Tensor], None]
) -> Exception | None:
    """Deliver each intact frame while the next travels. `bounds` limit their lengths.

    After an error, which is returned, the remaining frames are taken and dropped.
    """
    error = None
    heads = (_Message(link, _HEAD.size) for _ in bounds)
    head, arrived = next(heads, None), None
    for number in range(len(bounds) + 1):
        arriving = None
        if head is not None:
            *lengths, checksum = _HEAD.unpack(as_bytes(head.row()))
            arriving = _Message(link, _agreed(lengths, bounds[number])), lengths, checksum
            head = next(heads, None)
        if arrived is not None:
            frame = arrived[0].row()
            try:
                if error is None:
                    _verify(number - 1, frame, *arrived[1:])
                    deliver(number - 1, frame)
            except Exception as caught:
                error = caught
        arrived = arriving
    return error


class _Message:
    """On its way from when it is made."""

    def __init__(self, link: Link, size: int) -> None:
        self._link, self._row = link, empty((size,), torch.uint8, link.device)
        self._work = link.post(self._row)

    def row(self) -> torch.Tensor:
        self._link.wait(self._work)
        return self._row


def _agreed(lengths: list[int], bound: int) -> int:
    length = sorted(lengths)[1]
    if lengths.count(length) < 2 or not 0 < length <= bound:
        raise CorruptDataError(
            "a message is damaged beyond reading, or not from hans_npu.distributed: "
            "the ranks are out of step, and need a new process group"
        )
    return length


def _verify(number: int, frame: torch.Tensor, lengths: list[int], checksum: int) -> None:
    if len(set(lengths)) > 1 or checksum != xxh3_64_intdigest(as_bytes(frame), number):
        raise CorruptDataError("data was damaged on its way here: it does not match its checksum")
