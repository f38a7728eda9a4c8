"""The dense stream, in the order of docs/dense-format.md. Words are flat unsigned arrays."""

import dataclasses
import struct

import numpy as np

BYTES, MINIFLOAT, HALF, WIDE_FLOAT = range(4)
WORD_BYTES = {BYTES: (1, 2, 4, 8), MINIFLOAT: (1,), HALF: (2,), WIDE_FLOAT: (2, 4, 8)}
OFFSET_SHIFT = {HALF: 7, WIDE_FLOAT: 4}
PLAIN, CONSTANT, TIERED, TIERED_CONSTANT_REST = range(4)
HEADER = struct.Struct("<4sBBBBQ")
MAGIC, VERSION, ALPHABET_VERSION = b"HNSD", 1, 2
IN_ORDER = np.arange(256, dtype=np.uint8)
BLOCK_WORDS = 16384


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, count: int) -> np.ndarray:
        if self.at + count > len(self.data):
            raise ValueError("the data ends too soon")
        self.at += count
        return np.frombuffer(self.data, np.uint8, count, self.at - count)

    def byte(self) -> int:
        return int(self.take(1)[0])

    def bit_rows(self, rows: int, entries: int) -> np.ndarray:
        values = np.zeros(entries, np.uint8)
        for bit in range(rows):
            row = self.take(-(-entries // 8))
            values |= np.unpackbits(row, count=entries, bitorder="little") << bit
        return values


def _bit_rows(values: np.ndarray, rows: int) -> bytes:
    return b"".join(
        np.packbits(values >> bit & 1, bitorder="little").tobytes() for bit in range(rows)
    )


@dataclasses.dataclass
class PlaneCode:
    """How one plane of a dense stream is coded.

    Attributes:
        low_bits: How many bits of each byte are stored as they are.
        tiers: The symbols of each tier. Their number is the tier's escape code.
    """

    low_bits: int
    tiers: list[np.ndarray]


def _read_table(
    reader: _Reader, word_bytes: int, arrangement: int
) -> tuple[list[PlaneCode], np.ndarray]:
    has_offsets = arrangement in OFFSET_SHIFT
    period = 64 * min(reader.byte(), 128) if has_offsets else 0
    codes = []
    for _ in range(word_bytes):
        shape = reader.byte()
        tiers = [reader.take(2 ** (reader.byte() % 4 + 1) - 1) for _ in range(shape >> 4 & 7)]
        codes.append(PlaneCode(shape & 7, tiers))
    return codes, reader.take(max(period, 1) if has_offsets else 0)


def to_planes(words: np.ndarray, arrangement: int, offsets: np.ndarray) -> np.ndarray:
    """Split words into a row of bytes for each plane. `offsets` repeats along the words."""
    planes = words.view(np.uint8).reshape(-1, words.itemsize).T.copy()
    if arrangement == MINIFLOAT:
        return planes << 1 | planes >> 7
    if arrangement in OFFSET_SHIFT:
        head = planes[-1].astype(np.uint16) << 8 | planes[-2]
        h = head - (np.resize(offsets, len(words)).astype(np.uint16) << OFFSET_SHIFT[arrangement])
        if arrangement == HALF:
            planes[-1], planes[-2] = h >> 7 & 0xF8 | h & 7, h >> 8 & 0x80 | h >> 3 & 0x7F
        else:
            planes[-1], planes[-2] = h >> 7 & 0xFF, h >> 8 & 0x80 | h & 0x7F
    return planes


def _from_planes(planes: np.ndarray, arrangement: int, offsets: np.ndarray) -> np.ndarray:
    if arrangement == MINIFLOAT:
        planes = planes >> 1 | planes << 7
    if arrangement in OFFSET_SHIFT:
        top, second = planes[-1].astype(np.uint16), planes[-2].astype(np.uint16)
        if arrangement == HALF:
            h = (second & 0x80) << 8 | (top & 0xF8) << 7 | (second & 0x7F) << 3 | top & 7
        else:
            h = (second & 0x80) << 8 | top << 7 | second & 0x7F
        head = h + (np.resize(offsets, len(h)).astype(np.uint16) << OFFSET_SHIFT[arrangement])
        planes[-1], planes[-2] = head >> 8, head & 0xFF
    return np.ascontiguousarray(planes.T).reshape(-1).view(f"<u{len(planes)}")


def _encode_section(plane: np.ndarray, code: PlaneCode, alphabet: np.ndarray) -> tuple[int, bytes]:
    if (plane == plane[0]).all():
        return CONSTANT, plane[:1].tobytes()
    ranks = np.argsort(alphabet).astype(np.uint8)[plane]
    counts, rows = b"", _bit_rows(ranks, code.low_bits)
    entries = ranks >> code.low_bits << code.low_bits
    for symbols in code.tiers:
        escape = len(symbols)
        codes = np.full(len(entries), escape, np.uint8)
        for number in reversed(range(escape)):
            codes[entries == symbols[number]] = number
        rows += _bit_rows(codes, escape.bit_length())
        entries = entries[codes == escape]
        counts += struct.pack("<H", len(entries))
    constant = len(entries) >= 2 and (entries == entries[0]).all()
    section = counts + rows + (entries[:1] if constant else entries).tobytes()
    if len(section) >= len(plane):
        return PLAIN, plane.tobytes()
    return TIERED_CONSTANT_REST if constant else TIERED, section


def _decode_section(
    reader: _Reader, mode: int, code: PlaneCode, alphabet: np.ndarray, words: int
) -> np.ndarray:
    if mode == PLAIN:
        return reader.take(words)
    if mode == CONSTANT:
        return reader.take(1).repeat(words)
    start = reader.at
    counts = [words, *reader.take(2 * len(code.tiers)).view("<u2").tolist()]
    low_bits = reader.bit_rows(code.low_bits, words)
    tiers = [
        (symbols, reader.bit_rows(len(symbols).bit_length(), count))
        for symbols, count in zip(code.tiers, counts, strict=False)
    ]
    entries = reader.take(counts[-1]) if mode == TIERED else reader.take(1).repeat(counts[-1])
    if reader.at - start >= words:
        raise ValueError("a tiered section is no shorter than a plain one")
    for symbols, codes in reversed(tiers):
        escaped = codes == len(symbols)
        if escaped.sum() != len(entries):
            raise ValueError("a tier's escapes disagree with its count")
        decoded = np.append(symbols, np.uint8(0))[codes]
        decoded[escaped] = entries
        entries = decoded
    return alphabet[entries | low_bits]


def encode(words: np.ndarray, arrangement: int, table: bytes) -> bytes:
    """Return the dense stream of `words`, a flat unsigned array, coded with `table`."""
    reader = _Reader(table)
    codes, offsets = _read_table(reader, words.itemsize, arrangement)
    version, alphabet = VERSION, IN_ORDER
    if arrangement not in OFFSET_SHIFT and len(set(table[reader.at :][:256])) == 256:
        version, alphabet = ALPHABET_VERSION, reader.take(256)
    front = HEADER.pack(MAGIC, version, words.itemsize, arrangement, 0, len(words))
    front += table[: reader.at] + bytes(-reader.at % 8)
    planes = to_planes(words, arrangement, offsets)
    index, blocks = bytearray(), bytearray()
    for first in range(0, len(words), BLOCK_WORDS):
        modes = 0
        for number, code in enumerate(codes):
            plane = planes[number, first : first + BLOCK_WORDS]
            mode, section = _encode_section(plane, code, alphabet)
            modes |= mode << 2 * number
            blocks += section
        index += struct.pack("<Q", modes << 48 | len(blocks))
    return front + index + blocks


def decode(stream: bytes) -> np.ndarray:
    """Return the words of a dense stream. A corrupt one raises `ValueError`."""
    reader = _Reader(stream)
    magic, version, word_bytes, arrangement, zero, count = HEADER.unpack(
        reader.take(HEADER.size).tobytes()
    )
    versions = [VERSION] if arrangement in OFFSET_SHIFT else [VERSION, ALPHABET_VERSION]
    if (magic, zero) != (MAGIC, 0) or version not in versions:
        raise ValueError(f"not a dense stream of a version in {versions}")
    if word_bytes not in WORD_BYTES.get(arrangement, ()):
        raise ValueError("the word size does not suit the arrangement")
    codes, offsets = _read_table(reader, word_bytes, arrangement)
    alphabet = reader.take(256) if version == ALPHABET_VERSION else IN_ORDER
    reader.take(-reader.at % 8)
    index = reader.take(8 * -(-count // BLOCK_WORDS)).view("<u8").tolist()
    blocks_at = reader.at
    planes = np.empty((word_bytes, count), np.uint8)
    for block, entry in enumerate(index):
        part = planes[:, block * BLOCK_WORDS : (block + 1) * BLOCK_WORDS]
        for number, code in enumerate(codes):
            mode = entry >> 48 + 2 * number & 3
            part[number] = _decode_section(reader, mode, code, alphabet, part.shape[1])
        if reader.at - blocks_at != entry % 2**48:
            raise ValueError(f"block {block} does not end where the index says")
    return _from_planes(planes, arrangement, offsets)
