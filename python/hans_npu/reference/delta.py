"""The delta stream, in the order of docs/delta-format.md. Words are flat unsigned arrays."""

import struct
from collections.abc import Iterator

import numpy as np

from hans_npu.reference import dense

HEADER = struct.Struct("<4sBBBBQQQ")
MAGIC, VERSION = b"HNSU", 1
CHANGES, WHOLE = range(2)
BLOCK_BYTES = 32768
GROUP_WORDS = 512
ESCAPE = 16


def _mix(x: np.ndarray) -> np.ndarray:
    x = x.astype(np.uint32)
    x = (x ^ x >> 16) * np.uint32(0x85EBCA6B)
    x = (x ^ x >> 13) * np.uint32(0xC2B2AE35)
    return x ^ x >> 16


def fingerprint(data: bytes) -> int:
    """Return the 64-bit fingerprint by which a delta knows its base."""
    lanes = np.frombuffer(data + bytes(-len(data) % BLOCK_BYTES), "<u4").reshape(-1, 128, 64)
    keys = (_mix(np.arange(256, 512)) | 1).reshape(128, 2)
    sums = (lanes * keys[:, :1] + (lanes >> 16) * keys[:, 1:]).sum(1, dtype=np.uint32).ravel()
    mixed = _mix(sums + np.arange(1, len(sums) + 1, dtype=np.uint32) * np.uint32(0x9E3779B1))
    return int(mixed.sum(dtype=np.uint32)) | int((mixed * mixed).sum(dtype=np.uint32)) << 32


