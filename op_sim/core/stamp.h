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
constexpr uint64_t SequenceOf(Stamp stamp) { return stamp >> (kPipeBits + kLineBits); }

// For each pipe of a core, the last of its instructions that is known to have finished.
using Finished = std::array<Stamp, kPipes>;

inline void Advance(Finished& known, const Finished& other) {
  for (int pipe = 0; pipe < kPipes; ++pipe) {
    if (other[pipe] > known[pipe]) known[pipe] = other[pipe];
  }
}

struct Clock {
  Finished finished{};
  uint32_t heard = 0;  // The same for other cores: see Hearsay.

  bool Covers(Stamp stamp) const { return stamp <= finished[PipeOf(stamp)]; }
};

}  // namespace hans_npu::sim
