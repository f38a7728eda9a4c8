// What a decoder hands to a chip's own steps: a few tiles, loaded into UB and checked.
#pragma once

#include <cstdint>

#include "hans_npu/flat_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/flat/tile.h"

namespace hans_npu::flat {

// Some rows of a tile. They keep their places in UB, where the other rows are arbitrary.
struct Piece {
  Tile tile;
  uint32_t first_row;
  uint32_t rows;
};

// Each buffer has room for whole tiles, one after the other.
struct Batch {
  uint32_t count = 0;
  Piece pieces[kBatchTiles];
  Entry entries[kBatchTiles];
  Words bodies;
  LocalTensor<uint8_t> bases;  // A block for each tile.
  Words sides;
};

// How a batch's values come out. Strides count blocks, each of which is 16 columns of one row.
template <uint32_t kTileStride, uint32_t kQuarterStride, uint32_t kRowStride>
struct Order {
  static constexpr uint32_t kTile = kTileStride;
  static constexpr uint32_t kQuarter = kQuarterStride;
  static constexpr uint32_t kRow = kRowStride;

  __aicore__ static inline constexpr uint32_t At(uint32_t tile, uint32_t row, uint32_t column) {
    return (tile * kTile + column / kLineWords * kQuarter + row * kRow) * kLineWords +
           column % kLineWords;
  }
};

// The cube's own order.
using InFractals = Order<kTileQuarters * kBandRows, kBandRows, 1>;
// The tiles side by side. A spare block puts each row in another group of banks than the last.
using InRows = Order<kTileQuarters, 1, kBatchTiles * kTileQuarters + 1>;

namespace decoding {

constexpr uint32_t kSlots = 2;
constexpr uint32_t kBatchBodyWords = kBatchTiles * kTileBodyWords;
constexpr uint32_t kBatchSideWords = kBatchTiles * kTileSideWords;
constexpr uint32_t kBatchBaseBytes = kBatchTiles * a2::kBlockBytes;
constexpr uint32_t kOutputWords = kBandRows * InRows::kRow * kLineWords;

// The start of the map of UB. A chip's steps add their own regions, and then the outputs.
using Bodies = Region<uint16_t, kSlots * kBatchBodyWords, UbStart>;
using Bases = Region<uint8_t, kSlots * kBatchBaseBytes, Bodies>;
using Entries = Region<uint64_t, kBatchTiles * kBlockLanes<uint64_t>, Bases>;
using Report = Region<int32_t, 1, Entries>;

template <typename Previous>
using SidesAfter = Region<uint16_t, kSlots * kBatchSideWords, Previous>;
template <typename Previous>
using OutputsAfter = Region<uint16_t, kSlots * kOutputWords, Previous>;

}  // namespace decoding
}  // namespace hans_npu::flat
