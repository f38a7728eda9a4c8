// Cuts a matrix product into tiles for the cube cores.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/matmul_plan.h"
#include "op_host/tiling/launch.h"

namespace hans_npu {

// C (m x n) = A (m x k) B (k x n), `batch` times. All three are contiguous.
struct MatmulProblem {
  MatmulType type;
  bool wide_result;  // float32 or int32. int8 has no other result.
  uint64_t batch;
  uint64_t m;
  uint64_t n;
  uint64_t k;
  bool transpose_a;  // Stored as k x m.
  bool transpose_b;  // Stored as n x k.
  bool batched_a;    // Otherwise one matrix serves the whole batch.
  bool batched_b;
};

// Throws std::invalid_argument unless every size is from 1 to 2^32 - 1.
MatmulPlan PlanMatmul(const MatmulProblem& problem, const Chip& chip);

Launch LaunchMatmul(const MatmulPlan& plan, const Chip& chip);

}  // namespace hans_npu
