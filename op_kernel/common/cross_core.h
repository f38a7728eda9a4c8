// Flags between the cores of a mixed kernel. A signal goes out once the earlier work on its pipe is
// done. On an Atlas A2 or A3, a wait holds back all that the core would issue after it.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/sync.h"

namespace hans_npu {

enum class Reach : uint8_t {
  kSameKind = 0,    // Every launched core of this kind, once all of them have signalled.
  kPartners = 2,    // From a cube core to both its vector cores, or from both of them to it.
  kOnePartner = 4,  // Only on a 950: between a cube core and one of its vector cores.
};

// What a cube core calls a flag that reaches one partner.
__aicore__ inline uint32_t FlagOfPartner(uint32_t flag, uint32_t partner) {
  constexpr uint32_t kFlagsOfPartner = 16;
  return partner * kFlagsOfPartner + flag;
}

template <Reach kReach, pipe_t kPipe>
__aicore__ inline void Signal(uint32_t flag HANS_NPU_AND_CALLER) {
  AscendC::CrossCoreSetFlag<static_cast<uint8_t>(kReach), kPipe>(static_cast<uint16_t>(flag));
}

__aicore__ inline void AwaitSignal(uint32_t flag HANS_NPU_AND_CALLER) {
  AscendC::CrossCoreWaitFlag(static_cast<uint16_t>(flag));
}

// On a 950, holds back only this pipe.
template <Reach kReach, pipe_t kPipe>
__aicore__ inline void AwaitSignal(uint32_t flag HANS_NPU_AND_CALLER) {
  AscendC::CrossCoreWaitFlag<static_cast<uint8_t>(kReach), kPipe>(static_cast<uint16_t>(flag));
}

}  // namespace hans_npu
