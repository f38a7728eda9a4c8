// How narrow rows lie in UB while they are spread.
//
// A tile's rows are cut into 16 strips, one for each lane of a block. In its strip a row has a slot
// of whole blocks, with room for as many copies as the greatest count asks for.
#pragma once

#include <cstdint>

#include "hans_npu/repeat_interleave_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/transpose.h"
#include "op_kernel/common/ub.h"

namespace hans_npu::repeat {

constexpr uint32_t kStrips = kSquareSide;
// A block of lanes has one word of the pattern that says which of them to keep.
constexpr uint32_t kWordBits = kBlockLanes<uint16_t>;
constexpr uint32_t kMostStripBlocks = kMostSlotLanes / kWordBits;
constexpr uint32_t kMostStripInputLanes = 256;
// Strips start an odd number of blocks apart, so that no two meet in a group of UB banks.
constexpr uint32_t kMostTileBlocks = kStrips * (kMostStripBlocks | 1);

struct Slots {
  // `shared` lets several rows have one slot, which needs their counts to be equal.
  __aicore__ inline Slots(uint64_t row_bytes, uint32_t most_copies, bool shared)
      : row_lanes(SpreadLanes(row_bytes)),
        lane_bytes(static_cast<uint32_t>(row_bytes) / row_lanes),
        copies(most_copies),
        rows(shared ? Greater(4 * kWordBits / (copies * row_lanes), 1U) : 1),
        blocks(CeilDiv(rows * copies * row_lanes, kWordBits)),
        per_strip(Lesser(kMostStripBlocks / blocks, kMostStripInputLanes / (rows * row_lanes))),
        strip_rows(per_strip * rows),
        pitch(per_strip * blocks | 1) {}

  __aicore__ inline uint32_t TileRows() const { return kStrips * strip_rows; }

  // From the start of a tile to the end of the copies of its first `count` rows.
  __aicore__ inline uint32_t LanesOf(uint32_t count) const {
    const uint32_t strip = (count - 1) / strip_rows;
    const uint32_t row = (count - 1) % strip_rows;
    return (strip * pitch + row / rows * blocks) * kWordBits +
           (row % rows + 1) * copies * row_lanes;
  }

  uint32_t row_lanes;
  uint32_t lane_bytes;  // In global memory.
  uint32_t copies;
  uint32_t rows;    // In a slot.
  uint32_t blocks;  // In a slot.
  uint32_t per_strip;
  uint32_t strip_rows;
  uint32_t pitch;  // Of the strips, in blocks.
};

}  // namespace hans_npu::repeat
