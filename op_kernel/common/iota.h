// Consecutive integers. CreateVecIndex would spend a barrier on every repeat, and it sets a flag
// that a second call could lose.
#pragma once

#include <cstdint>

#include "hans_npu/integer.h"
#include "kernel_operator.h"
#include "op_kernel/common/lanes.h"

namespace hans_npu {

// Continues the first `period` lanes, which are whole blocks, to `count`: each is `rise` more than
// the one a period before. Ends with a barrier.
__aicore__ inline void Continue(const LocalTensor<int32_t>& lanes, uint32_t period, int32_t rise,
                                uint32_t count) {
  AscendC::PipeBarrier<PIPE_V>();
  for (; period < count; period *= 2, rise *= 2) {
    AscendC::Adds(lanes[period], lanes, rise, Lesser(period, count - period));
    AscendC::PipeBarrier<PIPE_V>();
  }
}

// first, first + 1 and so on, for `count` lanes or one block. Ends with a barrier.
__aicore__ inline void Iota(const LocalTensor<int32_t>& lanes, int32_t first, uint32_t count) {
  constexpr uint32_t kSeed = kBlockLanes<int32_t>;
  // Byte b marks the lanes of a block whose number has bit b.
  constexpr uint32_t kLanesWithBit = 0xF0CCAA;
  AscendC::Duplicate(lanes, first, kSeed);
  for (uint32_t bit = 0; 1U << bit < kSeed; ++bit) {
    uint64_t mask[2] = {kLanesWithBit >> (8 * bit) & 0xFF, 0};
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Adds(lanes, lanes, 1 << bit, mask, 1, {1, 1, kRepeatBlocks, kRepeatBlocks});
  }
  Continue(lanes, kSeed, kSeed, count);
}

}  // namespace hans_npu
