// What tiling tells the dense kernels, and how they lay out their workspaces.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "hans_npu/portable.h"

namespace hans_npu::dense {

// A block's place depends on the sizes of all before it. So in each round a core encodes some
// blocks into its slab of the workspace, learns what the other cores wrote, and moves the slab into
// place.
struct EncodePlan {
  Layout layout;
  uint64_t words;
  uint32_t cores;
  uint32_t share_blocks;  // The most that one core encodes in one round.
};

constexpr uint32_t kMaxShareBlocks = 64;
constexpr uint32_t kMaxEncodeCores = 64;

// The workspace starts with two lists of the slabs' sizes, which rounds use in turn.
constexpr uint32_t kSizeListBytes = kMaxEncodeCores * sizeof(uint64_t);

HANS_NPU_SHARED uint64_t SlabAt(const EncodePlan& plan, uint32_t core) {
  return 2 * kSizeListBytes +
         uint64_t{core} * plan.share_blocks * kBlockWords * plan.layout.word_bytes;
}

// The output is rows of `row_words`. With indices, each starts at its index times `row_words`;
// without, there is one, which starts at `first_word`. A piece is the part of one row that lies in
// one block.
struct DecodePlan {
  Layout layout;
  uint64_t stream_bytes;
  uint64_t least_words;  // A stream that holds fewer is refused.
  uint64_t first_word;
  uint64_t row_words;
  uint64_t index_limit;
  uint64_t row_pieces;  // Enough for any row, so a row's last may be empty.
  uint64_t rows;
  uint64_t cores;
};

// On an A2, each core has room in the workspace for all of a block's planes but the top one.
HANS_NPU_SHARED uint64_t SparePlanesAt(const Layout& layout, uint32_t core) {
  return uint64_t{core} * (layout.word_bytes - 1) * kBlockWords;
}

}  // namespace hans_npu::dense
