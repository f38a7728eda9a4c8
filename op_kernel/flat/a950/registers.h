// What the flat codec's vector functions share.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "kernel_operator.h"
#include "op_kernel/flat/tile.h"

namespace hans_npu::flat::on_a950 {

namespace Reg = AscendC::Reg;

constexpr uint32_t kRegisterLines = a950::kRegisterBytes / kLineBytes;
constexpr uint32_t kRegisterWords = kRegisterLines * kLineWords;

template <typename To, typename From>
__aicore__ inline __ubuf__ To* Pointer(const LocalTensor<From>& tensor) {
  return reinterpret_cast<__ubuf__ To*>(tensor.GetPhyAddr());
}

}  // namespace hans_npu::flat::on_a950
