"""The HANS stream, in the order in which docs/hans-format.md describes it.

Values are arrays of any 2- or 4-byte dtype, of which only the bits matter. Buffers are uint8.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

LANES = 64
TILE_GROUPS = 64
HEADER_BYTES = 512
TAIL_BYTES = 8448
MAGIC = 12138
MAX_CORES = 56
MAX_COUNT = 0x7F7FFFFF
PAYLOAD_WORDS = 8
SPILLED_WORDS = 64
WIDTH_OF_RANK = np.array([max(rank.bit_length(), 1) for rank in range(256)])


class Stream(NamedTuple):
    """The buffers of a HANS stream.

    Attributes:
        pdf: The count of each of the 256 symbols.
        mantissa: The bytes that are stored as they are.
        fixed: The header and the packed ranks.
        var: The symbols that spilled from `fixed`.
    """

    pdf: np.ndarray
    mantissa: np.ndarray
    fixed: np.ndarray
    var: np.ndarray


def symbols_by_rank(pdf: np.ndarray) -> np.ndarray:
    """Return the symbols by falling count, the lower one first in a tie."""
    return np.argsort(-pdf.ravel().astype(np.int64), kind="stable").astype(np.uint8)


def encode(
    values: np.ndarray,
    *,
    fixed_bytes: int,
    pdf: np.ndarray | None = None,
    reshuff: bool = False,
    cores: int = 40,
) -> Stream:
    """Return the stream that a chip with `cores` vector cores writes into a `fixed` of zeros.

    Without a `pdf`, the symbols are counted. `var` is exactly as long as what spills.
    """
    value_bytes = np.ascontiguousarray(values).reshape(-1, 1).view(np.uint8)
    value_bytes = np.pad(value_bytes, ((0, -len(value_bytes) % LANES), (0, 0)))
    symbols = value_bytes[:, -1].reshape(-1, LANES)
    if pdf is None:
        pdf = np.bincount(symbols.ravel(), minlength=256).clip(max=MAX_COUNT).astype(np.int32)
    ranks = np.argsort(symbols_by_rank(pdf))[symbols]

    groups = len(symbols)
    cores = max(1, min(symbols.size // 32768, cores, MAX_CORES))
    room = symbols.size + groups + TAIL_BYTES * cores if reshuff else fixed_bytes - HEADER_BYTES
    if not 0 <= room <= fixed_bytes - HEADER_BYTES:
        raise ValueError(f"fixed needs {HEADER_BYTES + max(room, 0)} bytes, not {fixed_bytes}")

    fixed = np.zeros(fixed_bytes, np.uint8)
    header = fixed[:HEADER_BYTES].view("<i4")
    spills = []
    end = HEADER_BYTES
    for core, (mine, slot) in enumerate(
        zip(_share(groups, cores), _share(room, cores), strict=True)
    ):
        payload, kept = _pack(ranks[mine], slot.stop - slot.start)
        start = end if reshuff else HEADER_BYTES + slot.start
        end = start + len(payload)
        fixed[start:end] = np.frombuffer(payload, np.uint8)
        spills.append(symbols[mine][kept:].ravel())
        header[PAYLOAD_WORDS + core] = len(payload)
        header[SPILLED_WORDS + core] = len(spills[-1])
    var = np.concatenate(spills)
    header[:5] = MAGIC * cores, cores, groups, groups - len(var) // LANES, len(var) // LANES
    return Stream(pdf, value_bytes[:, :-1].ravel(), fixed, var)


def decode(stream: Stream, count: int, dtype: DTypeLike, *, reshuff: bool = False) -> np.ndarray:
    """Return the `count` values of a HANS stream. One that does not add up raises `ValueError`."""
    pdf, mantissa, fixed, var = stream
    header = fixed[:HEADER_BYTES].view("<i4").tolist()
    magic, cores, groups, fixed_groups, var_groups, overflowed = header[:6]
    _require(1 <= cores <= MAX_CORES and magic == MAGIC * cores, "magic")
    _require(not overflowed, "overflow mark")
    _require(groups == -(-count // LANES) == fixed_groups + var_groups, "group counts")

    by_rank = symbols_by_rank(pdf)
    room = len(fixed) - HEADER_BYTES
    pieces = []
    end, var_start = HEADER_BYTES, 0
    for core, (mine, slot) in enumerate(
        zip(_share(groups, cores), _share(room, cores), strict=True)
    ):
        size, spilled = header[PAYLOAD_WORDS + core], header[SPILLED_WORDS + core]
        start = end if reshuff else HEADER_BYTES + slot.start
        end = start + size
        kept = mine.stop - mine.start - spilled // LANES
        _require(start <= end <= len(fixed), "payload size")
        _require(spilled >= 0 and spilled % LANES == 0 and kept >= 0, "spill size")
        pieces.append(by_rank[_unpack(fixed[start:end].tobytes(), kept)].ravel())
        pieces.append(var[var_start : var_start + spilled])
        var_start += spilled
    _require(var_start == var_groups * LANES <= len(var), "spill size")

    low_bytes = np.dtype(dtype).itemsize - 1
    low = mantissa[: count * low_bytes].reshape(count, low_bytes)
    return np.column_stack([low, np.concatenate(pieces)[:count]]).view(dtype).ravel()


def _share(total: int, cores: int) -> list[slice]:
    """Equal parts, with the remainder added to the last."""
    starts = [core * (total // cores) for core in range(cores)]
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], total], strict=True)]


def _pack(ranks: np.ndarray, slot_bytes: int) -> tuple[bytes, int]:
    """One core's payload, and how many of its groups that holds."""
    if slot_bytes < TAIL_BYTES:
        return b"", 0
    states = np.zeros((TILE_GROUPS, LANES), np.int64)
    counters = np.zeros(TILE_GROUPS, np.int64)
    payload = bytearray()
    kept = 0
    while kept < len(ranks):
        tile = ranks[kept : kept + TILE_GROUPS]
        widths = np.zeros(TILE_GROUPS, np.int64)
        widths[: len(tile)] = WIDTH_OF_RANK[tile].max(axis=1)
        full = counters + widths > 16
        if len(payload) + 256 + 128 * full.sum() + TAIL_BYTES > slot_bytes:
            break
        states <<= widths[:, None]
        states[: len(tile)] += tile
        counters += widths
        payload += (states[full] & 0xFFFF).astype("<u2").tobytes()
        states[full] >>= 16
        counters[full] -= 16
        payload += widths.astype("<u2").tobytes()
        kept += len(tile)
    return bytes(payload) + states.astype("<u2").tobytes() + counters.astype("<i4").tobytes(), kept


