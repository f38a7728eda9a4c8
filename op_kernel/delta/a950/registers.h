// What the delta kernels' vector functions share.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "kernel_operator.h"
#include "op_kernel/common/a950/registers.h"

namespace hans_npu::delta::on_a950 {

using Bytes = Reg::RegTensor<uint8_t>;
using Pairs = Reg::RegTensor<uint16_t>;
using Quads = Reg::RegTensor<uint32_t>;
using BytePointer = __ubuf__ uint8_t*;
using PairPointer = __ubuf__ uint16_t*;
using QuadPointer = __ubuf__ uint32_t*;

constexpr uint32_t kPairLanes = a950::kRegisterBytes / sizeof(uint16_t);
constexpr uint32_t kQuadLanes = a950::kRegisterBytes / sizeof(uint32_t);
constexpr int16_t kQuadBits = 32;

// Runs the vector function Step<word_bytes>::Run.
template <template <uint32_t> class Step, uint32_t kWordBytes = sizeof(uint64_t),
          typename... Arguments>
__aicore__ inline void CallForWords(uint32_t word_bytes, Arguments... arguments) {
  if (word_bytes == kWordBytes) {
    asc_vf_call<Step<kWordBytes>::Run>(arguments...);
  } else if constexpr (kWordBytes > 1) {
    CallForWords<Step, kWordBytes / 2>(word_bytes, arguments...);
  }
}

__simd_callee__ inline void LoadWidened(Quads& lanes, PairPointer from) {
  Reg::LoadAlign<uint16_t, Reg::LoadDist::DIST_UNPACK_B16>(View<Pairs>(lanes), from);
}

__simd_callee__ inline void StoreSum(QuadPointer to, Quads& lanes, Reg::MaskReg& all) {
  Quads sum;
  Reg::Reduce<Reg::ReduceType::SUM>(sum, lanes, all);
  Reg::StoreAlign<uint32_t, Reg::StoreDist::DIST_FIRST_ELEMENT_B32>(to, sum, all);
}

// Words of 64 bits are two registers, since the chip only emulates such lanes.
struct Halves {
  Quads low;
  Quads high;
};

// Turns the places of 64-bit words into those of their halves.
__simd_callee__ inline void HalvesAt(Halves& at, Quads& places, Reg::MaskReg& inside) {
  Reg::ShiftLefts(at.low, places, int16_t{1}, inside);
  Reg::Adds(at.high, at.low, 1U, inside);
}

__simd_callee__ inline void GatherHalves(Halves& words, QuadPointer block, Halves& at,
                                         Reg::MaskReg& inside) {
  Reg::Gather(words.low, block, at.low, inside);
  Reg::Gather(words.high, block, at.high, inside);
}

// 1 where `a` is less than `b`, and 0 elsewhere.
__simd_callee__ inline void OneIfLess(Quads& ones, Quads& a, Quads& b, Reg::MaskReg& inside) {
  Reg::MaskReg less;
  Reg::Compare<uint32_t, AscendC::CMPMODE::LT>(less, a, b, inside);
  Reg::Duplicate(ones, 1U, less);
}

}  // namespace hans_npu::delta::on_a950
