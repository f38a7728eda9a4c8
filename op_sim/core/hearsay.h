// What a pipe knows of other cores' progress, through the cross-core flags that have reached it.
// Clocks are copied at every event, so they hold only the number of a report kept here.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "op_sim/core/stamp.h"

namespace hans_npu::sim {

class Hearsay {
 public:
  using News = std::vector<std::pair<uint32_t, Finished>>;  // In the order of the cores.

  // Adds all that a clock of `core` knows.
  void Tell(News& news, uint32_t core, const Clock& clock) const;
  uint32_t Keep(News news);
  // Returns the number of what both know together.
  uint32_t Join(uint32_t first, uint32_t second);
  // Null if nothing is known of that core.
  const Finished* Of(uint32_t heard, uint32_t core) const;

  // Whether a clock of core `own` knows that `core` has finished the instruction.
  bool Covers(uint32_t own, const Clock& clock, uint32_t core, Stamp stamp) const {
    if (core == own) return clock.Covers(stamp);
    const Finished* finished = Of(clock.heard, core);
    return finished != nullptr && stamp <= (*finished)[PipeOf(stamp)];
  }

 private:
  std::deque<News> kept_ = {{}};
};

}  // namespace hans_npu::sim
