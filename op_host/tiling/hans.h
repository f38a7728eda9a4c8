// Launches for the HANS kernels. Buffer sizes have been checked against hans_format.h already.
#pragma once

#include <cstdint>
#include <optional>

#include "hans_npu/chip.h"
#include "op_host/tiling/launch.h"

namespace hans_npu::hans {

struct Problem {
  uint64_t values;
  uint32_t item_bytes;
  uint64_t fixed_bytes;
  uint64_t var_bytes;
  bool reshuff;
};

// They run in this order and share one workspace. Each needs all that the one before wrote, and
// separate launches give that without SyncAll, which concurrent streams can deadlock.
struct EncodeLaunches {
  std::optional<Launch> count;
  Launch encode;
  Launch finish;
};

// `cores` is the most that the stream may have.
EncodeLaunches PlanEncode(const Problem& problem, bool statistic, uint32_t cores, const Chip& chip);

Launch PlanDecode(const Problem& problem, const Chip& chip);

}  // namespace hans_npu::hans
