// A stamp names one executed instruction: its place in its core's program, its line and its pipe.
// On one core, a later instruction has the larger stamp.
#pragma once

#include <array>
#include <cstdint>

#include "op_sim/api/types.h"
#include "op_sim/core/launch.h"

namespace hans_npu::sim {

using Stamp = uint64_t;

constexpr uint32_t kPipeBits = 3;
constexpr uint32_t kLineBits = 17;
constexpr uint32_t kMaxLines = 1U << kLineBits;

constexpr Stamp MakeStamp(uint64_t sequence, uint32_t line, pipe_t pipe) {
  return (sequence << kLineBits | line) << kPipeBits | pipe;
}
constexpr pipe_t PipeOf(Stamp stamp) { return static_cast<pipe_t>(stamp % (1U << kPipeBits)); }
constexpr uint32_t LineOf(Stamp stamp) { return (stamp >> kPipeBits) % kMaxLines; }

// For each pipe, the last of its instructions that is known to have finished.
struct Clock {
  std::array<Stamp, kPipes> finished{};

  bool Covers(Stamp stamp) const { return stamp <= finished[PipeOf(stamp)]; }
  void Join(const Clock& other) {
    for (int pipe = 0; pipe < kPipes; ++pipe) {
      if (other.finished[pipe] > finished[pipe]) finished[pipe] = other.finished[pipe];
    }
  }
};

}  // namespace hans_npu::sim
