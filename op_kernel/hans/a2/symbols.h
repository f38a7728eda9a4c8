// Takes the values' symbols, to count them or to spill them.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/hans/finish.h"
#include "op_kernel/hans/values.h"

namespace hans_npu::hans::on_a2 {

// Each word's top byte, in a 16-bit lane. May overwrite the words.
template <typename Word>
__aicore__ inline void TakeSymbols(const LocalTensor<uint16_t>& symbols,
                                   const LocalTensor<Word>& words, uint32_t count) {
  if constexpr (sizeof(Word) == sizeof(uint16_t)) {
    ShiftDown(symbols, words, kSymbolShift<Word>, count);
  } else {
    ShiftDown(words, words, kSymbolShift<Word>, count);
    AscendC::PipeBarrier<PIPE_V>();
    Convert(As<int16_t>(symbols), As<int32_t>(words), count);
  }
}

template <typename Word>
__aicore__ inline void Spill(finishing::Memory& ub, GM_ADDR to, GM_ADDR x, uint64_t values,
                             const Share& share) {
  const auto symbols = ub.Get<finishing::Symbols>();
  ValueReader<Word> reader(As<Word>(ub.Get<finishing::Input>()), finishing::kSpillStep, x, values,
                           share);
  OutputRing<uint8_t> spills(ub.Get<finishing::Spills>(), finishing::kSpillStep);
  while (!reader.Done()) {
    const auto piece = reader.Take();
    TakeSymbols(symbols, piece.words, piece.count);
    reader.Release();
    AscendC::PipeBarrier<PIPE_V>();
    Convert(As<half>(symbols), As<int16_t>(symbols), piece.count);
    AscendC::PipeBarrier<PIPE_V>();
    Convert(spills.BeginFill(), As<half>(symbols), piece.count);
    Store(spills, to + (piece.first - share.begin), piece.count);
    AscendC::PipeBarrier<PIPE_V>();
  }
}

}  // namespace hans_npu::hans::on_a2
