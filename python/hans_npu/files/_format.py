"""How a compressed file's header describes the plain file inside it. See docs/checkpoints.md."""

import base64
import struct
import zlib
from collections.abc import Iterable, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
import torch
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest, xxh3_128

from hans_npu._codecs import container
from hans_npu._core import CorruptDataError
from hans_npu.compressed import CompressedTensor, serialised
from hans_npu.files import _catalogue, _header
from hans_npu.files._header import Entry, Header
from hans_npu.files._json import MAX_BYTES as MAX_JSON_BYTES

VERSION = "1"
KEY_PREFIX = "hans_npu."
_CHECKSUM, _VERSION, _HEADER, _HEADS, _DIGEST, _CATALOGUE = (
    KEY_PREFIX + key for key in ("checksum", "version", "header", "heads", "digest", "catalogue")
)
# The header's checksum comes first, so that it can cover all that follows it.
_OPENING = f'{{"{_header.METADATA}":{{"{_CHECKSUM}":"'.encode()
_CHECKSUM_AT = _header.LENGTH_BYTES + len(_OPENING)
_CHECKSUM_DIGITS = 16
# Beyond any codec: a constant dense block of 16,384 words still takes 8 bytes of index.
MAX_RATIO = 16384


class Contents(NamedTuple):
    plain: Header
    stored: dict[str, Entry]  # Each tensor's container.
    heads: dict[str, int]  # The checksum of each container's head.
    digest: str | None  # Of the whole plain file, if there ever was one.


def is_compressed(header: Header) -> bool:
    # By any key, so that one damaged key cannot pass the containers off as weights.
    return any(key.startswith(KEY_PREFIX) for key in header.metadata or ())


class Writer:
    """Takes tensors in the order of `plain.entries`. `digest` is read after the last of them."""

    def __init__(self, file: BinaryIO, plain: Header, digest: xxh3_128 | None = None) -> None:
        self._file, self._plain, self._digest = file, plain, digest
        self._original = _text(zlib.compress(plain.raw))
        self._sizes: list[int] = []
        self._heads: list[int] = []
        # The sizes are known only at the end, so leave room for the most digits they could have.
        bounds = [_size_bound(entry) for entry in plain.entries]
        self._room = len(self._header(bounds, [0] * len(bounds)))
        file.seek(self._room)

    def add(self, tensors: Iterable[CompressedTensor]) -> None:
        for head, payload in map(serialised, tensors):
            self._file.write(head)
            self._file.write(payload)
            self._sizes.append(len(head) + len(payload))
            self._heads.append(xxh3_64_intdigest(head))
            del payload  # Or it would stay in memory while the next is made.

    def finish(self) -> None:
        raw = self._header(self._sizes, self._heads, self._room)
        assert len(raw) == self._room
        self._file.seek(0)
        self._file.write(raw[:_CHECKSUM_AT] + _checksum(raw))
        self._file.write(raw[_CHECKSUM_AT + _CHECKSUM_DIGITS :])

    def _header(self, sizes: list[int], heads: list[int], size: int = 0) -> bytes:
        metadata = {_CHECKSUM: "0" * _CHECKSUM_DIGITS, _VERSION: VERSION, _HEADER: self._original}
        metadata |= self._plain.metadata or {}
        metadata[_HEADS] = _text(struct.pack(f"<{len(heads)}Q", *heads))
        if self._digest is not None:
            metadata[_DIGEST] = self._digest.hexdigest()
        entries, start = [], 0
        for entry, stored in zip(self._plain.entries, sizes, strict=True):
            entries.append(
                Entry(entry.name, "U8", _unusable(entry.shape, stored), start, start + stored)
            )
            start += stored
        return _header.pack(metadata, entries, size)


def for_another_writer(
    tensors: Iterable[tuple[str, CompressedTensor]],
) -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    """Entries and metadata from which safetensors makes compressed files, however it shards."""
    containers, lines = {}, {}
    for name, c in tensors:
        head, payload = serialised(c)
        row = np.concatenate([np.frombuffer(head, np.uint8), payload])
        dtype, shape = _header.describe(c.dtype, c.shape)
        containers[name] = torch.from_numpy(row).view(_unusable(shape, len(row)))
        lines[name] = dtype, shape, xxh3_64_intdigest(head)
    return containers, {_VERSION: VERSION, _CATALOGUE: _text(zlib.compress(_catalogue.pack(lines)))}


