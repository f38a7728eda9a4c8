// One core's bit unpacker, which undoes tiles last to first. A group is one repeat of 32-bit lanes.
//
// The chip shifts all lanes by the same amount. So a state is shifted down by its group's width in
// two steps: a product lifts what remains into the high half, and the next tile brings that down.
#pragma once

#include <cstdint>

#include "hans_npu/hans_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/hans/a2/decode_map.h"
#include "op_kernel/hans/a2/join.h"

namespace hans_npu::hans::on_a2::decoding {

class Unpacker {
 public:
  __aicore__ inline explicit Unpacker(Memory& ub) : ub_(ub) {
    for (uint32_t width = 1; width <= kMaxWidth; ++width) {
      ub_.Get<MaskOfWidth>().SetValue(width, (1 << width) - 1);
      ub_.Get<LiftOfWidth>().SetValue(width, 1 << (kStateBits - width));
    }
  }

  // Returns whether all counters lie between 0 and `most`.
  __aicore__ inline bool ReadTail(const LocalTensor<uint8_t>& tail, int32_t most) {
    const auto lifted = ub_.Get<Lifted>();
    const auto counters = ub_.Get<Counters>();
    Convert(counters, As<int32_t>(tail[kStatesBytes]), kTileGroups);
    Widen(ub_, lifted, tail, kTileValues);
    ShiftUp(lifted, lifted, kStateBits, kTileValues);
    Fence<HardEvent::S_V>();  // Also for the constructor's tables.
    Ask(kLargeEnough, counters, AscendC::CMPMODE::GE, 0);
    Ask(kSmallEnough, counters, AscendC::CMPMODE::LE, most);
    Fence<HardEvent::V_S>();
    return (Answer(kLargeEnough) & Answer(kSmallEnough)) == kAllGroups;
  }

  // Starts on a tile's widths. Judge gives the result, and the tile after it can be unpacked
  // between the two. That way the next fetch, whose size is not known before, hides behind vector
  // work.
  __aicore__ inline void Inspect(const LocalTensor<uint8_t>& stored_widths, uint32_t groups,
                                 bool first_tile) {
    const auto widths = ub_.Get<Widths>();
    Convert(widths, As<int16_t>(stored_widths), kTileGroups);
    AscendC::PipeBarrier<PIPE_V>();
    Fence<HardEvent::S_V>();
    Ask(kLargeEnough, widths, AscendC::CMPMODE::GE, 1);
    Ask(kSmallEnough, widths, AscendC::CMPMODE::LE, kMaxWidth);
    Ask(kPairs, widths, AscendC::CMPMODE::LE, kMaxPairWidth);
    if (groups < kTileGroups) Ask(kAbsent, widths, AscendC::CMPMODE::EQ, 0);
    // A full group kept at most its width, and any other more. In the first tile each kept just it.
    AscendC::Compare(Slot(kKeptLittle), ub_.Get<Counters>(), widths,
                     first_tile ? AscendC::CMPMODE::EQ : AscendC::CMPMODE::LE, kTileGroups);
    inspected_.Set();
  }

  __aicore__ inline Verdict Judge(uint32_t groups, bool first_tile) {
    inspected_.Wait();
    const uint64_t present = kAllGroups >> (kTileGroups - groups);
    const uint64_t kept_little = Answer(kKeptLittle);
    const bool pairs = Answer(kPairs) == kAllGroups;
    const bool valid = Answer(kLargeEnough) == present &&
                       (pairs || Answer(kSmallEnough) == kAllGroups) &&
                       (groups == kTileGroups || Answer(kAbsent) == ~present) &&
                       (!first_tile || kept_little == kAllGroups);
    const uint64_t full = first_tile ? 0 : kept_little & present;
    return {valid, CountBlocks(full), pairs, full};
  }

