// What the two kernels for narrow rows share on an Ascend 950.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/a950/registers.h"
#include "op_kernel/repeat_interleave/a950/sums.h"
#include "op_kernel/repeat_interleave/kernel.h"

namespace hans_npu::repeat::on_a950 {

using Bytes = Reg::RegTensor<uint8_t>;
using Words = Reg::RegTensor<uint16_t>;
constexpr uint16_t kWordLanes = a950::kRegisterBytes / sizeof(uint16_t);

constexpr uint32_t kOutputBytes = 24 * 1024;
// A tile's last load and store may run past it, but must stay out of the other slot.
constexpr uint32_t kSlackBytes = 2 * a950::kRegisterBytes;
using NarrowInputs = Region<uint8_t, 2 * (kTileBytes + kSlackBytes), Shared>;
using NarrowOutputs = Region<uint8_t, 2 * (kOutputBytes + kSlackBytes), NarrowInputs>;

// Numbers the lanes from `first`, and divides those numbers.
__simd_callee__ inline void DivideLanes(Words& quotients, Words& remainders, int16_t first,
                                        uint16_t divisor, Reg::MaskReg& all) {
  Words divisors, products;
  // Arange counts only in signed lanes.
  Reg::Arange(reinterpret_cast<Reg::RegTensor<int16_t>&>(remainders), first);
  Reg::Duplicate(divisors, divisor);
  Reg::Div(quotients, remainders, divisors, all);
  Reg::Mul(products, quotients, divisors, all);
  Reg::Sub(remainders, remainders, products, all);
}

}  // namespace hans_npu::repeat::on_a950
