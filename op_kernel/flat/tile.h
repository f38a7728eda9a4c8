// A tile's sizes, and how its planes and its values lie in UB.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/flat_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/lanes.h"

namespace hans_npu::flat {

// A line is one block of UB, so a band's plane is one fractal of 16-bit words.
static_assert(kLineBytes == a2::kBlockBytes && kBandRows == a2::kFractalLines);

using Words = LocalTensor<uint16_t>;
constexpr uint32_t kLineWords = kBlockLanes<uint16_t>;
constexpr uint32_t kPlaneWords = kBandRows * kLineWords;
constexpr uint32_t kTileBodyWords = kTileSlabs * kSlabPlanes * kPlaneWords;
constexpr uint32_t kTileSideWords = kTileSlabs * kPlaneWords;
static_assert(kMaxExceptions * kExceptionBytes <= kTileSideWords * sizeof(uint16_t));

// A slab's columns come in quarters of 16. Word i of a line serves column i of each.
constexpr uint32_t kQuarters = kSlabColumns / kLineWords;
constexpr uint32_t kTileQuarters = kTileSlabs * kQuarters;
constexpr uint32_t kByteBits = 8;
constexpr uint32_t kCodeBits = kStepBits + 1;
constexpr uint32_t kTopCodeShift = 16 - kCodeBits;

// Where a quarter's code lies in a word of codes, and its extra in a word of extras.
__aicore__ inline constexpr uint32_t CodeShift(uint32_t quarter) {
  return quarter % 2 * kByteBits + quarter / 2 * kCodeBits;
}

struct Tile {
  uint64_t band;
  uint64_t index;  // Within the band.
  uint32_t rows;
  uint32_t slabs;

  __aicore__ inline uint32_t Lines() const { return rows * slabs; }
  __aicore__ inline uint32_t Columns() const { return slabs * kSlabColumns; }
};

__aicore__ inline Tile TileOf(const Layout& layout, uint64_t band, uint64_t index) {
  return {band, index, RowsOfBand(layout, band), SlabsOfTile(layout, index)};
}

__aicore__ inline uint64_t BodyAt(const Layout& layout, const Tile& tile) {
  return SlabAt(layout, tile.band, tile.index * kTileSlabs);
}

// The byte at which a value lies in a plain matrix of the layout's width.
__aicore__ inline uint64_t ValueAt(const Layout& layout, uint64_t row, uint64_t column) {
  return (row * layout.columns + column) * kValueBytes;
}

}  // namespace hans_npu::flat
