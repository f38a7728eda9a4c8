// What every kernel with vector functions needs.
#pragma once

#include "kernel_operator.h"

namespace hans_npu {

namespace Reg = AscendC::Reg;

// A vector function takes pointers, not tensors.
template <typename To, typename From>
__aicore__ inline __ubuf__ To* Pointer(const AscendC::LocalTensor<From>& tensor) {
  return reinterpret_cast<__ubuf__ To*>(tensor.GetPhyAddr());
}

// The same register, with lanes of another type.
template <typename To, typename From>
__simd_callee__ inline To& View(From& lanes) {
  return reinterpret_cast<To&>(lanes);
}

}  // namespace hans_npu
