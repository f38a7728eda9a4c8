"""How a compressed file's header describes the plain file inside it. See docs/file-format.md."""

import base64
import itertools
import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
import torch
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest, xxh3_128

from hans_npu._codecs import codec_named, container
from hans_npu._core import CorruptDataError
from hans_npu.compressed import CompressedTensor, serialised
from hans_npu.files import _catalogue, _header, _json
from hans_npu.files._header import Entry, Header
from hans_npu.files._source import Source

# A file has the first version that can describe it, so that older readers open all they can.
_FIRST, _SECOND = VERSIONS = ("1", "2")
KEY_PREFIX = "hans_npu."
_CHECKSUM, _VERSION, _HEADER, _HEADS, _DIGEST, _CATALOGUE = (
    KEY_PREFIX + key for key in ("checksum", "version", "header", "heads", "digest", "catalogue")
)
_SEALED, _ARCHIVE, _BASE = (KEY_PREFIX + key for key in ("sealed", "archive", "base"))
# The header's checksum comes first, so that it can cover all that follows it.
_OPENING = f'{{"{_header.METADATA}":{{"{_CHECKSUM}":"'.encode()
_CHECKSUM_AT = _header.LENGTH_BYTES + len(_OPENING)
_CHECKSUM_DIGITS = 16
# What follows the checksum in an archived torch file, which keeps the plain one's name.
_ARCHIVE_MARK = f'","{_VERSION}":"{_SECOND}","{_ARCHIVE}"'.encode()
OPENING_BYTES = _CHECKSUM_AT + _CHECKSUM_DIGITS + len(_ARCHIVE_MARK)
# Beyond any codec: a constant dense block of 16,384 words still takes 8 bytes of index.
MAX_RATIO = 16384
# What a tensor adds to a compressed file at the least, besides its name.
_LEAST_TENSOR_BYTES = 64


class Contents(NamedTuple):
    plain: Header
    stored: dict[str, Entry]  # Each tensor's container.
    heads: dict[str, int]  # The checksum of each container's head.
    digest: str | None  # Of the whole plain file, if there ever was one.
    base: str | None = None  # The name of the model that its deltas need.
    is_archive: bool = False  # If so, `plain` is made up, and the tensors are the whole original.


class Serialised(NamedTuple):
    """A container in its two parts."""

    codec: str
    head: bytes
    payload: memoryview

    @classmethod
    def of(cls, c: "CompressedTensor | Serialised") -> "Serialised":
        return c if isinstance(c, Serialised) else cls(c.codec, *serialised(c))


def is_compressed(header: Header) -> bool:
    # By any key, so that one damaged key cannot pass the containers off as weights.
    return any(key.startswith(KEY_PREFIX) for key in header.metadata or ())


def is_archive(opening: bytes) -> bool:
    return opening[_CHECKSUM_AT + _CHECKSUM_DIGITS : OPENING_BYTES] == _ARCHIVE_MARK


class Writer:
    """Takes tensors in the order of `plain.entries`. `digest` is read after the last of them."""

    def __init__(
        self,
        file: BinaryIO,
        plain: Header,
        digest: xxh3_128 | None = None,
        *,
        base: str | None = None,
        is_archive: bool = False,
    ) -> None:
        self._base, self._is_archive = base, is_archive
        self._file, self._plain, self._digest = file, plain, digest
        least = sum(len(entry.name) + _LEAST_TENSOR_BYTES for entry in plain.entries)
        self._original = _json.deflated(plain.raw, least)
        self.codecs: Counter[str] = Counter()  # How many tensors each has coded.
        self._sizes: list[int] = []
        self._heads: list[int] = []
        # The sizes are known only at the end, so leave room for the most digits they could have.
        bounds = [_size_bound(entry) for entry in plain.entries]
        self._room = len(self._header(bounds, [0] * len(bounds)))
        file.seek(self._room)

    def add(self, tensors: Iterable[CompressedTensor | Serialised]) -> None:
        for codec, head, payload in map(Serialised.of, tensors):
            self.codecs[codec] += 1
            self._file.write(head)
            self._file.write(payload)
            self._sizes.append(len(head) + len(payload))
            self._heads.append(xxh3_64_intdigest(head))
            del payload  # Or it would stay in memory while the next is made.

    def finish(self) -> None:
        if not any(codec_named(name).needs_base for name in self.codecs):
            self._base = None
        raw = self._header(self._sizes, self._heads, self._room)
        assert len(raw) == self._room
        self._file.seek(0)
        self._file.write(raw[:_CHECKSUM_AT] + _checksum(raw))
        self._file.write(raw[_CHECKSUM_AT + _CHECKSUM_DIGITS :])

    def _header(self, sizes: list[int], heads: list[int], size: int = 0) -> bytes:
        newer = {_ARCHIVE: "1"} if self._is_archive else {}
        if self._base is not None:
            newer[_BASE] = self._base
        metadata = {_CHECKSUM: "0" * _CHECKSUM_DIGITS, _VERSION: _SECOND if newer else _FIRST}
        metadata |= newer | {_HEADER: self._original}
        metadata |= self._plain.metadata or {}
        metadata[_HEADS] = _text(struct.pack(f"<{len(heads)}Q", *heads))
        if self._digest is not None:
            metadata[_DIGEST] = self._digest.hexdigest()
        entries = (
            (entry.name, "U8", _unusable(entry.shape, stored), end - stored, end)
            for entry, stored, end in zip(
                self._plain.entries, sizes, itertools.accumulate(sizes), strict=True
            )
        )
        return _header.pack(metadata, entries, size)


