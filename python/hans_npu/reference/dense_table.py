"""How a dense table is fitted to a tensor. Integer arithmetic makes it the same everywhere."""

import functools
import math

import numpy as np

from hans_npu.reference.dense import BLOCK_WORDS, OFFSET_SHIFT, to_planes

RUN = 64
MOST_TIERS = 6
# What a tier is charged in each block: its count and spare bits, and the time it takes to decode.
TIER_BITS = 64


def _spread(total: int, wanted: int) -> np.ndarray:
    """One number from each of `wanted` even parts of range(total), jittered against patterns."""
    count = min(total, wanted)
    edges = [part * total // count for part in range(count + 1)]
    return np.array(
        [edges[j] + (j * 2654435761 >> 16) % (edges[j + 1] - edges[j]) for j in range(count)]
    )


class _Fitter:
    """Costs are bits of the whole tensor, times the size of the sample."""

    def __init__(self, words: int, sample: np.ndarray, arrangement: int) -> None:
        self.words, self.sample, self.arrangement = words, sample, arrangement

    def tiers(self, histogram: np.ndarray) -> tuple[int, tuple[int, ...]]:
        """The cheapest widths, when tiers take the symbols most common first."""
        counts = sorted(histogram[histogram > 0].tolist(), reverse=True)
        tier_bits = TIER_BITS * -(-self.words // BLOCK_WORDS)

        @functools.cache
        def cheapest(taken: int, tiers_left: int) -> tuple[int, tuple[int, ...]]:
            if taken + 1 >= len(counts):
                return 0, ()
            entries = sum(counts[taken:])
            best: tuple[int, tuple[int, ...]] = (8 * entries * self.words, ())
            for width in range(1, 5) if tiers_left else ():
                cost, widths = cheapest(taken + 2**width - 1, tiers_left - 1)
                cost += width * entries * self.words + (tier_bits + 8 * 2**width) * len(self.sample)
                if cost < best[0]:
                    best = (cost, (width, *widths))
            return best

        return cheapest(0, MOST_TIERS)

    def plane(self, plane: np.ndarray) -> tuple[int, bytes]:
        one_bit = self.words * len(self.sample)
        # Tiers must save an eighth of a bit a word to be worth their time.
        best = (8 * one_bit - one_bit // 8, b"\0")
        for low_bits in range(8):
            histogram = np.bincount(plane >> low_bits << low_bits, minlength=256)
            cost, widths = self.tiers(histogram)
            if cost + low_bits * one_bit >= best[0]:
                continue
            symbols = np.argsort(-histogram, kind="stable")[: np.count_nonzero(histogram)].tolist()
            # A plane that the sample found constant may still hold strays.
            widths = widths or (() if low_bits else (1,))
            code = [len(widths) << 4 | low_bits]
            taken = 0
            for width in widths:
                slots = range(taken, taken + 2**width - 1)
                code += [width - 1, *(symbols[min(slot, len(symbols) - 1)] for slot in slots)]
                taken = slots.stop
            best = (cost + low_bits * one_bit, bytes(code))
        return best

    def all_or_narrow(self, plane: np.ndarray) -> tuple[int, bytes]:
        """Each block may stay plain, so tiers that suit only some of a long tensor still pay."""
        best = self.plane(plane)
        if best[1] != b"\0" or self.words <= 7 * BLOCK_WORDS:
            return best
        runs = plane.reshape(-1, RUN)
        narrow = runs[np.bitwise_or.reduce(runs, axis=1) != 0xFF].reshape(-1)
        if not len(narrow):
            return best
        cost, code = _Fitter(self.words, narrow, self.arrangement).plane(narrow)
        cost += 8 * self.words * (len(plane) - len(narrow))
        return (cost, code) if cost < best[0] else best

    def ranks(self, planes: np.ndarray) -> tuple[int, bytes]:
        pooled = np.bincount(planes.reshape(-1), minlength=256)
        alphabet = np.argsort(-pooled, kind="stable").astype(np.uint8)
        # It must save its own size, and a thirty-second of a bit a byte for its time.
        own = (8 * 256 + self.words * len(planes) // 32) * len(self.sample)
        return _joined([*map(self.plane, np.argsort(alphabet)[planes]), (own, alphabet.tobytes())])

    def planes(self, offsets: np.ndarray) -> tuple[int, bytes]:
        planes = to_planes(self.sample, self.arrangement, offsets)
        fits = [_joined([self.all_or_narrow(plane) for plane in planes])]
        if self.arrangement not in OFFSET_SHIFT and planes.size >= 16 * 256:
            fits.append(self.ranks(planes))
        return min(fits, key=lambda fit: fit[0])

    def floats(self, offsets: np.ndarray, columns: np.ndarray) -> tuple[int, bytes]:
        """Adds the eighths of a binade that suit the exponents best to `offsets`."""
        shift = OFFSET_SHIFT[self.arrangement]
        eighths = (_heads(self.sample) >> shift) - offsets[columns]
        exponents = [((eighths - step) % 2 ** (15 - shift)) >> 3 for step in range(8)]
        offsets = offsets + min(range(8), key=lambda s: self.tiers(np.bincount(exponents[s]))[0])
        cost, codes = self.planes(offsets[columns])
        table = bytes([len(offsets) // RUN]) + codes + bytes(offsets.tolist())
        return cost + 8 * len(offsets) * len(self.sample), table


def _joined(fits: list[tuple[int, bytes]]) -> tuple[int, bytes]:
    return sum(cost for cost, _ in fits), b"".join(code for _, code in fits)


def _heads(words: np.ndarray) -> np.ndarray:
    return (words >> 8 * words.itemsize - 16).astype(np.int64) & 0x7FFF


def _column_offsets(rows: np.ndarray, shift: int) -> np.ndarray:
    # The largest of four is a measure of scale that zeros and tiny values hardly move.
    peaks = _heads(rows[: len(rows) // 4 * 4]).reshape(-1, 4, rows.shape[1]).max(axis=1)
    scales = peaks.sum(axis=0) // len(peaks) >> shift
    return np.maximum(248 - (scales.max() - scales), 0)


def fit(words: np.ndarray, arrangement: int, row_words: int) -> bytes:
    """Return the dense table for a tensor whose last dimension is `row_words` long."""
    has_offsets = arrangement in OFFSET_SHIFT
    period = math.lcm(row_words, RUN)
    by_column = has_offsets and 0 < period <= 8192 and len(words) >= 64 * period
    least_runs = 128 if has_offsets else max(512 // words.itemsize, 128)
    runs = min(max(len(words) // (32 * RUN), least_runs), 4096)
    if len(words) < RUN:
        rows = words.reshape(1, -1)
        sample, columns = words, np.zeros(len(words), np.int64)
    else:
        unit = period if by_column else RUN
        rows = words[: len(words) // unit * unit].reshape(-1, unit)
        rows = rows[_spread(len(rows), min(max(len(rows) // 8, 256), 1024) if by_column else runs)]
        places = (_spread(rows.size // RUN, runs)[:, None] * RUN + np.arange(RUN)).reshape(-1)
        sample, columns = rows.reshape(-1)[places], places % unit
    fitter = _Fitter(len(words), sample, arrangement)
    if not has_offsets:
        return fitter.planes(np.zeros(1))[1]
    fits = [fitter.floats(np.zeros(1, np.int64), np.zeros_like(columns))]
    if by_column:
        fits.append(fitter.floats(_column_offsets(rows, OFFSET_SHIFT[arrangement]), columns))
    return min(fits, key=lambda fit: fit[0])[1]
