#include <algorithm>
#include <cstring>

#include "op_cpu/flat/pieces.h"
#include "op_cpu/flat/slab.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::flat::HANS_NPU_PATH {
namespace {

constexpr uint8_t kMagnitudeBits = 0x7F;

template <size_t kBytes = kLanes>
HANS_NPU_INLINE uint8_t Largest(VectorOf<uint8_t, kBytes> bytes) {
  if constexpr (kBytes == 16) {
    uint8_t lanes[kBytes];
    std::memcpy(lanes, &bytes, kBytes);
    uint8_t largest = 0;
    for (const uint8_t lane : lanes) largest = lane > largest ? lane : largest;
    return largest;
  } else {
    VectorOf<uint8_t, kBytes / 2> halves[2];
    std::memcpy(halves, &bytes, kBytes);
    return Largest<kBytes / 2>(halves[0] > halves[1] ? halves[0] : halves[1]);
  }
}

// The values that a mode would get wrong.
class Misses {
 public:
  HANS_NPU_INLINE void AddRow(uint32_t row, U8 negated_counts) {
    const auto counts = U16(-negated_counts);
    counts_ += (counts & 0xFF) + (counts >> 8);
    rows_ |= static_cast<uint32_t>(AnyTopBit(negated_counts)) << row;
  }

  HANS_NPU_INLINE uint32_t Count() const {
    if (rows_ == 0) return 0;
    uint32_t count = 0;
    for (size_t lane = 0; lane < kLanes / 2; ++lane) count += counts_[lane];
    return count;
  }

  uint32_t rows() const { return rows_; }

 private:
  U16 counts_{};
  uint32_t rows_ = 0;
};

struct TileToCode {
  const uint8_t* values;
  size_t row_bytes;
  uint32_t rows;
  uint32_t slabs;
  uint8_t* bases;
  uint8_t* body;
  uint8_t* side;

  const uint8_t* Values(uint32_t row, uint32_t slab) const {
    return values + row * row_bytes + slab * kSlabValueBytes;
  }

