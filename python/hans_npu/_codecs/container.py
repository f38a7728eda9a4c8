"""The head that gives a payload its shape, dtype and checksums. See docs/container-format.md."""

import functools
import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

import torch
from xxhash import xxh3_64_intdigest as checksum

from hans_npu import _codecs
from hans_npu._core import CorruptDataError

MAGIC = b"HNSC"
VERSION = 1
CHUNK_BYTES = 256 << 10
MAX_RANK = 255
# A position in either tuple is what the format stores: only append.
CODECS = tuple(_codecs.CODECS)
DTYPES = (
    *(torch.bool, torch.uint8, torch.int8, torch.uint16, torch.int16),
    *(torch.uint32, torch.int32, torch.uint64, torch.int64),
    *(torch.bfloat16, torch.float16, torch.float32, torch.float64),
    *(torch.complex32, torch.complex64, torch.complex128),
    *(torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.float8_e5m2, torch.float8_e5m2fnuz),
    *(torch.float8_e8m0fnu, torch.float4_e2m1fn_x2),
)

_START = struct.Struct("<4sBBBB")
_CHECKSUM = struct.Struct("<Q")
CHECKSUM_BYTES = _CHECKSUM.size
_MAX_NUMBER_BYTES = 9
_MAX_VALUES = 2**63 - 1


class Head(NamedTuple):
    codec: str
    dtype: torch.dtype
    shape: tuple[int, ...]
    payload_bytes: int
    seed: int
    checksums: tuple[int, ...]
    size: int

    def checks(self) -> list[tuple[int, int]]:
        """For each chunk, the seed to give `checksum` and what it must return."""
        return [(_seed_of(chunk, self.seed), value) for chunk, value in enumerate(self.checksums)]

    def verify(self, chunks: memoryview, start: int = 0) -> None:
        """Check whole chunks of the payload, of which the first begins at byte `start`."""
        first = start // CHUNK_BYTES
        for chunk, found in enumerate(_checksums(chunks, self.seed, first), first):
            if found != self.checksums[chunk]:
                end = min((chunk + 1) * CHUNK_BYTES, self.payload_bytes)
                raise CorruptDataError(
                    f"damaged data: bytes {chunk * CHUNK_BYTES} to {end} of the payload "
                    "do not match their checksum"
                )


def head_bound(rank: int, payload_bytes: int) -> int:
    """No head of such a tensor is longer."""
    numbers = (1 + rank) * _MAX_NUMBER_BYTES
    return _START.size + numbers + (1 + _chunk_count(payload_bytes)) * _CHECKSUM.size


def pack_head(codec: str, dtype: torch.dtype, shape: Sequence[int], payload: memoryview) -> bytes:
    opening, seed = _opening(codec, dtype, tuple(shape), len(payload))
    return opening + b"".join(map(_CHECKSUM.pack, _checksums(payload, seed, 0)))


@functools.lru_cache(maxsize=1024)
def _opening(
    codec: str, dtype: torch.dtype, shape: tuple[int, ...], payload_bytes: int
) -> tuple[bytes, int]:
    """A head up to the checksums of its chunks, and their seed."""
    if len(shape) > MAX_RANK:
        raise ValueError(f"at most {MAX_RANK} dimensions can be stored, not {len(shape)}")
    head = bytearray(
        _START.pack(MAGIC, VERSION, CODECS.index(codec), DTYPES.index(dtype), len(shape))
    )
    for number in (payload_bytes, *shape):
        while number >= 0x80:
            head.append(number & 0x7F | 0x80)
            number >>= 7
        head.append(number)
    seed = checksum(head)
    return bytes(head) + _CHECKSUM.pack(seed), seed


def parse_head(data: memoryview, container_bytes: int) -> Head:
    """`data` is a container of `container_bytes`, or at least its first `head_bound` bytes."""
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise CorruptDataError(f"not a compressed tensor: it does not start with {MAGIC.decode()}")
    _require_length(data, _START.size)
    _, version, codec, dtype, rank = _START.unpack_from(data)
    if version != VERSION:
        raise CorruptDataError(
            f"the compressed tensor has format version {version}, and this hans_npu reads "
            f"version {VERSION}: it is damaged, or needs a newer hans_npu"
        )
    (payload_bytes, *shape), at = _parse_numbers(data, _START.size, 1 + rank)
    _require_length(data, at + _CHECKSUM.size)
    (seed,) = _CHECKSUM.unpack_from(data, at)
    if seed != checksum(data[:at]):
        raise CorruptDataError("damaged head: the dtype and shape do not match their checksum")
    if codec >= len(CODECS) or dtype >= len(DTYPES):
        raise CorruptDataError(f"codec {codec} with dtype {dtype} needs a newer hans_npu")
    if math.prod(filter(None, shape)) * DTYPES[dtype].itemsize > _MAX_VALUES:
        raise CorruptDataError(f"no tensor can have the shape {tuple(shape)}")

    chunks = _chunk_count(payload_bytes)
    size = at + (1 + chunks) * _CHECKSUM.size
    if (expected := size + payload_bytes) != container_bytes:
        fault = "truncated" if container_bytes < expected else "followed by other data"
        raise CorruptDataError(
            f"the compressed tensor is {fault}: it takes {expected} bytes, "
            f"but {container_bytes} are given"
        )
    _require_length(data, size)
    checksums = struct.unpack_from(f"<{chunks}Q", data, at + _CHECKSUM.size)
    return Head(CODECS[codec], DTYPES[dtype], tuple(shape), payload_bytes, seed, checksums, size)


def _parse_numbers(data: memoryview, at: int, count: int) -> tuple[list[int], int]:
    numbers = []
    for _ in range(count):
        number = 0
        for shift in range(0, 7 * _MAX_NUMBER_BYTES, 7):
            _require_length(data, at + 1)
            byte, at = data[at], at + 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        else:
            raise CorruptDataError("damaged head: a size has more than 63 bits")
        numbers.append(number)
    return numbers, at


def _require_length(data: memoryview, needed: int) -> None:
    if len(data) < needed:
        raise CorruptDataError(
            f"the compressed tensor is truncated: its {len(data)} bytes end inside its head"
        )


def _chunk_count(payload_bytes: int) -> int:
    return -(-payload_bytes // CHUNK_BYTES)


def _checksums(chunks: memoryview, seed: int, first: int) -> list[int]:
    return [
        checksum(chunks[at : at + CHUNK_BYTES], _seed_of(chunk, seed))
        for chunk, at in enumerate(range(0, len(chunks), CHUNK_BYTES), first)
    ]


def _seed_of(chunk: int, seed: int) -> int:
    """Of the head and the position, so that a chunk fits nowhere else."""
    return (seed + chunk) % 2**64
