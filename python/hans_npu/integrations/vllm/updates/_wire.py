"""What a worker asks of a trainer over TCP, and what it gets.

A message is its length and its bytes. A request is one of JSON. Its answer starts with a message
that is empty, or else says why the trainer refuses.
"""

import json
import socket
import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

VERSION = 1
# The names, dtypes and shapes of the trainer's tensors, as a manifest.
LAYOUT = "layout"
# For each of a list of cuts, a delta's size, or 0 for none; then all the deltas.
DELTAS = "deltas"
# For each of a list of cuts, a container.
WHOLE = "whole"
# Nothing: the request tells why the update failed, or is empty if it did not.
REPORT = "report"

_LENGTH = struct.Struct("<Q")
_MOST_REQUEST_BYTES = 100_000_000


class Cut(NamedTuple):
    """The part of a row-major tensor that a worker holds."""

    name: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @classmethod
    def showing(cls, name: str, view: torch.Tensor) -> "Cut":
        return cls(name, tuple(view.shape), view.stride(), int(view.storage_offset()))

    def is_all_of(self, whole: torch.Tensor) -> bool:
        return self.shape == whole.shape and self.strides == whole.stride()

    def of(self, whole: torch.Tensor) -> torch.Tensor:
        if self.is_all_of(whole):
            return whole
        return whole.as_strided(self.shape, self.strides, whole.storage_offset() + self.offset)


class Offer(NamedTuple):
    """Where a worker finds one update."""

    host: str
    port: int
    token: str
    timeout: float


def send(connection: socket.socket, *parts: Any) -> int:
    """One message of these buffers. Returns its bytes."""
    size = sum(map(len, parts))
    for part in (_LENGTH.pack(size), *parts):
        connection.sendall(part)
    return _LENGTH.size + size


def receive(connection: socket.socket, most: int) -> bytearray:
    (size,) = _LENGTH.unpack(_exactly(connection, _LENGTH.size))
    if size > most:
        raise ConnectionError(f"the peer sends {size} bytes where at most {most} can be right")
    return _exactly(connection, size)


def _exactly(connection: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        if not (count := connection.recv_into(rest)):
            raise ConnectionError("the peer closed the connection inside a message")
        rest = rest[count:]
    return data


def ask(offer: Offer, kind: str, cuts: Iterable[Cut] = (), fault: str = "") -> socket.socket:
    """A connection on which the answer follows."""
    connection = socket.create_connection((offer.host, offer.port), offer.timeout)
    try:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        send(connection, json.dumps([VERSION, offer.token, kind, list(cuts), fault]).encode())
        if refusal := receive(connection, _MOST_REQUEST_BYTES):
            raise ConnectionError(f"the trainer refuses: {refusal.decode(errors='replace')}")
    except BaseException:
        connection.close()
        raise
    return connection


def request_on(connection: socket.socket) -> tuple[str, str, list[Cut], str]:
    """Its token, kind, cuts and fault."""
    version, *fields = json.loads(receive(connection, _MOST_REQUEST_BYTES))
    if version != VERSION:
        raise ValueError(f"it speaks version {VERSION} of weight updates, not {version!r}")
    token, kind, lines, fault = fields
    cuts = [Cut(name, tuple(shape), tuple(strides), at) for name, shape, strides, at in lines]
    return token, kind, cuts, fault
