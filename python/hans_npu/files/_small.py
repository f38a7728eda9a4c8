"""Many small dense tensors at once, with no objects made for each: those would be most of the time.

The bytes are those of any other container. Whatever is unusual is left to the general path.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from xxhash import xxh3_64_intdigest

from hans_npu import _core
from hans_npu._codecs import DEFAULT, codec_named, container
from hans_npu._codecs.container import CHECKSUM_BYTES
from hans_npu._codecs.protocol import Meanwhile
from hans_npu._runtime.backend import simulator
from hans_npu._runtime.memory import span
from hans_npu.files import _format
from hans_npu.files._buffers import Rows, Scratch
from hans_npu.files._format import Contents, Serialised
from hans_npu.files._header import Entry
from hans_npu.ops._dense_layout import Layout, layout_of, words_in
from hans_npu.ops.dense import stream_bound

_MOST_BYTES = 64 << 10
_FEWEST_TENSORS = 16
# Fitting a table takes ten times as long as coding with it, so this many alike tensors share one.
_SHARING = 32
# One whose size strays further from that of the tensor that the table was fitted to gets its own.
_STRAY_SHARE, _STRAY_BYTES = 0.01, 16
_DIGITS = b"0123456789"


class _Kind(NamedTuple):
    """What tensors of one dtype and shape have in common."""

    dtype: torch.dtype
    shape: tuple[int, ...]
    layout: Layout
    words: int
    row_words: int
    bound: int

    @classmethod
    def of(cls, entry: Entry) -> "_Kind":
        dtype, shape = entry.as_coded()
        count = entry.nbytes // dtype.itemsize
        words = words_in(count, dtype), words_in(shape[-1] if shape else 1, dtype)
        return cls(dtype, shape, layout_of(dtype), *words, stream_bound(count, dtype))


def suits(entries: Sequence[Entry]) -> bool:
    return (
        len(entries) >= _FEWEST_TENSORS
        and simulator.get() is None
        and all(entry.end - entry.start <= _MOST_BYTES for entry in entries)
    )


def is_the_codec(codec: str, entries: Sequence[Entry]) -> bool:
    wanted = codec_named(codec)
    return wanted is DEFAULT or not any(wanted.takes(entry.as_coded()[0]) for entry in entries)


def spans_of(tensors: Sequence[object]) -> list[tuple[int, int]] | None:
    """If they all are plain, contiguous and on the CPU."""
    if all(type(x) in (torch.Tensor, torch.nn.Parameter) for x in tensors):
        try:
            return list(map(span, tensors))  # type: ignore[arg-type]
        except (ValueError, TypeError, RuntimeError):
            pass
    return None


def encode(
    entries: Sequence[Entry],
    spans: Sequence[tuple[int, int]],
    scratch: Scratch,
    meanwhile: Meanwhile = None,
) -> Iterator[Serialised]:
    """The payloads lie in `scratch`. Their checksums are taken as they are asked for."""
    groups: dict[tuple[bytes, str, tuple[int, ...]], list[int]] = {}
    for at, (name, dtype, shape, _, _) in enumerate(entries):
        groups.setdefault((name.encode().translate(None, _DIGITS), dtype, shape), []).append(at)
    kinds: dict[int, _Kind] = {}
    leaders: dict[int, int] = {}  # The tensor whose table each of the others takes.
    for places in groups.values():
        kinds |= dict.fromkeys(places, _Kind.of(entries[places[0]]))
        for first in range(0, len(places), _SHARING):
            leaders |= dict.fromkeys(places[first + 1 : first + _SHARING], places[first])

    streams = scratch.rows(kinds[at].bound for at in range(len(entries)))
    rooms, sizes = streams.spans(), [0] * len(entries)

    def code(tables: dict[int, tuple[int, int]], meanwhile: Meanwhile = None) -> None:
        jobs = [
            (kinds[at].layout, spans[at], kinds[at].row_words, table, rooms[at])
            for at, table in tables.items()
        ]
        written = _core.dense_encode(jobs, torch.get_num_threads(), meanwhile)
        for at, size in zip(tables, written, strict=True):
            sizes[at] = size

    def table_in(at: int) -> tuple[int, int]:
        return rooms[at][0] + _core.DENSE_HEADER_BYTES, _core.DENSE_TABLE_BYTES

    def strays(at: int, leader: int) -> bool:
        return abs(sizes[at] - sizes[leader]) > sizes[leader] * _STRAY_SHARE + _STRAY_BYTES

    fitted = (0, 0)
    code({at: fitted for at in kinds if at not in leaders})
    code({at: table_in(leader) for at, leader in leaders.items()}, meanwhile)
    code({at: fitted for at, leader in leaders.items() if strays(at, leader)})

    def containers() -> Iterator[Serialised]:
        data = streams.memory.data
        for at, (start, size) in enumerate(zip(streams.starts, sizes, strict=True)):
            kind, payload = kinds[at], data[start : start + size]
            head = container.pack_head(DEFAULT.name, kind.dtype, kind.shape, payload)
            yield Serialised(DEFAULT.name, head, payload)

    return containers()


class _Pattern(NamedTuple):
    """Containers of one dtype, shape and size differ only in their chunk and its checksum."""

    layout: Layout
    head_bytes: int
    opening: bytes  # The head, up to that checksum.
    seed: int
    stream_header: bytes  # Its layout and its number of words.


class Decoder:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._patterns: dict[tuple[str, tuple[int, ...], int], _Pattern] = {}

    def decode(self, entries: Sequence[Entry], stored: Rows, outs: Rows) -> bool:
        """Fill `outs` from the containers. False if one is damaged, or of another codec."""
        patterns, jobs = [], []
        for entry, start, (address, size), out in zip(
            entries, stored.starts, stored.spans(), outs.spans(), strict=True
        ):
            pattern = self._patterns.get((entry.dtype, entry.shape, size))
            if not (pattern := pattern or self._learn(entry, stored.memory[start : start + size])):
                return False
            patterns.append(pattern)
            at = pattern.head_bytes
            jobs.append((pattern.layout, (address + at, size - at), 0, out))
        intact = []
        # The decoder trusts no byte, so it need not wait for the checksums.
        _core.dense_decode(
            jobs,
            torch.get_num_threads(),
            lambda: intact.append(self._are_intact(entries, patterns, stored)),
        )
        return intact == [True]

    def _are_intact(
        self, entries: Sequence[Entry], patterns: Sequence[_Pattern], stored: Rows
    ) -> bool:
        data, heads = stored.memory.data, self._contents.heads
        for entry, (_, at, opening, seed, stream_header), start, size in zip(
            entries, patterns, stored.starts, stored.sizes, strict=True
        ):
            checksum = xxh3_64_intdigest(data[start + at : start + size], seed)
            head = opening + checksum.to_bytes(CHECKSUM_BYTES, "little")
            front = data[start : start + at + _core.DENSE_HEADER_BYTES].tobytes()
            if front != head + stream_header or xxh3_64_intdigest(head) != heads[entry.name]:
                return False
        return True

    def _learn(self, entry: Entry, row: np.ndarray) -> _Pattern | None:
        head = _format.parse_head(self._contents, entry, row.data)
        if head.codec != DEFAULT.name or len(head.checksums) != 1:
            return None
        kind, payload = _Kind.of(entry), row[head.size :]
        _core.dense_extent(kind.layout, (payload.ctypes.data, len(payload)), kind.words, 0, 0)
        opening, stream_header = (
            row[: head.size - CHECKSUM_BYTES],
            payload[: _core.DENSE_HEADER_BYTES],
        )
        pattern = _Pattern(
            kind.layout, head.size, opening.tobytes(), head.seed, stream_header.tobytes()
        )
        self._patterns[entry.dtype, entry.shape, len(row)] = pattern
        return pattern
