// Copies between global memory and UB that take any address and any length.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/sync.h"

namespace hans_npu {

template <typename T>
__aicore__ inline AscendC::GlobalTensor<T> GlobalAt(GM_ADDR address) {
  AscendC::GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
  return tensor;
}

// Leaves arbitrary bytes in the rest of the last 32-byte block.
template <typename T>
__aicore__ inline void LoadBytes(const AscendC::LocalTensor<T>& to, GM_ADDR from,
                                 uint32_t bytes HANS_NPU_AND_CALLER) {
  AscendC::DataCopyPad(to.template ReinterpretCast<uint8_t>(), GlobalAt<uint8_t>(from),
                       AscendC::DataCopyExtParams{1, bytes, 0, 0, 0},
                       AscendC::DataCopyPadExtParams<uint8_t>{false, 0, 0, 0});
}

// Writes exactly `bytes`.
template <typename T>
__aicore__ inline void StoreBytes(GM_ADDR to, const AscendC::LocalTensor<T>& from,
                                  uint32_t bytes HANS_NPU_AND_CALLER) {
  AscendC::DataCopyPad(GlobalAt<uint8_t>(to), from.template ReinterpretCast<uint8_t>(),
                       AscendC::DataCopyExtParams{1, bytes, 0, 0, 0});
}

// Fills a ring's next slot from global memory.
template <typename Ring>
__aicore__ inline void Load(Ring& ring, GM_ADDR from, uint32_t bytes HANS_NPU_AND_CALLER) {
  LoadBytes(ring.BeginFill(), from, bytes);
  ring.EndFill();
}

// Ends the filling of a ring's slot, and copies it out.
template <typename Ring>
__aicore__ inline void Store(Ring& ring, GM_ADDR to, uint32_t bytes HANS_NPU_AND_CALLER) {
  ring.EndFill();
  StoreBytes(to, ring.BeginUse(), bytes);
  ring.EndUse();
}

// Adds to `count` words that other cores may be adding to as well.
__aicore__ inline void AddAtomically(GM_ADDR to, const AscendC::LocalTensor<int32_t>& from,
                                     uint32_t count HANS_NPU_AND_CALLER) {
  const uint32_t bytes = count * sizeof(int32_t);
  AscendC::SetAtomicAdd<int32_t>();
  AscendC::DataCopyPad(GlobalAt<int32_t>(to), from, AscendC::DataCopyExtParams{1, bytes, 0, 0, 0});
  AscendC::SetAtomicNone();
}

}  // namespace hans_npu
