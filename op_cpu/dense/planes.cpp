#include "op_cpu/dense/planes.h"

#include <algorithm>

namespace hans_npu::cpu::dense {

Offsets::Offsets(Arrangement arrangement, const uint8_t* offsets, uint32_t period)
    : period_(std::max(period, 1U)) {
  const uint32_t shift = OffsetShift(arrangement);
  shifted_.assign(period_ + kRun, static_cast<uint16_t>(offsets[0] << shift));
  if (period == 0) return;
  for (uint32_t at = 0; at < period; ++at) shifted_[at] = offsets[at] << shift;
  for (uint32_t at = period; at < shifted_.size(); at += kPeriodStep) {
    std::copy_n(&shifted_[at - period], kPeriodStep, &shifted_[at]);
  }
}

}  // namespace hans_npu::cpu::dense
