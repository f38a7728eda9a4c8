// What tiling tells the flat kernels, and how they lay out their workspaces.
#pragma once

#include <cstdint>

#include "hans_npu/flat_format.h"
#include "hans_npu/matmul_plan.h"
#include "hans_npu/portable.h"
#include "hans_npu/split.h"

namespace hans_npu::flat {

constexpr uint32_t kTileValues = kBandRows * kTileColumns;
// A decoder works on this many tiles at once, so that its vector instructions are long.
constexpr uint32_t kBatchTiles = 4;

// Each core first tells the others, through a word of the workspace, how long its tiles' sides are.
struct EncodePlan {
  Layout layout;
  Split tiles;
  Split edge_rows;
};

constexpr uint32_t kMaxEncodeCores = 128;

// A stream as its caller describes it. Nothing in its bytes is trusted.
struct Source {
  Layout layout;
  uint64_t bytes;
};

// The output's rows are those that the indices name or, without any, those from `first_row` on.
struct DecodePlan {
  Source source;
  uint64_t first_row;
  Split tiles;  // Those of each index, or of each band that the range touches.
  Split rows;   // Of the output, for their edges and their indices.
};

// out (rows x columns) = x times the transposed weight. With group sizes, the stream holds `groups`
// weights, one below the other, and each multiplies its own run of the rows of x.
//
// A cube core sums one block of `out` at a time. The vector cores decode that block's rows of the
// weight, a stage of k at a time, into a ring of slots. The cube cores of a team take blocks that
// lie one below the other, so they share a ring, and all their vector cores fill it.
struct ProductPlan {
  Source source;
  uint64_t rows;
  uint64_t groups;
  Split columns;        // Each share is the width of a block; `tile` is the widest, once padded.
  uint32_t block_rows;  // The most.
  uint32_t team;
  uint32_t stage_k;  // A multiple of a tile's columns, and of cube.chunk_k.
  uint32_t slots;
  uint64_t meetings;  // The stages of the busiest team, if teams are larger than one core.
  CubeBuffers cube;
  uint32_t waits_for_decoding;  // Whether the vector cores are expected to be the slower side.
};

constexpr uint32_t kMaxRingSlots = 4;
// Each slot has a cross-core flag for either direction.
constexpr uint32_t kFullFlags = 0;
constexpr uint32_t kFreeFlags = kFullFlags + kMaxRingSlots;

HANS_NPU_SHARED uint64_t CodedColumns(const Layout& layout) {
  return layout.columns - layout.edge_columns;
}

HANS_NPU_SHARED uint32_t StageElements(const ProductPlan& plan) {
  return plan.columns.tile * plan.stage_k;
}

// After the decoded weight, L1 holds chunks of the edge or the bias, and then chunks of x.
HANS_NPU_SHARED uint32_t PlainChunkElements(const ProductPlan& plan) {
  return plan.columns.tile * kSlabColumns;
}

HANS_NPU_SHARED uint32_t XChunkElements(const ProductPlan& plan) {
  return plan.block_rows * plan.cube.chunk_k;
}

HANS_NPU_SHARED uint32_t L1ElementsBesideWeight(const ProductPlan& plan) {
  return kMatmulSlots * (PlainChunkElements(plan) + XChunkElements(plan));
}

// Where slot `slot` of the ring of team number `team` starts in the workspace.
HANS_NPU_SHARED uint64_t SlotAt(const ProductPlan& plan, uint32_t team, uint32_t slot) {
  return (uint64_t{team} * plan.slots + slot) * StageElements(plan) * kValueBytes;
}

// How `rows` of x are cut into blocks: as many as keep whole teams busy.
HANS_NPU_SHARED Split RowBlocks(uint64_t rows, uint32_t block_rows, uint32_t team) {
  const uint64_t blocks = RoundUp(CeilDiv(rows, block_rows), team);
  return {rows, a2::kFractalLines, static_cast<uint32_t>(blocks), block_rows};
}

}  // namespace hans_npu::flat
