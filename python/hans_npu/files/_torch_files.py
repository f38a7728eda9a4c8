"""A torch.save file, or a .distcp file of many, seen as tensors and the bytes between them."""

import io
import math
import struct
import zipfile
from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch

from hans_npu.files import _header, _json
from hans_npu.files._checkpoint import Checkpoint
from hans_npu.files._header import Entry, Header
from hans_npu.files._source import Source
from hans_npu.files._storages import Storage, storages

# The records of a zip archive, from PKWARE's APPNOTE.TXT, section 4.3, with the fields used here.
_LOCAL_MARK, _END_MARK, _LOCATOR_MARK = b"PK\x03\x04", b"PK\x05\x06", b"PK\x06\x07"
_LOCAL = struct.Struct("<26xHH")  # The lengths of the name and of the extra field.
_END = struct.Struct("<12xIIH")  # The directory's size and place, and the comment's length.
_LOCATOR = struct.Struct("<4s4xQ4x")  # The place of the 64-bit end record, which is just before.
_END_64_BYTES = 56

_SEARCH_BYTES = 16 << 10
# A smaller storage saves less than an entry of its own costs.
_LEAST_STORAGE_BYTES = 2 << 10
_MOST_BYTES_BETWEEN = 8 << 20
_BETWEEN = "(between)"


def could_be_torch_file(path: str, opening: bytes) -> bool:
    return opening.startswith(_LOCAL_MARK) or path.endswith(".distcp")


class TorchFile(Checkpoint):
    """Its header is made up, and is no part of the file. The entries cover all of that."""

    is_torch_file = True

    def has_storages(self) -> bool:
        return not all(entry.name.startswith(_BETWEEN) for entry in self.plain.entries)

    def _read_header(self) -> Header:
        entries: list[Entry] = []
        repeats: Counter[str] = Counter({_header.METADATA: 1})

        def add(label: str, dtype: str, shape: tuple[int, ...], start: int, end: int) -> None:
            # A label has no "#" left, so no other name can equal this one.
            label = label.replace("#", "_")
            name = f"{label}#{repeats[label]}" if repeats[label] or not label else label
            repeats[label] += 1
            entries.append(Entry(name, dtype, shape, start, end))

        def add_bytes_up_to(end: int) -> None:
            for start in range(entries[-1].end if entries else 0, end, _MOST_BYTES_BETWEEN):
                size = min(_MOST_BYTES_BETWEEN, end - start)
                add(_BETWEEN, "U8", (size,), start, start + size)

        found = (each for start, end in _archives(self) for each in _storages_in(self, start, end))
        for start, size, storage in sorted(found, key=lambda each: each[0]):
            if start >= (entries[-1].end if entries else 0):
                add_bytes_up_to(start)
                add(storage.label, *_described(storage, size), start, start + size)
        add_bytes_up_to(self.size)
        return Header(_header.pack(None, entries), None, entries)


def _archives(source: Source) -> Iterator[tuple[int, int]]:
    """The start and end of each zip archive, last first: only its end says where it starts."""
    limit = source.size
    while (at := _last_end_record(source, limit)) is not None:
        size, place, comment = _END.unpack(source.read(at, _END.size))
        start = at - size - place
        if (record := at - _LOCATOR.size - _END_64_BYTES) >= 0:
            mark, place = _LOCATOR.unpack(source.read(at - _LOCATOR.size, _LOCATOR.size))
            start = record - place if mark == _LOCATOR_MARK else start
        if start < 0 or source.read(start, len(_LOCAL_MARK)) != _LOCAL_MARK:
            return
        yield start, min(at + _END.size + comment, limit)
        limit = start


def _last_end_record(source: Source, limit: int) -> int | None:
    for last in range(limit - _END.size, -1, -_SEARCH_BYTES):
        first = max(0, last - _SEARCH_BYTES)
        if (at := source.read(first, last - first + len(_END_MARK)).rfind(_END_MARK)) >= 0:
            return first + at
    return None


def _storages_in(source: Source, start: int, end: int) -> Iterator[tuple[int, int, Storage]]:
    """The place and size of each one that is worth an entry."""
    try:
        with zipfile.ZipFile(_Part(source, start, end)) as archive:
            members = {m.filename: m for m in archive.infolist() if not m.compress_type}
    except (zipfile.BadZipFile, NotImplementedError, ValueError, struct.error):
        return

    def place_of(member: zipfile.ZipInfo) -> int | None:
        at = start + member.header_offset
        if not start <= at <= end - _LOCAL.size:
            return None
        at += _LOCAL.size + sum(_LOCAL.unpack(source.read(at, _LOCAL.size)))
        return at if at + member.file_size <= end else None

    folder = next(iter(members), "").partition("/")[0]
    pickle = members.get(f"{folder}/data.pkl")
    if pickle is None or pickle.file_size > _json.MAX_BYTES or (at := place_of(pickle)) is None:
        return
    for key, storage in storages(source.read(at, pickle.file_size)).items():
        member = members.get(f"{folder}/data/{key}")
        if member and member.file_size >= _LEAST_STORAGE_BYTES and (at := place_of(member)):
            yield at, member.file_size, storage


def _described(storage: Storage, size: int) -> tuple[str, tuple[int, ...]]:
    dtype = storage.dtype
    if dtype not in _header.DTYPES.values() or size % dtype.itemsize:
        dtype = torch.uint8
    count = size // dtype.itemsize
    fits = _header.is_shape(list(storage.shape)) and math.prod(storage.shape) == count
    return _header.describe(dtype, storage.shape if fits else (count,))


class _Part(io.RawIOBase):
    """Some bytes of a source, as a file."""

    def __init__(self, source: Source, start: int, end: int) -> None:
        self._source, self._start, self._size, self._at = source, start, end - start, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = min(max(0, (0, self._at, self._size)[whence] + offset), self._size)
        return self._at

    def read(self, count: Any = -1) -> bytes:
        at = self._at
        end = self.seek(count, io.SEEK_CUR) if count >= 0 else self.seek(0, io.SEEK_END)
        return self._source.read(self._start + at, end - at)
