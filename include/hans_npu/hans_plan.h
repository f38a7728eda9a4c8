// What the HANS kernels are told. A stream's cores are a property of its bytes; the chip's cores
// that run a kernel are called blocks, and block b takes the stream's cores b, b + blocks, ...
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/hans_format.h"
#include "hans_npu/split.h"

namespace hans_npu::hans {

// The encoder's workspace starts with a record for each of the stream's cores, the bytes of its
// payload and the symbols that it spills. A row of counts for each counting block follows.
constexpr uint32_t kRecordBytes = a2::kBlockBytes;
constexpr uint32_t kCountsOffset = 4 * a2::kGmLineBytes;
constexpr uint32_t kCountsBytes = kSymbols * sizeof(int32_t);
constexpr uint32_t kMaxCountRows = kMaxCores;
static_assert(kMaxCores * kRecordBytes <= kCountsOffset);

struct CountPlan {
  Split split;  // Of the padded values.
  uint64_t values;
  uint64_t item_bytes;
};

struct EncodePlan {
  uint64_t values;
  uint64_t room;
  uint64_t var_bytes;
  uint64_t staging_offset;  // With reshuff, payloads wait in the workspace until all are sized.
  uint64_t staging_pitch;
  uint32_t item_bytes;
  uint32_t cores;
  uint32_t count_rows;  // 0 if the pdf is given.
  uint32_t reshuff;
};

HANS_NPU_SHARED uint64_t StagingOffset(const EncodePlan& plan, uint32_t core) {
  return plan.staging_offset + core * plan.staging_pitch;
}

struct DecodePlan {
  uint64_t values;
  uint64_t fixed_bytes;
  uint64_t var_bytes;
  uint32_t item_bytes;
  uint32_t reshuff;
};

}  // namespace hans_npu::hans
