"""Tensors to frames and back. A frame is each piece's size, then each piece's stream."""

import math
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

from hans_npu._codecs import DEFAULT, WITH_BASE
from hans_npu._core import DELTA_HEADER_BYTES, CorruptDataError
from hans_npu._runtime.backend import plain
from hans_npu._runtime.errors import WrongBaseError
from hans_npu._runtime.memory import Encoded, copy_bits, empty, is_lazy, packed
from hans_npu._runtime.ties import identity
from hans_npu.compressed import CompressedTensor, compress, decompress
from hans_npu.distributed._frames import as_bytes, as_row
from hans_npu.distributed._manifest import Item, Manifest, Piece, bases_in, items_of
from hans_npu.ops.dense import stream_bound


def _sizes(chunk: list[Piece]) -> struct.Struct:
    return struct.Struct(f"<{len(chunk)}Q")


def _part(flat: torch.Tensor, piece: Piece) -> torch.Tensor:
    return flat[piece.first : piece.stop].view(piece.shape)


class _Reader:
    """Pieces of tensors, in order. One that has to be decoded or packed first is so once."""

    def __init__(self, items: Sequence[Item] | Mapping[int, Item]) -> None:
        self._items = items
        self._last: tuple[int, torch.Tensor] | None = None

    def part(self, piece: Piece) -> torch.Tensor:
        if self._last is None or self._last[0] != piece.entry:
            self._last = piece.entry, _values(self._items[piece.entry]).view(-1)
        return _part(self._last[1], piece)


def encode(
    chunks: Iterable[list[Piece]],
    items: Sequence[Item],
    bases: Mapping[int, Item],
    device: torch.device,
) -> Iterator[torch.Tensor]:
    """Each chunk's frame on `device`. Tensors are coded where they are, and move compressed."""
    news, olds = _Reader(items), _Reader(bases)
    for chunk in chunks:
        parts = [news.part(piece) for piece in chunk]
        earlier = [
            olds.part(piece).to(part.device) if piece.entry in bases else None
            for piece, part in zip(chunk, parts, strict=True)
        ]
        streams = [c.payload for c in compress(parts, base=earlier)]
        sizes = as_row(_sizes(chunk).pack(*map(len, streams)))
        yield torch.cat([row.to(device) for row in (sizes, *streams)])


def _values(x: Item) -> torch.Tensor:
    return decompress(x) if isinstance(x, CompressedTensor) else plain(packed(x.detach()))


