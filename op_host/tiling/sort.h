// Chooses a sort kernel and shares its rows, runs and merges among the cores.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/sort_plan.h"
#include "op_host/tiling/launch.h"

namespace hans_npu::sort {

struct Problem {
  uint64_t rows;
  uint64_t length;
  Format format;
  bool descending;
};

// The kernel takes x, values, indices and the workspace.
Launch Tile(const Problem& problem, const Chip& chip);

}  // namespace hans_npu::sort