def for_another_writer(
    tensors: Iterable[tuple[str, CompressedTensor]],
) -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    """Entries and metadata from which safetensors makes compressed files, however it shards."""
    entries = {}
    for name, c in tensors:
        require_whole(name, c)
        head, payload = serialised(c)
        front = np.frombuffer(_catalogue.seal(name, head) + head, np.uint8)
        row = np.concatenate([front, payload])
        _, shape = _header.describe(c.dtype, c.shape)
        entries[name] = torch.from_numpy(row).view(_unusable(shape, len(row)))
    return entries, {_VERSION: _SECOND, _SEALED: "1"}


def require_whole(name: str, c: CompressedTensor) -> None:
    if codec_named(c.codec).needs_base:
        raise ValueError(f"{name!r} is a delta, so its file must name a base: pass base=")


def read(header: Header, source: Source) -> Contents:
    metadata = header.metadata or {}
    if (version := metadata.get(_VERSION, _FIRST)) not in VERSIONS:
        raise CorruptDataError(
            f"has format version {version!r}, and this hans_npu reads up to version "
            f"{VERSIONS[-1]}: it is damaged, or needs a newer hans_npu"
        )
    if _CHECKSUM not in metadata and (_CATALOGUE in metadata or _SEALED in metadata):
        contents = _from_catalogue(header, metadata, source)
    else:
        contents = _from_original(header, metadata, source)
    # A delta may be of any size, and is bounded by its base.
    for entry in contents.plain.entries if contents.base is None else ():
        size = entry.end - entry.start
        if size > MAX_RATIO and size > MAX_RATIO * (stored := contents.stored[entry.name].nbytes):
            raise CorruptDataError(
                f"tensor {entry.name!r} declares {size} bytes, which cannot be held in {stored}"
            )
    return contents


def _from_catalogue(header: Header, metadata: dict[str, str], source: Source) -> Contents:
    if _CATALOGUE in metadata:
        catalogue, _ = _inflated(metadata, _CATALOGUE, source)
        lines = _catalogue.listed_lines(header.entries, catalogue)
    else:
        lines = _catalogue.sealed_lines(
            header.entries, lambda at, count: source.read(len(header.raw) + at, count)
        )
    own = {key: value for key, value in metadata.items() if not key.startswith(KEY_PREFIX)}
    stored = {line.stored.name: line.stored for line in lines}
    heads = {line.stored.name: line.head for line in lines}
    return Contents(_catalogue.plain_header(lines, own), stored, heads, None)


def _from_original(header: Header, metadata: dict[str, str], source: Source) -> Contents:
    if not header.raw.startswith(_OPENING + _checksum(header.raw), _header.LENGTH_BYTES):
        raise CorruptDataError("its header does not match its checksum: it is damaged or rewritten")
    try:
        heads = struct.unpack(f"<{len(header.entries)}Q", base64.b64decode(metadata[_HEADS]))
    except (KeyError, ValueError, struct.error) as error:
        raise _malformed(_HEADS, error) from None
    raw, padding = _inflated(metadata, _HEADER, source)
    plain = _header.parse(raw)
    names = [entry.name for entry in header.entries]
    if names != [entry.name for entry in plain.entries]:
        raise CorruptDataError("its tensors are not those of its original header")
    return Contents(
        plain._replace(raw=raw.ljust(len(raw) + padding)),
        dict(zip(names, header.entries, strict=True)),
        dict(zip(names, heads, strict=True)),
        metadata.get(_DIGEST),
        metadata.get(_BASE),
        _ARCHIVE in metadata,
    )


def _inflated(metadata: dict[str, str], key: str, source: Source) -> tuple[bytes, int]:
    try:
        return _json.inflated(metadata[key], source.size)
    except (KeyError, ValueError) as error:
        raise _malformed(key, error) from None


def _malformed(key: str, error: Exception) -> CorruptDataError:
    return CorruptDataError(f"its metadata {key} is malformed: {error}")


def parse_head(contents: Contents, entry: Entry, data: memoryview) -> container.Head:
    """The head of a tensor's container, which must be the one that the header vouches for."""
    head = container.parse_head(data, contents.stored[entry.name].nbytes)
    if xxh3_64_intdigest(data[: head.size]) != contents.heads[entry.name]:
        raise CorruptDataError("damaged head: it does not match the checksum in the file's header")
    if (head.dtype, head.shape) != entry.as_coded():
        raise CorruptDataError("its dtype or shape is not that of the original header")
    if contents.base is None and codec_named(head.codec).needs_base:
        raise CorruptDataError("it is a delta, but its file names no base")
    return head


def _unusable(shape: Sequence[int], size: int) -> tuple[int, ...]:
    """A shape of another rank than the tensor's, which no loader can match or broadcast to it."""
    rank = len(shape)
    return (size,) + (1,) * (rank if 0 < rank < _header.MAX_RANK else 1)


def _size_bound(entry: Entry) -> int:
    # Generous for any codec: only the number of its digits matters.
    return entry.nbytes * 5 // 4 + (64 << 10)


def _checksum(raw: bytes) -> bytes:
    return xxh3_64_hexdigest(raw[_CHECKSUM_AT + _CHECKSUM_DIGITS :]).encode()


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
