// Cuts a product with a flat weight into blocks, and sizes the ring that feeds them.
#pragma once

#include <cstdint>
#include <optional>

#include "hans_npu/chip.h"
#include "hans_npu/flat_plan.h"
#include "op_host/tiling/launch.h"

namespace hans_npu::flat {

// out (m x n) = x (m x k) times the transpose of a weight (n x k), or of each group's.
struct ProductProblem {
  uint64_t m;
  uint64_t n;
  uint64_t k;
  std::optional<uint64_t> groups;  // How many sizes the kernel will find on the device, if any.
  uint64_t stream_bytes;
};

// Throws std::invalid_argument for a size of 2^32 or more.
ProductPlan PlanProduct(const ProductProblem& problem, const Chip& chip);

// Takes x, stream, group_sizes, bias, out, workspace and status.
Launch LaunchProduct(const ProductPlan& plan, const Chip& chip);

}  // namespace hans_npu::flat