def read(header: Header) -> Contents:
    metadata = header.metadata or {}
    if (version := metadata.get(_VERSION, VERSION)) != VERSION:
        raise CorruptDataError(
            f"has format version {version!r}, and this hans_npu reads version {VERSION}: "
            "it is damaged, or needs a newer hans_npu"
        )
    if _CATALOGUE in metadata and _CHECKSUM not in metadata:
        own = {key: value for key, value in metadata.items() if not key.startswith(KEY_PREFIX)}
        plain, heads = _catalogue.unpack(
            _inflated(metadata, _CATALOGUE, "catalogue"), header.entries, own
        )
    else:
        plain, heads = _original(header, metadata)
    stored = {entry.name: entry for entry in header.entries}
    for entry in plain.entries:
        if entry.nbytes > MAX_RATIO * stored[entry.name].nbytes:
            raise CorruptDataError(
                f"tensor {entry.name!r} declares {entry.nbytes} bytes, "
                f"which cannot be held in {stored[entry.name].nbytes}"
            )
    return Contents(plain, stored, heads, metadata.get(_DIGEST))


def _original(header: Header, metadata: dict[str, str]) -> tuple[Header, dict[str, int]]:
    if not header.raw.startswith(_OPENING + _checksum(header.raw), _header.LENGTH_BYTES):
        raise CorruptDataError("its header does not match its checksum: it is damaged or rewritten")
    raw = _inflated(metadata, _HEADER, "original header")
    try:
        heads = struct.unpack(f"<{len(header.entries)}Q", base64.b64decode(metadata[_HEADS]))
    except (KeyError, ValueError, struct.error) as error:
        raise _malformed(error) from None
    plain = _header.parse(raw)
    names = [entry.name for entry in header.entries]
    if names != [entry.name for entry in plain.entries]:
        raise CorruptDataError("its tensors are not those of its original header")
    return plain, dict(zip(names, heads, strict=True))


def _inflated(metadata: dict[str, str], key: str, what: str) -> bytes:
    inflater, limit = zlib.decompressobj(), _header.LENGTH_BYTES + MAX_JSON_BYTES
    try:
        raw = inflater.decompress(base64.b64decode(metadata[key]), limit)
    except (KeyError, ValueError, zlib.error) as error:
        raise _malformed(error) from None
    if not inflater.eof:
        raise CorruptDataError(f"its {what} is cut short, or exceeds {limit} bytes")
    return raw


def _malformed(error: Exception) -> CorruptDataError:
    return CorruptDataError(f"its {KEY_PREFIX}* metadata is malformed: {error}")


def parse_head(contents: Contents, entry: Entry, data: memoryview) -> container.Head:
    """The head of a tensor's container, which must be the one that the header vouches for."""
    head = container.parse_head(data, contents.stored[entry.name].nbytes)
    if xxh3_64_intdigest(data[: head.size]) != contents.heads[entry.name]:
        raise CorruptDataError("damaged head: it does not match the checksum in the file's header")
    if (head.dtype, head.shape) != entry.as_coded():
        raise CorruptDataError("its dtype or shape is not that of the original header")
    return head


def _unusable(shape: Sequence[int], size: int) -> tuple[int, ...]:
    """A shape of another rank than the tensor's, which no loader can match or broadcast to it."""
    rank = len(shape)
    return (size, *[1] * (max(rank, 1) if rank < _header.MAX_RANK else 1))


def _size_bound(entry: Entry) -> int:
    # Generous for either codec: only the number of its digits matters.
    return entry.nbytes * 5 // 4 + (64 << 10)


def _checksum(raw: bytes) -> bytes:
    return xxh3_64_hexdigest(raw[_CHECKSUM_AT + _CHECKSUM_DIGITS :]).encode()


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
