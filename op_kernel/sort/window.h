// Merges the starts of up to four sorted lists in UB.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/sort/steps.h"

namespace hans_npu::sort {

// The next `ready` records of a list, from `head` on.
struct Window {
  Records records;
  uint32_t head = 0;
  uint32_t ready = 0;

  __aicore__ inline Records Head() const { return records[head * kRecordWords]; }
  __aicore__ inline void Take(uint32_t count) {
    head += count;
    ready -= count;
  }
};

// Only MrgSort can read from the middle of a block, and it needs two lists. The second is the
// first's last record again, which ends up past those that are kept.
__aicore__ inline uint32_t CopySome(const Records& to, Window& window, uint16_t count) {
  const Records last = window.Head()[(count - 1) * kRecordWords];
  const uint16_t lengths[a2::kMergeWays] = {count, 1};
  AscendC::MrgSort(to, AscendC::MrgSortSrcList<float>(window.Head(), last, last, last),
                   AscendC::MrgSort4Info(lengths, false, 0b11, 1));
  Fence<HardEvent::V_S>();
  window.Take(count);
  return count;
}

// Merges from 1 to `most` records, waits for them, and returns how many. MrgSort stops only when a
// list runs out, so it is shown no more of each than keeps it within `most`.
template <typename AnyWindow>
__aicore__ inline uint32_t MergeSome(const Records& to, AnyWindow (&windows)[a2::kMergeWays],
                                     uint32_t most) {
  Window* live[a2::kMergeWays] = {};
  uint32_t ways = 0;
  uint32_t ready = 0;
  for (Window& window : windows) {
    if (window.ready > 0) live[ways++] = &window;
    ready += window.ready;
  }
  if (ways <= 1) return CopySome(to, *live[0], static_cast<uint16_t>(Lesser(ready, most)));

  const uint32_t shown = ready <= most ? ready : CeilDiv(most, ways);
  uint16_t lengths[a2::kMergeWays] = {};
  for (uint32_t way = 0; way < ways; ++way)
    lengths[way] = static_cast<uint16_t>(Lesser(live[way]->ready, shown));
  AscendC::MrgSort(
      to,
      AscendC::MrgSortSrcList<float>(live[0]->Head(), live[1]->Head(),
                                     live[Lesser(2U, ways - 1)]->Head(), live[ways - 1]->Head()),
      AscendC::MrgSort4Info(lengths, true, (1U << ways) - 1, 1));
  Fence<HardEvent::V_S>();
  uint16_t taken[a2::kMergeWays] = {};
  AscendC::GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
  uint32_t merged = 0;
  for (uint32_t way = 0; way < ways; ++way) {
    live[way]->Take(taken[way]);
    merged += taken[way];
  }
  return merged;
}

}  // namespace hans_npu::sort
