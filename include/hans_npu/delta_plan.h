// What tiling tells the delta kernels, and how they lay out their workspaces.
#pragma once

#include <cstdint>

#include "hans_npu/delta_format.h"

namespace hans_npu::delta {

// The largest 950 has 72. With a multiple of 16, a list of reports is whole lines of memory.
constexpr uint32_t kMaxCores = 80;

// What a core tells the others when they meet. The last two are the sums of fingerprints.
enum class Report : uint8_t { kBytes, kDenseFloor, kBase, kBody };
constexpr uint32_t kReportFields = 4;
constexpr uint32_t kReportBytes = kReportFields * sizeof(uint64_t);
// A workspace starts with two lists of reports, which meetings use in turn.
constexpr uint32_t kReportListBytes = kMaxCores * kReportBytes;
constexpr uint32_t kReportsEnd = 2 * kReportListBytes;

struct FingerprintPlan {
  uint64_t bytes;
  uint64_t cores;
};

// A block's place depends on the sizes of all before it. So in each round a core codes some blocks
// into its slab of the workspace, learns what the others wrote, and moves the slab into place.
struct EncodePlan {
  Layout layout;
  uint64_t bytes;
  uint32_t cores;
  uint32_t share_blocks;  // The most that one core codes in one round.
};

constexpr uint32_t kMaxShareBlocks = 32;

HANS_NPU_SHARED uint64_t SlabAt(const EncodePlan& plan, uint32_t core) {
  return kReportsEnd + uint64_t{core} * plan.share_blocks * kBlockBytes;
}

// A launch that does not check fingerprints still keeps inside its buffers.
enum class Task : uint16_t { kCheck, kApply, kCheckAndApply };

struct DecodePlan {
  Layout layout;
  uint64_t bytes;
  uint64_t stream_bytes;
  uint32_t cores;
  Task task;
  uint16_t in_place;
};

}  // namespace hans_npu::delta