class _Writer:
    def __init__(self) -> None:
        self.fields: list[str] = []

    def put(self, value: int, bits: int) -> None:
        self.fields.append(f"{value:0{bits}b}"[::-1][:bits])

    def put_run(self, zeros: int) -> None:
        self.put(1 << zeros, zeros + 1)

    def put_golomb(self, value: int, order: int) -> None:
        zeros = ((value >> order) + 1).bit_length() - 1
        self.put_run(zeros)
        self.put(value - (2**zeros - 1 << order), zeros + order)

    def data(self) -> bytes:
        bits = "".join(self.fields)
        return int("0" + bits[::-1], 2).to_bytes(-(-len(bits) // 8), "little")


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.bits, self.at = "".join(f"{byte:08b}"[::-1] for byte in data), 0

    def take(self, bits: int) -> int:
        self.at += bits
        return int("0" + self.bits[self.at - bits : self.at][::-1], 2)

    def take_run(self) -> int:
        zeros = self.bits.index("1", self.at) - self.at
        self.at += zeros + 1
        return zeros

    def take_golomb(self, order: int) -> int:
        zeros = self.take_run()
        return (2**zeros - 1 << order) + self.take(zeros + order)


def _zigzag(difference: int, width: int) -> int:
    signed = (difference + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)
    return 2 * signed if signed >= 0 else -2 * signed - 1


def _unzigzag(number: int) -> int:
    return -(number + 1) // 2 if number % 2 else number // 2


def _encode_list(old: list[int], new: list[int], changed: list[int], width: int) -> bytes:
    gaps = [at - before - 1 for before, at in zip([-1, *changed], changed, strict=False)]
    steps = [_zigzag(new[at] - old[at], width) - 1 for at in changed]
    gap_order = sum(gap.bit_length() for gap in gaps) // len(changed)
    step_order = min(sum((step | 1).bit_length() for step in steps) // len(changed), width - 1)
    writer = _Writer()
    for value, bits in ((0, 1), (gap_order, 4), (step_order, 6), (len(changed) - 1, 13)):
        writer.put(value, bits)
    for gap, step in zip(gaps, steps, strict=True):
        writer.put_golomb(gap, gap_order)
        writer.put_golomb(step, step_order)
    return writer.data()


def _decode_list(data: bytes, old: list[int], width: int) -> list[int]:
    reader, new, at = _Reader(data), list(old), -1
    _, gap_order, step_order, count = map(reader.take, (1, 4, 6, 13))
    for _ in range(count + 1):
        at += reader.take_golomb(gap_order) + 1
        new[at] = (old[at] + _unzigzag(reader.take_golomb(step_order) + 1)) % 2**width
    return new


def _mantissa_bits(width: int, arrangement: int) -> int:
    special = {dense.BYTES: 0, dense.HALF: 10}
    return special.get(arrangement, {8: 3, 16: 7, 32: 23, 64: 52}[width])


def _fit_scale(old: list[int], new: list[int], width: int, mantissa: int) -> int:
    scores = []
    for before, after in zip(old[::5], new[::5], strict=True):
        (sign, a), (new_sign, b) = divmod(before, 2 ** (width - 1)), divmod(after, 2 ** (width - 1))
        if not mantissa:
            scores.append(_zigzag(after - before, width).bit_length() - 1)
        elif a:
            length = min(abs(a - b).bit_length(), mantissa + 1) if a != b else -1
            scores.append((max(a, b) >> mantissa) + (length - mantissa if sign == new_sign else 1))
    mean = (8 * sum(scores) + 7 * len(scores)) // (8 * len(scores)) if scores else 0
    least, most = (2, 2 ** (width - 1 - mantissa) - 1) if mantissa else (0, width - 1)
    return min(max(mean, least), most)


class _Line:
    """The places of a group's words."""

    def __init__(self, width: int, mantissa: int, scale: int) -> None:
        self.width, self.mantissa, self.scale = width, mantissa, scale

    def low_bits(self, old: int) -> int:
        if not self.mantissa:
            return self.scale
        magnitude = old % 2 ** (self.width - 1)
        bits = self.mantissa + self.scale - (magnitude >> self.mantissa)
        return min(max(bits, 0), self.mantissa) if magnitude else 0

    def place(self, word: int) -> tuple[int, int]:
        """Also how many of the word's low bits it drops."""
        if not self.mantissa:
            return word, 0
        sign, magnitude = divmod(word, 2 ** (self.width - 1))
        depth = max(self.scale - (magnitude >> self.mantissa), 0)
        if not magnitude:
            distance, dropped = 0, 0
        elif depth > self.mantissa:
            distance, dropped = 1, self.width - 1
        else:
            floor = self.scale - depth - 1 << self.mantissa
            distance, dropped = (magnitude - floor >> depth) + 1, depth
        return ~distance if sign else distance, dropped

    def word(self, place: int, dropped: _Reader) -> int:
        place %= 2**self.width
        if not self.mantissa:
            return place
        sign = place >> self.width - 1
        distance = 2**self.width - 1 - place if sign else place
        if distance <= 1:
            magnitude = dropped.take(self.width - 1) if distance else 0
        else:
            depth = max(self.mantissa + 1 - (distance - 1).bit_length(), 0)
            floor = self.scale - depth - 1 << self.mantissa
            magnitude = floor + (distance - 1 << depth) + dropped.take(depth)
        return sign << self.width - 1 | magnitude


def _groups(words: list[int]) -> Iterator[list[int]]:
    return (words[at : at + GROUP_WORDS] for at in range(0, len(words), GROUP_WORDS))


def _encode_every_word(old: list[int], new: list[int], width: int, mantissa: int) -> bytes:
    runs, lows, dropped = _Writer(), _Writer(), _Writer()
    for olds, news in zip(_groups(old), _groups(new), strict=True):
        line = _Line(width, mantissa, _fit_scale(olds, news, width, mantissa))
        lows.put(line.scale, 11)
        for before, after in zip(olds, news, strict=True):
            place, dropped_bits = line.place(after)
            number, low_bits = _zigzag(place - line.place(before)[0], width), line.low_bits(before)
            run = min(number >> low_bits, ESCAPE)
            runs.put_run(run)
            lows.put(number, width if run == ESCAPE else low_bits)
            dropped.put(after, dropped_bits)
    sections = [runs.data(), lows.data(), dropped.data()]
    sizes = (min(len(section), 0xFFFF) for section in sections[:2])  # Or the block will be plain.
    return struct.pack("<BHH", 1, *sizes) + b"".join(sections)


def _decode_every_word(data: bytes, old: list[int], width: int, mantissa: int) -> list[int]:
    lows_at, dropped_at = 5 + np.cumsum(struct.unpack_from("<HH", data, 1))
    runs, lows, dropped = map(
        _Reader, (data[5:lows_at], data[lows_at:dropped_at], data[dropped_at:])
    )
    new = []
    for olds in _groups(old):
        line = _Line(width, mantissa, lows.take(11))
        for before in olds:
            run, low_bits = runs.take_run(), line.low_bits(before)
            number = lows.take(width) if run == ESCAPE else run << low_bits | lows.take(low_bits)
            new.append(line.word(line.place(before)[0] + _unzigzag(number), dropped))
    return new


def _blocks(words: np.ndarray) -> list[np.ndarray]:
    step = BLOCK_BYTES // words.itemsize
    return [words[at : at + step] for at in range(0, len(words), step)]


def _encode_block(old: np.ndarray, new: np.ndarray, arrangement: int) -> bytes:
    changed, width = np.flatnonzero(old != new).tolist(), 8 * new.itemsize
    if not changed:
        return b""
    if len(changed) <= len(new) // 4:
        coded = _encode_list(old.tolist(), new.tolist(), changed, width)
    else:
        mantissa = _mantissa_bits(width, arrangement)
        coded = _encode_every_word(old.tolist(), new.tolist(), width, mantissa)
    return coded if len(coded) < new.nbytes else new.tobytes()


def _decode_block(data: bytes, old: np.ndarray, arrangement: int) -> bytes:
    width = 8 * old.itemsize
    if len(data) in (0, old.nbytes):
        return data or old.tobytes()
    if data[0] & 1:
        new = _decode_every_word(data, old.tolist(), width, _mantissa_bits(width, arrangement))
    else:
        new = _decode_list(data, old.tolist(), width)
    return np.array(new, old.dtype).tobytes()


def encode(
    words: np.ndarray, base: np.ndarray, arrangement: int, dense_stream: bytes | None = None
) -> bytes:
    """Return the delta from `base` to `words`, which holds `dense_stream` if that is smaller."""
    pairs = zip(_blocks(base), _blocks(words), strict=True)
    blocks = [_encode_block(old, new, arrangement) for old, new in pairs]
    form, body = CHANGES, np.array(list(map(len, blocks)), "<u2").tobytes() + b"".join(blocks)
    if dense_stream is not None and len(dense_stream) < len(body):
        form, body = WHOLE, dense_stream
    needed = fingerprint(base.tobytes())
    checksum = (fingerprint(body) + len(body) + needed + form) % 2**64
    fields = words.itemsize, arrangement, form, len(words), needed, checksum
    return HEADER.pack(MAGIC, VERSION, *fields) + body


def decode(stream: bytes, base: np.ndarray) -> np.ndarray:
    """Return the words that a delta stream makes of `base`."""
    magic, version, size, arrangement, form, count, needed, checksum = HEADER.unpack_from(stream)
    body = stream[HEADER.size :]
    if (magic, version) != (MAGIC, VERSION) or form not in (CHANGES, WHOLE):
        raise ValueError("not a delta of this version")
    if checksum != (fingerprint(body) + len(body) + needed + form) % 2**64:
        raise ValueError("the delta is damaged")
    if (size, count, needed) != (base.itemsize, len(base), fingerprint(base.tobytes())):
        raise ValueError("the base is wrong")
    if form == WHOLE:
        return dense.decode(body)
    olds = _blocks(base)
    ends = np.cumsum([2 * len(olds), *np.frombuffer(body, "<u2", len(olds)).tolist()])
    if ends[-1] != len(body):
        raise ValueError("the blocks do not fill the delta")
    blocks = [
        _decode_block(body[start:end], old, arrangement)
        for start, end, old in zip(ends[:-1], ends[1:], olds, strict=True)
    ]
    return np.frombuffer(b"".join(blocks), base.dtype)
