// Puts values together again: the symbols from ranks or from `var`, and then the mantissas.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/hans/a950/decode_map.h"
#include "op_kernel/hans/a950/registers.h"
#include "op_kernel/hans/values.h"

namespace hans_npu::hans::on_a950::decoding {

__simd_vf__ inline void LookUpSymbols(BytePointer to, BytePointer ranks, BytePointer table,
                                      uint16_t registers) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Bytes symbol_of_rank;
  Reg::LoadAlign(symbol_of_rank, table);
  for (uint16_t i = 0; i < registers; ++i) {
    Bytes lanes, symbols;
    Reg::LoadAlign(lanes, ranks + i * kByteLanes);
    Reg::Gather(symbols, symbol_of_rank, lanes);
    Reg::StoreAlign(to + i * kByteLanes, symbols, all);
  }
}

__simd_vf__ inline void JoinNarrow(BytePointer out, BytePointer symbols, BytePointer mantissa,
                                   uint16_t registers) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  for (uint16_t i = 0; i < registers; ++i) {
    Bytes low, top;
    Reg::LoadAlign(low, mantissa + i * kByteLanes);
    Reg::LoadAlign(top, symbols + i * kByteLanes);
    Reg::StoreAlign<uint8_t, Reg::StoreDist::DIST_INTLV_B8>(out + 2 * i * kByteLanes, low, top,
                                                            all);
  }
}

__simd_vf__ inline void JoinWide(WordPointer out, BytePointer symbols, BytePointer mantissa,
                                 uint16_t groups) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Reg::MaskReg low_bytes;
  Words pattern;
  Bytes places;
  Reg::Duplicate(pattern, kWideMantissaBits);
  Reg::Compares<uint8_t, AscendC::CMPMODE::NE>(low_bytes, View<Bytes>(pattern), uint8_t{0}, all);
  Reg::Unsqueeze(places, low_bytes);
  for (uint16_t i = 0; i < groups; ++i) {
    Bytes packed, lows;
    Words values;
    Reg::LoadAlign(packed, mantissa + i * kWideMantissaBytes);
    Reg::Gather(lows, packed, places);
    Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_UNPACK4_B8>(View<Bytes>(values),
                                                            symbols + i * kWordLanes);
    Reg::ShiftLefts(values, values, int16_t{kSymbolShift<uint32_t>}, all);
    Reg::Select(View<Bytes>(values), lows, View<Bytes>(values), low_bytes);
    Reg::StoreAlign(out + i * kWordLanes, values, all);
  }
}

template <typename Word>
class Joiner {
 public:
  __aicore__ inline Joiner(Memory& ub, const LocalTensor<int32_t>& symbol_of_rank)
      : table_(Pointer<uint8_t>(ub.Get<SymbolOfRank>())),
        ranks_(Pointer<uint8_t>(ub.Get<Ranks>())),
        symbols_(Pointer<uint8_t>(ub.Get<Symbols>())) {
    asc_vf_call<NarrowTable>(table_, Pointer<uint8_t>(symbol_of_rank));
  }

  __aicore__ inline void TopsFromRanks(const LocalTensor<Word>& /*spare*/, uint32_t count,
                                       const Verdict& /*tile*/) {
    asc_vf_call<LookUpSymbols>(symbols_, ranks_, table_, RegistersFor(count));
  }

  __aicore__ inline void TopsFromSymbols(const LocalTensor<uint8_t>& symbols, uint32_t count) {
    asc_vf_call<CopyRegisters>(symbols_, Pointer<uint8_t>(symbols), RegistersFor(count));
  }

  __aicore__ inline void Join(const LocalTensor<Word>& out, const LocalTensor<uint8_t>& mantissa,
                              uint32_t count) {
    if constexpr (kNarrow<Word>) {
      asc_vf_call<JoinNarrow>(Pointer<uint8_t>(out), symbols_, Pointer<uint8_t>(mantissa),
                              RegistersFor(count));
    } else {
      asc_vf_call<JoinWide>(Pointer<uint32_t>(out), symbols_, Pointer<uint8_t>(mantissa),
                            static_cast<uint16_t>(count / kGroupValues));
    }
  }

 private:
  BytePointer table_;
  BytePointer ranks_;
  BytePointer symbols_;
};

}  // namespace hans_npu::hans::on_a950::decoding
