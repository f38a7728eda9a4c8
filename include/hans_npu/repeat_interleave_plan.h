// What the repeat_interleave kernels are told. The input is (batches, rows, row bytes) and there is
// a count for each row. One count for all rows is the case where each row is a batch.
#pragma once

#include <cstdint>

#include "hans_npu/split.h"

namespace hans_npu::repeat {

// The vector unit sums counts a tile at a time, into one sum for each group.
constexpr uint32_t kCountTile = 2048;
constexpr uint32_t kCountGroup = 64;
// Each core publishes the sum of its slice of the counts in a block of the workspace.
constexpr uint32_t kMaxCores = 64;

// On an A2, narrow rows with small counts are spread into slots of at most this many lanes.
constexpr uint32_t kMostSlotLanes = 1024;
// Others are gathered lane by lane, this many lanes at a time.
constexpr uint32_t kTileLanes = 4096;
// Batches are packed into a tile only up to this many rows, which scalar code may have to walk.
constexpr uint32_t kMaxPackedRows = 512;
// Wide rows are copied between tiles of this size, in pieces if they are very wide.
constexpr uint32_t kTileBytes = 32 * 1024;
constexpr uint32_t kMostPieceBytes = kTileBytes / 2;
// On an A2, a tile of rows whose gaps are closed. It holds 16 at least: they end on a block.
constexpr uint32_t kPackedTileBytes = 27 * 1024;
constexpr uint32_t kMostPackedRowBytes = kPackedTileBytes / 16;

// A row's 2-byte lanes while it is spread. Each byte of an odd row gets a lane of its own.
HANS_NPU_SHARED uint32_t SpreadLanes(uint64_t row_bytes) {
  return static_cast<uint32_t>(row_bytes % 2 == 0 ? row_bytes / 2 : row_bytes);
}

struct Plan {
  uint64_t batches;
  uint64_t rows;
  uint64_t row_bytes;
  uint64_t total;  // Rows in a batch of the output, which is what the counts must sum to.
  // Rows of the output, numbered through all batches and then through all pieces.
  Split outputs;
  Split slices;          // The counts that each core sums. With one slice, every core sums it.
  uint32_t count_bytes;  // 4 or 8, or 0 if there is no tensor and the one count is `total`.
  uint32_t piece_bytes;  // Rows are cut into pieces of this size, the last maybe shorter.
  uint32_t lane_bytes;   // Narrow rows only: 4, 2 or 1.
  uint32_t packed;       // Narrow rows on an A2: whole batches in a tile, or 0 if they are cut up.
  uint32_t most_spread;  // Narrow rows on an A2: they are spread if no count is greater.
};

}  // namespace hans_npu::repeat