  uint8_t* Line(uint32_t row, uint32_t slab, uint32_t plane) const {
    return body + ((slab * kSlabPlanes + plane) * rows + row) * kLineBytes;
  }
};

// Both modes that have a base write the same planes and bases.
HANS_NPU_INLINE void CodeRow(const TileToCode& tile, uint32_t row, Misses& of_window,
                             Misses& with_zero) {
  U8 highs[kTileSlabs][kParts];
  U8 largest{};
  for (uint32_t slab = 0; slab < tile.slabs; ++slab) {
    for (size_t part = 0; part < kParts; ++part) {
      const Part bytes = LoadValues(tile.Values(row, slab), part);
      StoreLines(tile.Line(row, slab, 0), tile.Line(row, slab, 1), part, bytes.low);
      highs[slab][part] = bytes.high;
      const U8 magnitudes = bytes.high & kMagnitudeBits;
      largest = magnitudes > largest ? magnitudes : largest;
    }
  }
  tile.bases[row] = Greater<uint32_t>(Largest(largest), kTopStep) - kTopStep;
  const U8 base = U8{} + tile.bases[row];
  U8 below{};
  U8 lost_to_zero{};
  for (uint32_t slab = 0; slab < tile.slabs; ++slab) {
    U8 codes[kParts];
    for (size_t part = 0; part < kParts; ++part) {
      const U8 magnitudes = highs[slab][part] & kMagnitudeBits;
      const U8 raised = magnitudes > base ? magnitudes : base;
      codes[part] = (raised - base) | (U8(U16(highs[slab][part]) >> 4) & (1 << kStepBits));
      below += U8(raised != magnitudes);
      lost_to_zero += U8(U8(magnitudes - 1) < base);
    }
    StoreNibbles(tile.Line(row, slab, kLowPlanes), codes);
  }
  of_window.AddRow(row, below);
  with_zero.AddRow(row, lost_to_zero);
}

void MakeWide(const TileToCode& tile) {
  std::memset(tile.bases, 0, tile.rows);
  for (uint32_t slab = 0; slab < tile.slabs; ++slab) {
    for (uint32_t row = 0; row < tile.rows; ++row) {
      U8 codes[kParts];
      U8 extras[kParts];
      for (size_t part = 0; part < kParts; ++part) {
        const U8 high = LoadValues(tile.Values(row, slab), part).high;
        codes[part] = high & 0x0F;
        extras[part] = high >> 4;
      }
      StoreNibbles(tile.Line(row, slab, kLowPlanes), codes);
      StoreNibbles(tile.side + (slab * tile.rows + row) * kLineBytes, extras);
    }
  }
}

void ListExceptions(const TileToCode& tile, Mode mode, uint32_t rows, uint32_t count) {
  // A magnitude is missed if it is one of the `base` magnitudes from this one up.
  const uint8_t least = mode == Mode::kWithZero ? 1 : 0;
  uint8_t* to = tile.side;
  // The count also bounds the list if another thread is changing the matrix.
  const uint8_t* end = to + count * kExceptionBytes;
  for (; rows != 0; rows &= rows - 1) {
    const uint32_t row = __builtin_ctz(rows);
    const uint8_t* values = tile.Values(row, 0);
    const uint8_t base = tile.bases[row];
    for (uint32_t column = 0; column < tile.slabs * kSlabColumns && to < end; ++column) {
      const uint8_t high = values[column * kValueBytes + 1];
      if (static_cast<uint8_t>((high & kMagnitudeBits) - least) < base) {
        StoreUnaligned(to, PackException({row, column, high}));
        to += kExceptionBytes;
      }
    }
  }
}

Entry CodeTile(const TileToCode& tile, uint64_t side_at) {
  Misses of_window;
  Misses with_zero;
  for (uint32_t row = 0; row < tile.rows; ++row) CodeRow(tile, row, of_window, with_zero);
  const bool zeros_pay = with_zero.Count() < of_window.Count();
  const Misses& misses = zeros_pay ? with_zero : of_window;
  const Entry entry = {side_at, misses.Count(), zeros_pay ? Mode::kWithZero : Mode::kWindow};
  if (entry.exceptions > tile.rows * tile.slabs) {
    MakeWide(tile);
    return {side_at, 0, Mode::kWide};
  }
  ListExceptions(tile, entry.mode, misses.rows(), entry.exceptions);
  return entry;
}

}  // namespace

uint64_t EncodePieces(const Layout& layout, const uint8_t* matrix, Run pieces, uint8_t* stream,
                      uint64_t side_at) {
  const size_t row_bytes = layout.columns * kValueBytes;
  for (uint64_t at = pieces.first; at < pieces.end; ++at) {
    const uint64_t band = at / BandPieces(layout);
    const uint64_t piece = at % BandPieces(layout);
    const uint64_t slab = FirstSlabOf(layout, piece);
    const uint32_t rows = RowsOfBand(layout, band);
    const uint8_t* values = matrix + band * kBandRows * row_bytes + slab * kSlabValueBytes;
    if (piece == layout.band_tiles) {
      for (uint32_t row = 0; row < rows; ++row) {
        std::memcpy(stream + EdgeAt(layout, band * kBandRows + row), values + row * row_bytes,
                    layout.edge_columns * kValueBytes);
      }
      continue;
    }
    const TileToCode tile = {values,
                             row_bytes,
                             rows,
                             SlabsOfTile(layout, piece),
                             stream + BasesAt(layout, band, piece),
                             stream + SlabAt(layout, band, slab),
                             stream + side_at};
    const Entry entry = CodeTile(tile, side_at);
    StoreUnaligned(stream + EntryAt(layout, band, piece), PackEntry(entry));
    side_at += SideBytes(entry, rows * tile.slabs);
  }
  return side_at;
}

}  // namespace hans_npu::cpu::flat::HANS_NPU_PATH
HANS_NPU_PATH_END
