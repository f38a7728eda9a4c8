// What the sort kernels are told. The input is `rows` contiguous rows of `length` values.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/split.h"

namespace hans_npu::sort {

// The most values that a core sorts without leaving UB.
constexpr uint32_t kTile = 4096;
// A record's payload is twice the value's index plus one bit, and must fit int32.
constexpr uint64_t kMaxLength = uint64_t{1} << 30;

enum class Format : uint32_t { kHalf, kBfloat16, kFloat };

struct Plan {
  Split rows;  // The rows that one core sorts alone, a tile of them at a time.
  // Long rows that do not go evenly into the cores come last, and all cores sort them together.
  Split shared_rows;
  Split shared_runs;    // What each core sorts in UB, numbered through those rows.
  Split shared_values;  // What each core writes in a merge pass.
  uint32_t length;
  uint32_t run;  // Values in a run: a short row rounded up for Sort32, or part of a long one.
  Format format;
  uint32_t descending;
};

// Four-way passes that turn runs of `run` into one of `length`.
HANS_NPU_SHARED uint32_t MergePasses(uint64_t run, uint64_t length) {
  uint32_t passes = 0;
  for (; run < length; run *= a2::kMergeWays) ++passes;
  return passes;
}

}  // namespace hans_npu::sort
