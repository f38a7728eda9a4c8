// How a kernel reports bad data: it cannot raise, so it adds 1 to the caller's `status` word.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/sync.h"

namespace hans_npu {

// `status` may be null. `scratch` is one block of UB that nothing else uses; call this at most once
// on each core, or give each call its own block.
__aicore__ inline void ReportBadData(GM_ADDR status, const AscendC::LocalTensor<int32_t>& scratch) {
  if (status == nullptr) return;
  scratch.SetValue(0, 1);
  Fence<HardEvent::S_MTE3>();
  AddAtomically(status, scratch, 1);
}

}  // namespace hans_npu
