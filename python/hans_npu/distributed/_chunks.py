"""Tensors to frames and back. A frame is each piece's size, then each piece's dense stream."""

import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from hans_npu._core import CorruptDataError
from hans_npu._layers.weight import CompressedWeight
from hans_npu._runtime.backend import plain
from hans_npu._runtime.memory import copy_bits, empty, is_lazy, packed
from hans_npu._runtime.ties import identity
from hans_npu.compressed import CompressedTensor, compress, decompress
from hans_npu.distributed._frames import as_bytes, as_row
from hans_npu.distributed._manifest import Item, Manifest, Piece, items_of
from hans_npu.ops.dense import stream_bound


def _sizes(chunk: list[Piece]) -> struct.Struct:
    return struct.Struct(f"<{len(chunk)}Q")


def _part(flat: torch.Tensor, piece: Piece) -> torch.Tensor:
    return flat[piece.first : piece.stop].view(piece.shape)


def encode(
    manifest: Manifest, items: Sequence[Item], device: torch.device
) -> Iterator[torch.Tensor]:
    """Each chunk's frame on `device`. Tensors are coded where they are, and move compressed."""
    for chunk in manifest.chunks():
        parts = []
        for piece in chunk:
            if piece.first == 0:
                flat = _values(items[piece.entry]).view(-1)
            parts.append(_part(flat, piece))
        streams = [c.payload for c in compress(parts)]
        sizes = as_row(_sizes(chunk).pack(*map(len, streams)))
        yield torch.cat([row.to(device) for row in (sizes, *streams)])


def _values(x: Item) -> torch.Tensor:
    if isinstance(x, CompressedTensor):
        return decompress(x)
    return packed(x.decoded() if isinstance(x, CompressedWeight) else plain(x.detach()))


class Decoder:
    """Fills the caller's tensors, or new ones, a chunk at a time."""

    def __init__(self, manifest: Manifest, out: Any, device: torch.device) -> None:
        self._manifest, self._out = manifest, out
        self._targets: list[torch.Tensor] = []
        if out is not None:
            self._targets = _matched(manifest, out)
        else:
            for index, (_, dtype, shape, source) in enumerate(manifest.entries):
                tied = source != index
                self._targets.append(self._targets[source] if tied else empty(shape, dtype, device))
        self._chunks = manifest.chunks()
        self._stand_ins: dict[int, torch.Tensor] = {}

    def bounds(self) -> list[int]:
        """No frame is longer."""
        return [
            _sizes(chunk).size
            + sum(stream_bound(math.prod(p.shape), self._targets[p.entry].dtype) for p in chunk)
            for chunk in self._chunks
        ]

    def decode(self, number: int, frame: torch.Tensor) -> None:
        chunk = self._chunks[number]
        table = _sizes(chunk)
        sizes = table.unpack(as_bytes(frame[: table.size])) if len(frame) >= table.size else ()
        if not sizes or table.size + sum(sizes) != len(frame):
            raise CorruptDataError("the streams of a chunk do not add up to its length")
        parts = [_part(self._flat(piece.entry), piece) for piece in chunk]
        streams = [
            CompressedTensor(stream.to(part.device), part.shape, part.dtype)
            for stream, part in zip(frame[table.size :].split(sizes), parts, strict=True)
        ]
        decompress(streams, parts)
        for piece in chunk:
            target = self._targets[piece.entry]
            if piece.entry in self._stand_ins and piece.stop == target.numel():
                _write(target, self._stand_ins.pop(piece.entry))

    def _flat(self, entry: int) -> torch.Tensor:
        target = self._targets[entry]
        if entry not in self._stand_ins:
            if _is_row_major(target):
                return target.detach().view(-1)
            self._stand_ins[entry] = empty(target.shape, target.dtype, target.device)
        return self._stand_ins[entry].view(-1)

    def result(self) -> Any:
        for entry, target in zip(self._manifest.entries, self._targets, strict=True):
            source = self._targets[entry.source]
            if identity(source) != identity(target):
                _write(target, _values(source))
        if self._out is not None:
            return self._out
        if self._manifest.kind == "dict":
            names = (entry.name for entry in self._manifest.entries)
            return dict(zip(names, self._targets, strict=True))
        return self._targets if self._manifest.kind == "list" else self._targets[0]


def _is_row_major(x: torch.Tensor) -> bool:
    if isinstance(x, CompressedWeight) or not x.is_contiguous() or is_lazy(x):
        return False
    return plain(x) is x


def _write(target: torch.Tensor, values: torch.Tensor) -> None:
    if isinstance(target, CompressedWeight):
        target.detach().copy_(values)
    else:
        copy_bits(target, values)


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