  // Takes the widths, once they are judged valid, off the counters, and makes the factors from
  // them.
  __aicore__ inline void AcceptWidths(uint32_t groups) {
    const auto offsets = ub_.Get<WidthOffsets>();
    const auto less = ub_.Get<Less>();
    Convert(offsets, ub_.Get<Widths>(), groups);
    AscendC::Sub(less, ub_.Get<Counters>(), ub_.Get<Widths>(), groups);
    AscendC::PipeBarrier<PIPE_V>();
    ShiftUp(offsets, offsets, kInt32Shift, groups);
    AscendC::Adds(ub_.Get<Refilled>(), less, float{int32_t{kStateBits}}, groups);
    AscendC::PipeBarrier<PIPE_V>();
    LookUp(ub_.Get<Masks>(), ub_.Get<MaskOfWidth>(), offsets, groups);
    LookUp(ub_.Get<Lifts>(), ub_.Get<LiftOfWidth>(), offsets, groups);
    AscendC::Select(ub_.Get<Counters>(), Slot(kKeptLittle), ub_.Get<Refilled>(), less,
                    AscendC::SELMODE::VSEL_CMPMASK_SPR, groups);
    AscendC::PipeBarrier<PIPE_V>();
    SpreadOverBlocks(ub_.Get<MaskBlocks>(), ub_.Get<Masks>(), kTileGroups);
    SpreadOverBlocks(ub_.Get<LiftBlocks>(), ub_.Get<Lifts>(), kTileGroups);
  }

  // Leaves the tile's ranks in Ranks.
  __aicore__ inline void TakeRanks(const LocalTensor<uint8_t>& stored_blocks, uint32_t groups,
                                   const Verdict& tile) {
    Refill(stored_blocks, groups, tile.full);
    const auto states = ub_.Get<States>();
    const auto ranks = ub_.Get<Ranks>();
    const auto lifted = ub_.Get<Lifted>();
    AscendC::And(As<uint16_t>(ranks), As<uint16_t>(states), As<uint16_t>(ub_.Get<MaskBlocks>()),
                 kRepeatLanes<uint16_t>, groups, BlockPerRepeat());
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Sub(lifted, states, ranks, groups * kGroupValues);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Mul(lifted, lifted, ub_.Get<LiftBlocks>(), kGroupValues, groups, BlockPerRepeat());
  }

 private:
  static constexpr uint64_t kAllGroups = ~uint64_t{0};

  // Each has a block of Verdicts, for a bit from each group.
  enum Question : uint8_t { kLargeEnough, kSmallEnough, kPairs, kAbsent, kKeptLittle };

  __aicore__ static inline uint32_t CountBlocks(uint64_t full) {
    return static_cast<uint32_t>(AscendC::ScalarGetCountOfValue<1>(full));
  }

  // Brings the states down, except that a full group's stays above its block.
  __aicore__ inline void Refill(const LocalTensor<uint8_t>& stored_blocks, uint32_t groups,
                                uint64_t full) {
    const auto states = ub_.Get<States>();
    const auto lifted = ub_.Get<Lifted>();
    const auto blocks = ub_.Get<Blocks>();
    ShiftDown(states, lifted, kStateBits, groups * kGroupValues);
    if (full != 0) Widen(ub_, blocks, stored_blocks, CountBlocks(full) * kGroupValues);
    // An instruction for each run of full groups is cheaper than a prefix sum and a gather.
    for (uint32_t block = 0; full != 0;) {
      const auto begin = static_cast<uint32_t>(AscendC::ScalarGetSFFValue<1>(full));
      const uint64_t later = full & (full + (uint64_t{1} << begin));
      const uint32_t run = CountBlocks(full ^ later);
      AscendC::Add(states[begin * kGroupValues], lifted[begin * kGroupValues],
                   blocks[block * kGroupValues], kGroupValues, run,
                   {1, 1, 1, kRepeatBlocks, kRepeatBlocks, kRepeatBlocks});
      block += run;
      full = later;
    }
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline LocalTensor<uint8_t> Slot(Question question) {
    return ub_.Get<Verdicts>()[question * a2::kBlockBytes];
  }
  __aicore__ inline void Ask(Question question, const LocalTensor<float>& values,
                             AscendC::CMPMODE mode, int32_t bound) {
    AscendC::CompareScalar(Slot(question), values, static_cast<float>(bound), mode, kTileGroups);
  }
  __aicore__ inline uint64_t Answer(Question question) {
    return As<uint64_t>(Slot(question)).GetValue(0);
  }

  Memory& ub_;
  Event<HardEvent::V_S> inspected_;
};

template <typename Value>
struct Steps {
  using Word = Value;
  using Memory = decoding::Memory;
  using Header = decoding::Header;
  using Payloads = decoding::Payloads;
  using Status = decoding::Status;
  using Mantissas = decoding::Mantissas<Word>;
  using Output = decoding::Output<Word>;
  using Joiner = decoding::Joiner<Word>;
  using Unpacker = decoding::Unpacker;
  using Verdict = decoding::Verdict;
};

}  // namespace hans_npu::hans::on_a2::decoding
