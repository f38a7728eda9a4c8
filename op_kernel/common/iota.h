// Consecutive integers. CreateVecIndex alone would spend a barrier on every repeat.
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

// first, first + 1 and so on, for `count` lanes or one block. Its first block is written by scalar
// code, so earlier work on `lanes` must be ordered before the scalar pipe. Ends with a barrier.
__aicore__ inline void Iota(const LocalTensor<int32_t>& lanes, int32_t first, uint32_t count) {
  constexpr uint32_t kSeed = kBlockLanes<int32_t>;
  AscendC::CreateVecIndex(lanes, first, kSeed);
  Continue(lanes, kSeed, kSeed, count);
}

}  // namespace hans_npu
