// The core-and-loop splitter that the vector kernels' tilings share.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/split.h"

namespace hans_npu {

// An item is whatever the kernel counts: a byte, a value, a row, a block.
struct Work {
  uint64_t total;
  uint64_t grain = 1;
  uint64_t ub_bytes_per_item = 0;  // Over all of the kernel's buffers; 0 leaves the tile unbounded.
  uint64_t ub_bytes_fixed = 0;     // What the kernel holds whatever the tile.
  uint64_t least_share = 0;        // Fewer items than this are not worth starting a core for.
};

// The tile is the smallest that needs no more turns than the largest that fits UB, so that a
// core's last turn is not a sliver. Throws std::invalid_argument if not even one grain fits.
Split SplitWork(const Work& work, const Chip& chip);

}  // namespace hans_npu
