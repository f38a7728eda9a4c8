// What the HANS vector functions share. A register holds the symbols or ranks of four groups, the
// states of two, or one number for each group of a tile.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/hans_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/a950/registers.h"
#include "op_kernel/hans/values.h"

namespace hans_npu::hans::on_a950 {

using Bytes = Reg::RegTensor<uint8_t>;
using Halves = Reg::RegTensor<uint16_t>;
using Shifts = Reg::RegTensor<int16_t>;
using Words = Reg::RegTensor<uint32_t>;
using BytePointer = __ubuf__ uint8_t*;
using HalfPointer = __ubuf__ uint16_t*;
using WordPointer = __ubuf__ uint32_t*;

constexpr uint32_t kByteLanes = a950::kRegisterBytes;
constexpr uint32_t kHalfLanes = kByteLanes / sizeof(uint16_t);
constexpr uint32_t kWordLanes = kByteLanes / sizeof(uint32_t);
static_assert(kByteLanes == kSymbols && kWordLanes == kTileGroups && kWordLanes == kGroupValues);
constexpr uint16_t kStateRegisters = kTileValues / kHalfLanes;
// The mantissas of a register of 32-bit values.
constexpr uint32_t kWideMantissaBytes = kWordLanes * kLowBytes<uint32_t>;
constexpr uint32_t kWideMantissaBits = (1U << kSymbolShift<uint32_t>)-1;

// A spread has each group's number once for each block of its states, so that a load which fills a
// block from each element gives every state the number of its group.
constexpr uint32_t kSpreadStep = kByteLanes / a2::kBlockBytes;
constexpr uint32_t kSpreadHalves = kStateRegisters * kSpreadStep;

__aicore__ inline uint16_t RegistersFor(uint32_t bytes) {
  return static_cast<uint16_t>(CeilDiv(bytes, kByteLanes));
}

// The numbers are below 2^16.
__simd_callee__ inline void StoreSpread(HalfPointer spread, Words& numbers, Reg::MaskReg& all) {
  Words twice;
  Reg::ShiftLefts(twice, numbers, int16_t{16}, all);
  Reg::Or(twice, twice, numbers, all);
  Reg::StoreAlign<uint32_t, Reg::StoreDist::DIST_INTLV_B32>(reinterpret_cast<WordPointer>(spread),
                                                            twice, twice, all);
}

__simd_callee__ inline void LoadSpread(Halves& numbers, HalfPointer spread, uint16_t index) {
  Reg::LoadAlign<uint16_t, Reg::LoadDist::DIST_E2B_B16>(numbers, spread + index * kSpreadStep);
}

__simd_callee__ inline void StoreSum(WordPointer to, Words& numbers, Reg::MaskReg& all) {
  Words sum;
  Reg::Reduce<Reg::ReduceType::SUM>(sum, numbers, all);
  Reg::StoreAlign<uint32_t, Reg::StoreDist::DIST_FIRST_ELEMENT_B32>(to, sum, all);
}

// The top bytes of the 256 values from `words` on.
template <typename Word>
__simd_callee__ inline void LoadSymbols(Bytes& symbols, __ubuf__ Word* words) {
  Bytes lower;
  if constexpr (kNarrow<Word>) {
    Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_DINTLV_B8>(lower, symbols,
                                                           reinterpret_cast<BytePointer>(words));
  } else {
    Bytes first, second;
    Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_DINTLV_B8>(lower, first,
                                                           reinterpret_cast<BytePointer>(words));
    Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_DINTLV_B8>(
        lower, second, reinterpret_cast<BytePointer>(words + kByteLanes / 2));
    Reg::DeInterleave(lower, symbols, first, second);
  }
}

// Makes a table that one register holds from 256 int32 below 256.
__simd_vf__ inline void NarrowTable(BytePointer table, BytePointer entries) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Bytes first, second, low, unused;
  Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_DINTLV_B8>(first, unused, entries);
  Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_DINTLV_B8>(second, unused, entries + 2 * kByteLanes);
  Reg::DeInterleave(low, unused, first, second);
  Reg::StoreAlign(table, low, all);
}

__simd_vf__ inline void CopyRegisters(BytePointer to, BytePointer from, uint16_t registers) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  for (uint16_t i = 0; i < registers; ++i) {
    Bytes lanes;
    Reg::LoadAlign(lanes, from + i * kByteLanes);
    Reg::StoreAlign(to + i * kByteLanes, lanes, all);
  }
}

__simd_vf__ inline void ClearRegisters(BytePointer to, uint16_t registers) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Bytes zeros;
  Reg::Duplicate(zeros, uint8_t{0});
  for (uint16_t i = 0; i < registers; ++i) Reg::StoreAlign(to + i * kByteLanes, zeros, all);
}

}  // namespace hans_npu::hans::on_a950
