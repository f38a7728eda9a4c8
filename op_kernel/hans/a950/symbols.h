// Parts values into symbols and mantissas. Lanes past the last value hold anything.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/hans/a950/registers.h"
#include "op_kernel/hans/finish.h"
#include "op_kernel/hans/values.h"

namespace hans_npu::hans::on_a950 {

template <typename Word>
__simd_vf__ inline void TakeSymbols(BytePointer to, __ubuf__ Word* words, uint16_t registers) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  for (uint16_t i = 0; i < registers; ++i) {
    Bytes symbols;
    LoadSymbols(symbols, words + i * kByteLanes);
    Reg::StoreAlign(to + i * kByteLanes, symbols, all);
  }
}

__simd_vf__ inline void SplitNarrow(BytePointer symbols, BytePointer mantissa, BytePointer words,
                                    uint16_t registers) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  for (uint16_t i = 0; i < registers; ++i) {
    Bytes low, top;
    Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_DINTLV_B8>(low, top, words + 2 * i * kByteLanes);
    Reg::StoreAlign(mantissa + i * kByteLanes, low, all);
    Reg::StoreAlign(symbols + i * kByteLanes, top, all);
  }
}

__simd_vf__ inline void SplitWide(BytePointer symbols, BytePointer mantissa, WordPointer words,
                                  uint16_t groups) {
  uint32_t kept_bytes = kWideMantissaBytes;
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Reg::MaskReg kept = Reg::UpdateMask<uint8_t>(kept_bytes);
  Reg::MaskReg low_bytes;
  Words pattern;
  Reg::Duplicate(pattern, kWideMantissaBits);
  Reg::Compares<uint8_t, AscendC::CMPMODE::NE>(low_bytes, View<Bytes>(pattern), uint8_t{0}, all);
  for (uint16_t i = 0; i < groups; ++i) {
    Words values, tops;
    Bytes lows;
    Reg::LoadAlign(values, words + i * kWordLanes);
    Reg::Squeeze(lows, View<Bytes>(values), low_bytes);
    Reg::StoreAlign(mantissa + i * kWideMantissaBytes, lows, kept);
    Reg::ShiftRights(tops, values, int16_t{kSymbolShift<uint32_t>}, all);
    Reg::StoreAlign<uint8_t, Reg::StoreDist::DIST_PACK4_B32>(symbols + i * kWordLanes,
                                                             View<Bytes>(tops), all);
  }
}

template <typename Word>
__aicore__ inline void Spill(finishing::Memory& ub, GM_ADDR to, GM_ADDR x, uint64_t values,
                             const Share& share) {
  using finishing::kSpillStep;
  ValueReader<Word> reader(As<Word>(ub.Get<finishing::Input>()), kSpillStep, x, values, share);
  OutputRing<uint8_t> spills(ub.Get<finishing::Spills>(), kSpillStep);
  while (!reader.Done()) {
    const auto piece = reader.Take();
    asc_vf_call<TakeSymbols<Word>>(Pointer<uint8_t>(spills.BeginFill()), Pointer<Word>(piece.words),
                                   RegistersFor(piece.count));
    reader.Release();
    Store(spills, to + (piece.first - share.begin), piece.count);
  }
}

}  // namespace hans_npu::hans::on_a950
