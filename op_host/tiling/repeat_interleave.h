// Chooses a repeat_interleave kernel and shares its output among the cores.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "op_host/tiling/launch.h"

namespace hans_npu::repeat {

// The fields mean what they do in Plan.
struct Problem {
  uint64_t batches;
  uint64_t rows;
  uint64_t row_bytes;
  uint64_t total;
  uint32_t count_bytes;
};

// The kernel takes x, repeats, out, status and the workspace.
Launch Tile(const Problem& problem, const Chip& chip);

}  // namespace hans_npu::repeat
