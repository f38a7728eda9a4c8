"""The flat stream, in the order of docs/flat-format.md. A matrix is an array of uint16."""

import struct
from collections.abc import Iterator

import numpy as np

HEADER = struct.Struct("<4sIQQQ")
MAGIC, VERSION = b"HNSF", 1
WINDOW, WITH_ZERO, WIDE = range(3)


def encode(matrix: np.ndarray) -> bytes:
    """Return the flat stream of a matrix of uint16, which holds the bits of bf16 values."""
    rows, columns = matrix.shape
    tiles, bases, body = [], b"", b""
    for place in _tiles(rows, columns):
        low, high = matrix[place].astype(int) & 0xFF, matrix[place].astype(int) >> 8
        mode, base, codes, side = _code(high)
        tiles.append((mode, side))
        bases += _bytes(base)
        for at in range(0, low.shape[1], 64):
            body += _lines(low[:, at : at + 32]) + _lines(low[:, at + 32 : at + 64])
            body += _nibble_plane(codes[:, at : at + 64])

    front = HEADER.size + 8 * len(tiles) + len(bases)
    middle = bases + bytes(-front % 512 if tiles else 0) + body
    middle += matrix[:, columns - columns % 64 :].astype("<u2").tobytes()
    middle += bytes(-len(middle) % 4)
    entries, at = b"", HEADER.size + 8 * len(tiles) + len(middle)
    for mode, side in tiles:
        exceptions = 0 if mode == WIDE else len(side) // 4
        entries += struct.pack("<Q", at | exceptions << 48 | mode << 56)
        at += len(side)
    header = HEADER.pack(MAGIC, VERSION, rows, columns, at)
    return header + entries + middle + b"".join(side for _, side in tiles)


def _code(high: np.ndarray) -> tuple[int, np.ndarray, np.ndarray, bytes]:
    """A tile's mode, bases, codes and side."""
    magnitude = high & 0x7F
    base = np.maximum(magnitude.max(axis=1, keepdims=True) - 7, 0)
    codes = high >> 7 << 3 | np.maximum(magnitude - base, 0)
    missed = {mode: np.argwhere(_high(mode, base, codes) != high) for mode in (WINDOW, WITH_ZERO)}
    mode = WITH_ZERO if len(missed[WITH_ZERO]) < len(missed[WINDOW]) else WINDOW
    if len(missed[mode]) > high.size // 64:
        extras = (_nibble_plane(high[:, at : at + 64] >> 4) for at in range(0, high.shape[1], 64))
        return WIDE, 0 * base, high & 0xF, b"".join(extras)
    side = b"".join(bytes([row, column, high[row, column], 0]) for row, column in missed[mode])
    return mode, base, codes, side


def decode(stream: bytes) -> np.ndarray:
    """Return the uint16 matrix of a flat stream. A corrupt one raises `ValueError`."""
    _require(len(stream) >= HEADER.size, "it has no header")
    magic, version, rows, columns, size = HEADER.unpack_from(stream)
    _require((magic, version) == (MAGIC, VERSION), "it has another magic or version")
    _require(rows * columns <= size <= len(stream), "it is cut short")
    places = list(_tiles(rows, columns))
    bases_at = HEADER.size + 8 * len(places)
    body_at = bases_at + rows * -(-(columns // 64) // 4)
    body_at += -body_at % 512 if places else 0
    edge_at = body_at + rows * (columns // 64) * 96
    side_at = edge_at + 2 * rows * (columns % 64)
    side_at += -side_at % 4
    _require(side_at <= size, "it is cut short")

    data = np.frombuffer(stream, np.uint8)
    matrix = np.zeros((rows, columns), np.uint16)
    for number, place in enumerate(places):
        height, width = matrix[place].shape
        (entry,) = struct.unpack_from("<Q", stream, HEADER.size + 8 * number)
        at, exceptions, mode = entry % 2**48, entry >> 48 & 0xFF, entry >> 56
        most = 0 if mode == WIDE else height * width // 64
        end = at + (height * width // 2 if mode == WIDE else 4 * exceptions)
        _require(mode <= WIDE and exceptions <= most, "an entry is invalid")
        _require(at % 4 == 0 and side_at <= at and end <= size, "a side is misplaced")

        base = data[bases_at : bases_at + height, None].astype(int)
        slabs = _columns(data[body_at : body_at + height * width * 3 // 2]).reshape(
            -1, 3, height, 32
        )
        low = np.hstack([plane for slab in slabs for plane in slab[:2]])
        codes = _nibbles(slabs[:, 2])
        if mode == WIDE:
            high = codes + 16 * _nibbles(_columns(data[at:end]).reshape(-1, height, 32))
        else:
            high = _high(mode, base, codes)
            for row, column, byte, _ in data[at:end].reshape(-1, 4).tolist():
                _require(row < height and column < width, "an exception is outside its tile")
                high[row, column] = byte
        matrix[place] = high << 8 | low
        bases_at, body_at = bases_at + height, body_at + height * width * 3 // 2

    edge = np.frombuffer(stream, "<u2", rows * (columns % 64), edge_at)
    matrix[:, columns - columns % 64 :] = edge.reshape(rows, columns % 64)
    return matrix


def _tiles(rows: int, columns: int) -> Iterator[tuple[slice, slice]]:
    coded = columns - columns % 64
    for row in range(0, rows if coded else 0, 16):
        for column in range(0, coded, 256):
            yield slice(row, row + 16), slice(column, min(column + 256, coded))


def _high(mode: int, base: np.ndarray, codes: np.ndarray) -> np.ndarray:
    sign, step = codes >> 3, codes & 7
    return (128 * sign + np.where((step == 0) & (mode == WITH_ZERO), 0, base + step)) % 256


def _lines(values: np.ndarray) -> bytes:
    """Rows of 32 bytes, with their two halves interleaved."""
    return _bytes(values.reshape(-1, 2, 16).transpose(0, 2, 1))


def _columns(lines: np.ndarray) -> np.ndarray:
    return lines.astype(int).reshape(-1, 16, 2).transpose(0, 2, 1).reshape(-1, 32)


def _nibble_plane(nibbles: np.ndarray) -> bytes:
    return _lines(nibbles[:, :32] | nibbles[:, 32:] << 4)


def _nibbles(planes: np.ndarray) -> np.ndarray:
    return np.hstack([half for plane in planes for half in (plane & 0xF, plane >> 4)])


def _bytes(values: np.ndarray) -> bytes:
    return values.astype(np.uint8).tobytes()


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(f"corrupt flat stream: {fault}")
