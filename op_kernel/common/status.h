// How a kernel reports bad data: it cannot raise, so it adds 1 to the caller's `status` word.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/sync.h"

namespace hans_npu {

// `status` may be null. `scratch` is one block of UB that nothing else uses.
__aicore__ inline void ReportBadData(GM_ADDR status, const AscendC::LocalTensor<int32_t>& scratch) {
  if (status == nullptr) return;
  Fence<HardEvent::MTE3_S>();  // The caller's last S_MTE3 flag may still be set.
  scratch.SetValue(0, 1);
  Fence<HardEvent::S_MTE3>();
  AddAtomically(status, scratch, 1);
}

}  // namespace hans_npu
