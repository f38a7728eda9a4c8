#include "op_cpu/dense/planes.h"

#include <algorithm>

namespace hans_npu::cpu::dense {

Offsets::Offsets(Arrangement arrangement, const uint8_t* offsets, uint32_t period)
    : period_(std::max(period, 1U)), shifted_(period + kRun) {
  const uint32_t shift = OffsetShift(arrangement);
  uint16_t* shifted = shifted_.data();
  if (period == 0) {
    std::fill_n(shifted, kRun, offsets[0] << shift);
    return;
  }
  for (uint32_t at = 0; at < period; ++at) shifted[at] = offsets[at] << shift;
  for (size_t at = 0; at < kRun; at += kPeriodStep) {
    std::copy_n(shifted + at, kPeriodStep, shifted + period + at);
  }
}

}  // namespace hans_npu::cpu::dense
