// What the dense codec's vector functions share. A byte has a lane to itself.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "kernel_operator.h"
#include "op_kernel/common/a950/registers.h"
#include "op_kernel/dense/staging.h"

namespace hans_npu::dense::on_a950 {

using Bytes = Reg::RegTensor<uint8_t>;
using Pairs = Reg::RegTensor<uint16_t>;
using BytePointer = __ubuf__ uint8_t*;

constexpr uint32_t kLanes = a950::kRegisterBytes;
// So one block of a bit row is the mask of one register.
static_assert(kLanes == kRowBlockEntries);
constexpr uint32_t kMaskBytes = kLanes / kByteBits;
// An unaligned load touches this much from the start of its block.
constexpr uint32_t kLoadReach = kLanes + a2::kBlockBytes;
constexpr int16_t kByteShift = kByteBits;

__aicore__ inline uint16_t RegistersFor(uint32_t bytes) {
  return static_cast<uint16_t>(CeilDiv(bytes, kLanes));
}

__simd_callee__ inline void LoadRepeated(Bytes& lanes, BytePointer byte) {
  Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_BRC_B8>(lanes, byte);
}

__simd_callee__ inline void LoadFromAnywhere(Bytes& lanes, BytePointer from,
                                             Reg::UnalignRegForLoad& held) {
  Reg::LoadUnAlignPre(held, from);
  Reg::LoadUnAlign(lanes, held, from);
}

// Sets `bit` in the lanes that a bit row marks.
__simd_callee__ inline void AddBit(Bytes& lanes, Reg::MaskReg& marked, uint32_t bit,
                                   Reg::MaskReg& all) {
  Bytes value;
  Reg::Duplicate(value, static_cast<uint8_t>(1U << bit), marked);
  Reg::Or(lanes, lanes, value, all);
}

__simd_vf__ inline void CopyBytes(BytePointer to, BytePointer from, uint32_t count,
                                  uint16_t registers) {
  for (uint16_t i = 0; i < registers; ++i) {
    Reg::MaskReg inside = Reg::UpdateMask<uint8_t>(count);
    Bytes lanes;
    Reg::LoadAlign(lanes, from + i * kLanes);
    Reg::StoreAlign(to + i * kLanes, lanes, inside);
  }
}

__simd_vf__ inline void RepeatByte(BytePointer to, BytePointer byte, uint16_t registers) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Bytes lanes;
  LoadRepeated(lanes, byte);
  for (uint16_t i = 0; i < registers; ++i) Reg::StoreAlign(to + i * kLanes, lanes, all);
}

__simd_vf__ inline void PutPair(__ubuf__ uint16_t* to, uint16_t value) {
  Reg::MaskReg all = Reg::CreateMask<uint16_t>();
  Pairs lanes;
  Reg::Duplicate(lanes, value);
  Reg::StoreAlign<uint16_t, Reg::StoreDist::DIST_FIRST_ELEMENT_B16>(to, lanes, all);
}

}  // namespace hans_npu::dense::on_a950
