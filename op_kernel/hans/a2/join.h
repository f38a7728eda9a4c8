// Puts values together again: the top bytes from ranks or from `var`, and then the mantissas.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/hans/a2/decode_map.h"
#include "op_kernel/hans/values.h"

namespace hans_npu::hans::on_a2::decoding {

// Zero-extends 16-bit lanes, `count` a multiple of 32. The chip's only way leads through float.
__aicore__ inline void Widen(Memory& ub, const LocalTensor<int32_t>& to,
                             const LocalTensor<uint8_t>& from, uint32_t count) {
  Convert(As<float>(to), As<int16_t>(from), count);
  AscendC::PipeBarrier<PIPE_V>();
  Convert(to, As<float>(to), count);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::And(As<uint16_t>(to), As<uint16_t>(to), As<uint16_t>(ub.Get<LowHalves>()),
               kRepeatLanes<uint16_t>, CeilDiv(count, kRepeatLanes<int32_t>), SameEveryRepeat());
  AscendC::PipeBarrier<PIPE_V>();
}

template <typename Word>
class Joiner {
 public:
  __aicore__ inline Joiner(Memory& ub, const LocalTensor<int32_t>& symbol_of_rank) : ub_(ub) {
    const auto tops = ub_.Get<TopOfRank>();
    AscendC::Duplicate(ub_.Get<LowHalves>(), 0xFFFF, LowHalves::kCount);
    ShiftUp(tops, symbol_of_rank, kSymbolShift<Word>, kSymbols);
    if constexpr (kNarrow<Word>) {
      BuildPairs();
    } else {
      // Keeps lanes 0, 2, 3 and 4 of every six.
      const auto pattern = ub_.Get<JoinPattern>();
      pattern.SetValue(0, 0xD75D75D75D75D75D);
      pattern.SetValue(1, 0x5D75D75D75D75D75);
      pattern.SetValue(2, 0x75D75D75D75D75D7);
      Fence<HardEvent::S_V>();
    }
  }

  // `spare` holds a word for each value.
  __aicore__ inline void TopsFromRanks(const LocalTensor<Word>& spare, uint32_t count,
                                       const Verdict& tile) {
    const auto ranks = ub_.Get<Ranks>();
    const auto offsets = ub_.Get<Offsets>();
    if (kNarrow<Word> && tile.pairs) {
      Convert(As<int16_t>(spare), ranks, count);
      AscendC::PipeBarrier<PIPE_V>();
      // Leaves first * kPairPitch + second in the high half, and the first alone in the low half.
      AscendC::Muls(ranks, As<int32_t>(spare), int32_t{1 + (kPairPitch << 16)}, count / 2);
      AscendC::PipeBarrier<PIPE_V>();
      ShiftDown(offsets, ranks, 16 - kInt32Shift, count / 2);
      AscendC::PipeBarrier<PIPE_V>();
      LookUp(ub_.Get<Tops>(), ub_.Get<TopsOfPair>(), offsets, count / 2);
    } else {
      ShiftUp(offsets, ranks, kInt32Shift, count);
      AscendC::PipeBarrier<PIPE_V>();
      LookUp(As<Word>(ub_.Get<Tops>()), As<Word>(ub_.Get<TopOfRank>()), offsets, count);
    }
  }

  __aicore__ inline void TopsFromSymbols(const LocalTensor<uint8_t>& symbols, uint32_t count) {
    const auto halves = As<half>(ub_.Get<Lifted>());
    const auto words = As<std::make_signed_t<Word>>(ub_.Get<Offsets>());
    Convert(halves, symbols, count);
    AscendC::PipeBarrier<PIPE_V>();
    Convert(words, halves, count);
    AscendC::PipeBarrier<PIPE_V>();
    ShiftUp(As<Word>(ub_.Get<Tops>()), As<Word>(words), kSymbolShift<Word>, count);
  }

  __aicore__ inline void Join(const LocalTensor<Word>& out, const LocalTensor<uint8_t>& mantissa,
                              uint32_t count) {
    const auto tops = As<uint16_t>(ub_.Get<Tops>());
    const auto lows = ub_.Get<Lows>();
    if constexpr (kNarrow<Word>) {
      const auto halves = As<half>(tops[kTileValues]);
      Convert(halves, mantissa, count);
      AscendC::PipeBarrier<PIPE_V>();
      Convert(As<int16_t>(lows), halves, count);
    } else {
      AscendC::PipeBarrier<PIPE_V>();
      SpreadThreeBytesOverFour(lows, mantissa, count);
    }
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Or(As<uint16_t>(out), tops, As<uint16_t>(lows),
                count * sizeof(Word) / sizeof(uint16_t));
  }

 private:
  __aicore__ inline void BuildPairs() {
    const auto firsts = ub_.Get<Ranks>();
    const auto seconds = ub_.Get<States>();
    AscendC::PipeBarrier<PIPE_V>();
    SpreadOverBlocks(firsts, ub_.Get<TopOfRank>(), kPairRanks);
    ShiftUp(seconds, ub_.Get<TopOfRank>(), 16, kPairRanks);
    AscendC::PipeBarrier<PIPE_V>();
    for (uint32_t column = 0; column < kPairRanks; column += kRepeatLanes<int32_t>) {
      AscendC::Add(ub_.Get<TopsOfPair>()[column], seconds[column], firsts, kRepeatLanes<int32_t>,
                   kPairRanks, {1, 1, 0, kPairPitch / kBlockLanes<int32_t>, 0, 1});
    }
  }

  // Two mantissas are three 16-bit lanes a, b, c. Nothing expands, so each lane is doubled, and
  // GatherMask thins a a b b c c out to the words (a b) and (b c), each with one byte too many.
  __aicore__ inline void SpreadThreeBytesOverFour(const LocalTensor<int32_t>& lows,
                                                  const LocalTensor<uint8_t>& mantissa,
                                                  uint32_t count) {
    constexpr uint32_t kGroupLanes = kGroupValues * 3;
    const auto groups = static_cast<uint16_t>(count / kGroupValues);
    Widen(ub_, lows, mantissa, count * 3 / 2);
    AscendC::Muls(lows, lows, 0x10001, count * 3 / 2);
    AscendC::PipeBarrier<PIPE_V>();
    uint64_t kept = 0;
    AscendC::GatherMask(As<uint16_t>(lows), As<uint16_t>(lows),
                        As<uint16_t>(ub_.Get<JoinPattern>()), true, kGroupLanes,
                        {1, groups, kGroupLanes / kBlockLanes<uint16_t>, 0}, kept);
    AscendC::PipeBarrier<PIPE_V>();
    uint64_t even_lanes[2] = {0x5555555555555555, 0};
    AscendC::ShiftLeft(As<uint32_t>(lows), As<uint32_t>(lows), 8U, even_lanes, groups,
                       {1, 1, kRepeatBlocks, kRepeatBlocks});
    AscendC::PipeBarrier<PIPE_V>();
    ShiftDown(lows, lows, 8, count);
  }

  Memory& ub_;
};

}  // namespace hans_npu::hans::on_a2::decoding
