// The first of the encoder's kernels: each block counts the symbols of its share into its own row.
// Histograms takes 256 symbols at a time, whatever they are.
#pragma once

#include <cstdint>

#include "hans_npu/hans_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/hans/a950/registers.h"
#include "op_kernel/hans/values.h"

namespace hans_npu::hans::on_a950::counting {

constexpr uint32_t kPieceBytes = 32768;
static_assert(kPieceBytes / sizeof(uint16_t) <= UINT16_MAX, "a piece is counted in 16 bits");

using Input = Region<uint8_t, 2 * kPieceBytes, UbStart>;
using Counts = Region<uint32_t, kSymbols, Input>;

template <Reg::HighLowPart kPart>
__simd_callee__ inline void AddBins(WordPointer counts, Halves& bins, Reg::MaskReg& all) {
  Words more, total;
  Reg::UnPack<uint32_t, uint16_t, kPart>(more, bins);
  Reg::LoadAlign(total, counts);
  Reg::Add(total, total, more, all);
  Reg::Mins(total, total, kMaxCount, all);
  Reg::StoreAlign(counts, total, all);
}

template <typename Word>
__simd_vf__ inline void CountPiece(WordPointer counts, __ubuf__ Word* words, uint32_t count,
                                   uint16_t registers) {
  constexpr auto kPlain = Reg::HistogramsType::FREQUENCY;
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Halves lower, upper;
  Reg::Duplicate(lower, uint16_t{0});
  Reg::Duplicate(upper, uint16_t{0});
  for (uint16_t i = 0; i < registers; ++i) {
    Reg::MaskReg inside = Reg::UpdateMask<uint8_t>(count);
    Bytes symbols;
    LoadSymbols(symbols, words + i * kByteLanes);
    Reg::Histograms<uint8_t, uint16_t, Reg::HistogramsBinType::BIN0, kPlain>(lower, symbols,
                                                                             inside);
    Reg::Histograms<uint8_t, uint16_t, Reg::HistogramsBinType::BIN1, kPlain>(upper, symbols,
                                                                             inside);
  }
  AddBins<Reg::HighLowPart::LOWEST>(counts, lower, all);
  AddBins<Reg::HighLowPart::HIGHEST>(counts + kWordLanes, lower, all);
  AddBins<Reg::HighLowPart::LOWEST>(counts + 2 * kWordLanes, upper, all);
  AddBins<Reg::HighLowPart::HIGHEST>(counts + 3 * kWordLanes, upper, all);
}

template <typename Word>
__aicore__ inline void Run(GM_ADDR x, GM_ADDR workspace, const CountPlan& plan) {
  const auto block = static_cast<uint32_t>(AscendC::GetBlockIdx());
  Ub<Counts> ub;
  const auto counts = ub.Get<Counts>();
  asc_vf_call<ClearRegisters>(Pointer<uint8_t>(counts), RegistersFor(kCountsBytes));
  ValueReader<Word> reader(As<Word>(ub.Get<Input>()), kPieceBytes / sizeof(Word), x, plan.values,
                           ShareOf(plan.split, block));
  while (!reader.Done()) {
    const auto piece = reader.Take();
    asc_vf_call<CountPiece<Word>>(Pointer<uint32_t>(counts), Pointer<Word>(piece.words),
                                  piece.count, RegistersFor(piece.count));
    reader.Release();
  }
  Fence<HardEvent::V_MTE3>();
  StoreBytes(workspace + kCountsOffset + block * kCountsBytes, counts, kCountsBytes);
}

}  // namespace hans_npu::hans::on_a950::counting
