// Dot products straight from a block's planes: the weight's words exist only in registers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "op_cpu/dense/dot.h"

namespace hans_npu::cpu::dense {

// Words `first` to `first + count` of a bf16 or fp32 weight, all in one block. These two and
// `columns` are multiples of kDotColumns, and x has from 1 to kMostAtOnce rows.
struct PlaneDots {
  ConstPlanes planes;
  const Offsets& offsets;
  uint64_t first;
  uint32_t count;
  size_t columns;
  const DotInput& x;
  float* sums;  // Those of the first word's row and on, each row's for all of x together.
};

// Adds to each row's sums in the order of its columns, in steps that only the row and block set.
HANS_NPU_DECLARE_PER_PATH(void AddPlaneDots(const Layout& layout, const PlaneDots& dots,
                                            Upcoming& upcoming);)

}  // namespace hans_npu::cpu::dense