def _unpack(payload: bytes, groups: int) -> np.ndarray:
    """The ranks of a payload's groups, recovered last tile first."""
    ranks = np.zeros((groups, LANES), np.uint8)
    if not payload and not groups:
        return ranks
    unread = len(payload)

    def take_last(count: int, dtype: str) -> np.ndarray:
        nonlocal unread
        unread -= count * np.dtype(dtype).itemsize
        _require(unread >= 0, "payload size")
        return np.frombuffer(payload, dtype, count, unread).astype(np.int64)

    counters = take_last(TILE_GROUPS, "<i4")
    _require(((counters >= 0) & (counters <= 16)).all(), "counters")
    states = take_last(TILE_GROUPS * LANES, "<u2").reshape(TILE_GROUPS, LANES)
    for first in reversed(range(0, groups, TILE_GROUPS)):
        tile = ranks[first : first + TILE_GROUPS]
        widths = take_last(TILE_GROUPS, "<u2")
        present = np.arange(TILE_GROUPS) < len(tile)
        _require(np.where(present, (widths >= 1) & (widths <= 8), widths == 0).all(), "widths")
        # A full group keeps at most its width. Any other keeps more, except in the first tile.
        full = present & (counters <= widths) & (first > 0)
        blocks = take_last(int(full.sum()) * LANES, "<u2").reshape(-1, LANES)
        states[full] = (states[full] << 16) + blocks
        counters[full] += 16
        tile[:] = (states % (1 << widths[:, None]))[: len(tile)]
        states >>= widths[:, None]
        counters -= widths
    _require(unread == 0 and not counters.any(), "widths or counters")
    return ranks


def _require(holds: bool | np.bool_, what: str) -> None:
    if not holds:
        raise ValueError(f"damaged HANS stream: wrong {what}")