class Decoder:
    """Fills the caller's tensors, or new ones, a chunk at a time.

    `missed` has the chunks that were left as they were, for want of their deltas' bases.
    """

    def __init__(
        self, manifest: Manifest, out: Any, device: torch.device, base: Any = None
    ) -> None:
        self._manifest, self._out = manifest, out
        self._targets: list[torch.Tensor] = []
        if out is not None:
            self._targets = _matched(manifest, out)
        else:
            for index, (_, dtype, shape, source) in enumerate(manifest.entries):
                tied = source != index
                self._targets.append(self._targets[source] if tied else empty(shape, dtype, device))
        self._bases = bases_in(out if base is None else base, manifest) if manifest.deltas else {}
        self._in_place = {
            entry
            for entry, x in self._bases.items()
            if identity(x) == identity(self._targets[entry])
        }
        self._olds = _Reader(self._bases)
        self._chunks = manifest.chunks()
        self._stand_ins: dict[int, torch.Tensor] = {}
        self._unwritten: set[int] = set()
        self.missed: list[int] = []

    def bounds(self) -> list[int]:
        """No frame is longer."""
        return [
            _sizes(chunk).size
            + len(chunk) * DELTA_HEADER_BYTES
            + sum(stream_bound(math.prod(p.shape), self._targets[p.entry].dtype) for p in chunk)
            for chunk in self._chunks
        ]

    def decode(self, number: int, frame: torch.Tensor, whole: bool = False) -> None:
        """`whole` says that the frame has no deltas, whatever the manifest does."""
        chunk = self._chunks[number]
        table = _sizes(chunk)
        sizes = table.unpack(as_bytes(frame[: table.size])) if len(frame) >= table.size else ()
        if not sizes or table.size + sum(sizes) != len(frame):
            raise CorruptDataError("the streams of a chunk do not add up to its length")
        deltas = frozenset() if whole else self._manifest.deltas
        if any(piece.entry in deltas and piece.entry not in self._bases for piece in chunk):
            self.missed.append(number)
            return
        self._write_stand_ins(but=chunk[0].entry)
        streams, parts, bases = [], [], []
        for piece, stream in zip(chunk, frame[table.size :].split(sizes), strict=True):
            part = _part(self._flat(piece.entry), piece)
            codec = WITH_BASE if piece.entry in deltas else DEFAULT
            streams.append(
                CompressedTensor(stream.to(part.device), part.shape, part.dtype, codec.name)
            )
            parts.append(part)
            bases.append(self._base(piece, part) if codec.needs_base else None)
        try:
            decompress(streams, parts, base=bases)
        except WrongBaseError:
            self.missed.append(number)
        else:
            self._unwritten.update(self._stand_ins)

    def _base(self, piece: Piece, part: torch.Tensor) -> torch.Tensor:
        return part if piece.entry in self._in_place else self._olds.part(piece).to(part.device)

    def _flat(self, entry: int) -> torch.Tensor:
        target = self._targets[entry]
        if entry not in self._stand_ins:
            if _is_row_major(target):
                return target.detach().view(-1)
            # With deltas, some of its pieces may keep the values that they have.
            self._stand_ins[entry] = (
                _values(target)
                if self._manifest.deltas
                else empty(target.shape, target.dtype, target.device)
            )
        return self._stand_ins[entry].view(-1)

    def _write_stand_ins(self, but: int | None = None) -> None:
        for entry in self._stand_ins.keys() - {but}:
            values = self._stand_ins.pop(entry)
            if entry in self._unwritten:
                self._unwritten.remove(entry)
                copy_bits(self._targets[entry], values)

    def result(self) -> Any:
        self._write_stand_ins()
        for entry, target in zip(self._manifest.entries, self._targets, strict=True):
            source = self._targets[entry.source]
            if identity(source) != identity(target):
                copy_bits(target, _values(source))
        if self._out is not None:
            return self._out
        if self._manifest.kind == "dict":
            names = (entry.name for entry in self._manifest.entries)
            return dict(zip(names, self._targets, strict=True))
        return self._targets if self._manifest.kind == "list" else self._targets[0]


def _is_row_major(x: torch.Tensor) -> bool:
    if isinstance(x, Encoded) or not x.is_contiguous() or is_lazy(x):
        return False
    return plain(x) is x


def _matched(manifest: Manifest, out: Any) -> list[torch.Tensor]:
    kind, items = items_of(out, "out")
    if kind != manifest.kind:
        raise ValueError(f"a {manifest.kind} was sent, but out is a {kind}")
    if unmatched := items.keys() ^ {entry.name for entry in manifest.entries}:
        name = min(unmatched)
        fault = "was not sent" if name in items else "is not in out"
        raise ValueError(f"out must hold exactly what was sent, but {name!r} {fault}")
    for name, dtype, shape, _ in manifest.entries:
        x, place = items[name], "out" if kind == "tensor" else f"out[{name!r}]"
        if isinstance(x, CompressedTensor):
            raise TypeError(f"{place} must be a tensor, not a CompressedTensor")
        if (x.dtype, x.shape) != (dtype, shape):
            raise ValueError(
                f"{place} must be {dtype} of shape {shape}, not {x.dtype} of shape {tuple(x.shape)}"
            )
    return [items[entry.name] for entry in manifest.entries]
