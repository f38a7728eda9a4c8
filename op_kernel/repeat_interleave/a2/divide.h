// Division, which the vector unit has only for floats.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/lanes.h"

namespace hans_npu::repeat {

// Divides small numbers, leaving the remainders in their place. Adding a half keeps the product
// with the rounded reciprocal well clear of a whole number.
__aicore__ inline void Divide(const LocalTensor<int32_t>& quotients,
                              const LocalTensor<int32_t>& numbers,
                              const LocalTensor<int32_t>& spare, int32_t divisor, uint32_t count) {
  const LocalTensor<float> floats = As<float>(spare);
  Convert(floats, numbers, count);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Adds(floats, floats, 0.5F, count);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Muls(floats, floats, 1.0F / static_cast<float>(divisor), count);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Cast(quotients, floats, AscendC::RoundMode::CAST_FLOOR, count);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Muls(spare, quotients, divisor, count);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Sub(numbers, numbers, spare, count);
  AscendC::PipeBarrier<PIPE_V>();
}

}  // namespace hans_npu::repeat
