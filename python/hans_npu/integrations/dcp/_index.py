"""The file that says what a checkpoint holds, and where. It is written last, in one step."""

import collections
import json
import math
import re
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from xxhash import xxh3_128_hexdigest

from hans_npu._codecs.container import DTYPES, MAX_RANK
from hans_npu._core import CorruptDataError
from hans_npu.files import _json
from hans_npu.files._format import MAX_RATIO
from hans_npu.files._source import StrPath, UnsupportedFileError, located

NAME = "hans_npu.index"
VERSION = 1
DATA_NAME = re.compile(r"rank\d+-[0-9a-f]{16}\.hans")
_DTYPES = {str(dtype): dtype for dtype in DTYPES}
_PRIME = 2**127 - 1
_MOST_DEPTH = 64
_MOST_UNSAVED_ITEMS = 1 << 20


class Piece(NamedTuple):
    """A box of a tensor as one container, or an object's bytes as they are, in a rank's file."""

    file: str
    start: int
    size: int
    checksum: int  # Of the object, or of the container's head, which has those of the payload.
    offsets: Sequence[int]
    shape: Sequence[int]


class Entry(NamedTuple):
    """A tensor or, if `is_object`, the bytes that the planner made of something else."""

    dtype: torch.dtype
    shape: Sequence[int]
    is_object: bool
    pieces: list[Piece]


class Index(NamedTuple):
    entries: dict[str, Entry]
    paths: dict[str, Sequence[str | int]] | None  # Of the entries, in the nested state dict.

    def file_sizes(self) -> dict[str, int]:
        """Each file is its pieces, end to end."""
        sizes: dict[str, int] = {}
        pieces = (piece for entry in self.entries.values() for piece in entry.pieces)
        for piece in sorted(pieces, key=lambda piece: (piece.start, piece.size)):
            if piece.start != sizes.get(piece.file, 0):
                raise CorruptDataError(f"its pieces of {piece.file} overlap or leave a gap")
            sizes[piece.file] = piece.start + piece.size
        return sizes


def is_complete(folder: StrPath) -> bool:
    """Return whether a save into this folder has ever finished. It verifies nothing."""
    return Path(folder, NAME).is_file()


def pack(index: Index) -> bytes:
    entries = {name: (str(entry.dtype), *entry[1:]) for name, entry in index.entries.items()}
    fields = {"version": VERSION, "entries": entries, "paths": index.paths}
    body = json.dumps(fields, separators=(",", ":")).encode()
    return xxh3_128_hexdigest(body).encode() + b"\n" + body


def read(folder: Path) -> tuple[Index, bytes]:
    """The index and its checksum."""
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder}: there is no such folder")
    if not is_complete(folder):
        if (folder / ".metadata").exists():
            raise UnsupportedFileError(
                f"{folder}: torch's own writer made it: use FileSystemReader"
            )
        raise CorruptDataError(
            f"{folder}: the checkpoint is incomplete: its save never finished, and left no {NAME}"
        )
    with open(folder / NAME, "rb") as file, located(file.name):
        checksum, _, body = file.read().partition(b"\n")
        if checksum != xxh3_128_hexdigest(body).encode():
            raise CorruptDataError("does not match its checksum")
        return parse(body), checksum


def parse(body: bytes) -> Index:
    fields = _json.parse_object(body.decode(errors="replace"))
    if (version := fields.get("version")) != VERSION:
        raise CorruptDataError(
            f"has version {version!r}, and this hans_npu reads version {VERSION}: "
            "it needs a newer hans_npu"
        )
    try:
        entries = {name: _entry(name, *each) for name, each in fields["entries"].items()}
        index = Index(entries, None if fields["paths"] is None else _paths(fields["paths"]))
    except (KeyError, TypeError, AttributeError) as error:
        raise CorruptDataError(f"is malformed: {error!r}") from None
    index.file_sizes()
    return index


def _entry(name: str, dtype: str, shape: Any, is_object: Any, pieces: Any) -> Entry:
    entry = Entry(_DTYPES[dtype], shape, is_object, [Piece(*piece) for piece in pieces])
    with located(repr(name)):
        _require_sizes(shape)
        if is_object and (len(shape) != 1 or [piece.size for piece in entry.pieces] != shape):
            raise CorruptDataError("is an object, but not one row of bytes")
        for piece in entry.pieces:
            _require_within(piece, entry)
        if not _is_tiled(shape, entry.pieces):
            raise CorruptDataError("its pieces overlap, or leave a part of it out")
    return entry


def _require_sizes(sizes: Any) -> None:
    is_short_list = isinstance(sizes, list) and len(sizes) <= MAX_RANK
    if not is_short_list or not all(type(size) is int and 0 <= size < 2**63 for size in sizes):
        raise CorruptDataError("has a shape, an offset or a size that no tensor can have")


def _require_within(piece: Piece, entry: Entry) -> None:
    for sizes in (piece.offsets, piece.shape, [piece.start, piece.size]):
        _require_sizes(sizes)
    if not DATA_NAME.fullmatch(piece.file):
        raise CorruptDataError(f"names {piece.file!r}, which is not a rank's file")
    bounds = zip(piece.offsets, piece.shape, entry.shape, strict=False)
    if not len(piece.offsets) == len(piece.shape) == len(entry.shape) or not all(
        offset + size <= whole for offset, size, whole in bounds
    ):
        raise CorruptDataError("has a piece outside its shape")
    if not entry.is_object and 0 in piece.shape:
        raise CorruptDataError("has an empty piece")
    if math.prod(piece.shape) * entry.dtype.itemsize > MAX_RATIO * piece.size:
        raise CorruptDataError(f"has a piece that cannot be held in its {piece.size} bytes")


def _is_tiled(shape: Sequence[int], pieces: Iterable[Piece]) -> bool:
    """Whether each value is in exactly one piece, without comparing every pair of them.

    Stretch each axis at random. The pieces' volumes then add up to the whole only if they tile it.
    """
    stretched: dict[tuple[int, int], int] = collections.defaultdict(lambda: secrets.randbits(126))

    def volume(offsets: Sequence[int], sizes: Sequence[int]) -> int:
        product = 1
        for axis, (offset, size) in enumerate(zip(offsets, sizes, strict=True)):
            product = product * (stretched[axis, offset + size] - stretched[axis, offset]) % _PRIME
        return product

    total = sum(volume(piece.offsets, piece.shape) for piece in pieces)
    return total % _PRIME == volume([0] * len(shape), shape)


def _paths(paths: Any) -> dict[str, Sequence[str | int]]:
    """A planner that rebuilds the state dict makes each list as long as its last index."""
    lengths: dict[tuple[str | int, ...], int] = {}
    for name, path in paths.items():
        is_short_list = isinstance(path, list) and 0 < len(path) <= _MOST_DEPTH
        if not is_short_list or not all(type(key) in (str, int) for key in path):
            raise CorruptDataError(f"{name!r} has no place in a state dict")
        for depth, key in enumerate(path):
            if isinstance(key, int):
                parent = tuple(path[:depth])
                lengths[parent] = max(lengths.get(parent, 0), abs(key))
    if sum(lengths.values()) > len(paths) + _MOST_UNSAVED_ITEMS:
        raise CorruptDataError("its state dict has lists that are far longer than their entries")
    return {name: tuple(path) for name, path in paths.items()}
