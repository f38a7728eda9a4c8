"""What a transfer holds, which both ends cut into the same chunks."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from hans_npu._codecs.container import DTYPES
from hans_npu._core import CorruptDataError
from hans_npu._layers.weight import CompressedWeight
from hans_npu._runtime.memory import require_storage
from hans_npu._runtime.ties import identity
from hans_npu.compressed import CompressedTensor
from hans_npu.ops._dense_layout import layout_of

# The second adds which entries are deltas. A transfer that has none keeps to the first.
VERSION, VERSION_WITH_DELTAS = 1, 2
MAX_BYTES = 100_000_000
LEAST_CHUNK_BYTES = 1 << 10
KINDS = ("tensor", "list", "dict")

Item = torch.Tensor | CompressedTensor
Data = Item | Sequence[Item] | Mapping[str, Item]


class Entry(NamedTuple):
    name: str
    dtype: torch.dtype
    shape: tuple[int, ...]
    source: int  # The entry whose values it has: its own position, unless it is tied.


class Piece(NamedTuple):
    """Consecutive values of an entry."""

    entry: int
    first: int
    shape: tuple[int, ...]

    @property
    def stop(self) -> int:
        return self.first + math.prod(self.shape)


class Manifest(NamedTuple):
    kind: str
    entries: list[Entry]
    chunk_bytes: int
    deltas: frozenset[int] = frozenset()

    def pack(self) -> bytes:
        entries = [(e.name, DTYPES.index(e.dtype), e.shape, e.source) for e in self.entries]
        fields = [VERSION, self.kind, self.chunk_bytes, entries]
        if self.deltas:
            fields = [VERSION_WITH_DELTAS, *fields[1:], sorted(self.deltas)]
        data = json.dumps(fields, separators=(",", ":")).encode()
        if len(data) > MAX_BYTES:
            raise ValueError(f"the names and shapes take {len(data)} bytes, over {MAX_BYTES}")
        return data

    def chunks(self) -> list[list[Piece]]:
        chunks: list[list[Piece]] = []
        room = 0
        for piece in self._pieces():
            size = math.prod(piece.shape) * self.entries[piece.entry].dtype.itemsize
            if size > room:
                chunks.append([])
                room = self.chunk_bytes
            chunks[-1].append(piece)
            room -= size
        return chunks

    def _pieces(self) -> Iterator[Piece]:
        for index, (_, dtype, shape, source) in enumerate(self.entries):
            numel, most = math.prod(shape), self.chunk_bytes // dtype.itemsize
            if source != index or not numel:
                continue
            # Whole rows where they fit, so that the codec sees the channels.
            row = shape[-1:] if shape and shape[-1] <= most else ()
            width = math.prod(row)
            step = most - most % width
            for first in range(0, numel, step):
                yield Piece(index, first, (min(step, numel - first) // width, *row))


def items_of(data: Any, argument: str) -> tuple[str, dict[str, Any]]:
    """The kind of `data`, and its tensors by name."""
    if isinstance(data, Mapping):
        kind, items = "dict", dict(data)
    elif isinstance(data, list | tuple):
        kind, items = "list", {str(index): x for index, x in enumerate(data)}
    else:
        kind, items = "tensor", {"": data}
    for name, x in items.items():
        if not isinstance(name, str):
            raise TypeError(f"the keys of {argument} must be str, not {type(name).__name__}")
        _require_item(x, argument if kind == "tensor" else f"{argument}[{name!r}]")
    return kind, items


def _require_item(x: Any, place: str) -> None:
    if isinstance(x, CompressedTensor | CompressedWeight):
        return
    if type(x) not in (torch.Tensor, torch.nn.Parameter):
        raise TypeError(f"{place} must be a whole, ordinary tensor, not {type(x).__name__}")
    if x.layout != torch.strided or x.is_nested or x.device.type not in ("cpu", "npu"):
        raise ValueError(f"{place} must be a dense tensor on the CPU or an NPU")
    layout_of(x.dtype)
    require_storage(place, x)


def describe(kind: str, items: dict[str, Item], chunk_bytes: int) -> Manifest:
    if not isinstance(chunk_bytes, int) or chunk_bytes < LEAST_CHUNK_BYTES:
        raise ValueError(f"chunk_bytes must be at least {LEAST_CHUNK_BYTES}, not {chunk_bytes!r}")
    sources: dict[object, int] = {}
    entries = [
        Entry(name, x.dtype, tuple(x.shape), sources.setdefault(identity(x), index))
        for index, (name, x) in enumerate(items.items())
    ]
    return Manifest(kind, entries, chunk_bytes)


def bases_in(base: Any, manifest: Manifest) -> dict[int, Item]:
    """The base of each entry for which `base` has a tensor of that name, dtype and shape."""
    if base is None:
        return {}
    kind, items = items_of(base, "base")
    if kind != manifest.kind:
        raise ValueError(f"a {manifest.kind} is sent, but base is a {kind}")
    return {
        index: items[name]
        for index, (name, dtype, shape, _) in enumerate(manifest.entries)
        if name in items and (items[name].dtype, items[name].shape) == (dtype, shape)
    }


def parse(data: memoryview) -> Manifest:
    try:
        version, *fields = json.loads(bytes(data))
        if version not in (VERSION, VERSION_WITH_DELTAS):
            raise ValueError(
                f"its version is {version!r}, and this hans_npu reads up to {VERSION_WITH_DELTAS}"
            )
        deltas = frozenset(fields.pop() if version == VERSION_WITH_DELTAS else ())
        kind, chunk_bytes, lines = fields
        entries = [Entry(n, DTYPES[dtype], tuple(shape), s) for n, dtype, shape, s in lines]
        _require_sound(kind, entries, chunk_bytes)
        if not deltas.issubset(range(len(entries))):
            raise ValueError("it has deltas of tensors that it does not list")
    except (ValueError, TypeError, IndexError) as error:
        raise CorruptDataError(f"the list of tensors cannot be read: {error}") from None
    return Manifest(kind, entries, chunk_bytes, deltas)


def _require_sound(kind: str, entries: list[Entry], chunk_bytes: int) -> None:
    if kind not in KINDS or (kind == "tensor" and len(entries) != 1):
        raise ValueError(f"{len(entries)} tensors are no {kind!r}")
    if not isinstance(chunk_bytes, int) or chunk_bytes < LEAST_CHUNK_BYTES:
        raise ValueError(f"its chunks have {chunk_bytes!r} bytes")
    if len({entry.name for entry in entries}) < len(entries):
        raise ValueError("a name is repeated")
    for index, entry in enumerate(entries):
        if not all(isinstance(size, int) and size >= 0 for size in entry.shape):
            raise ValueError(f"{entry.name!r} has the shape {entry.shape}")
        if not 0 <= entry.source <= index or entries[entry.source][1:] != entry[1:]:
            raise ValueError(f"{entry.name!r} is tied to a tensor that is not like it")
