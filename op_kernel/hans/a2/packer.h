// One core's bit packer. A group is one repeat of 32-bit lanes, and a tile is 64 repeats.
//
// The chip shifts all lanes by the same amount, so a shift by a group's width is a product.
#pragma once

#include <cstdint>

#include "hans_npu/hans_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/hans/a2/encode_map.h"
#include "op_kernel/hans/a2/split.h"

namespace hans_npu::hans::on_a2::encoding {

class Packer {
 public:
  __aicore__ inline Packer(Memory& ub, const LocalTensor<int32_t>& rank_of_symbol)
      : ub_(ub), rank_of_symbol_(rank_of_symbol) {
    for (uint32_t width = kMaxWidth; width > 0; --width) {
      AscendC::Duplicate(ub_.Get<WidthOfRank>(), static_cast<int32_t>(width), 1 << width);
      AscendC::Duplicate(ub_.Get<ScaleOfRank>(), 1 << width, 1 << width);
      AscendC::PipeBarrier<PIPE_V>();
    }
  }

  __aicore__ inline void Reset() {
    AscendC::Duplicate(ub_.Get<States>(), 0, kTileValues);
    AscendC::Duplicate(ub_.Get<Counters>(), -kCounterBias, kTileGroups);
  }

  // Writes the blocks that the tile in Offsets would yield, and returns their number. The states
  // and counters stay as they are, in case the tile does not fit.
  __aicore__ inline uint32_t Try(const LocalTensor<uint8_t>& payload, uint32_t groups) {
    const uint32_t count = groups * kGroupValues;
    const auto grown = ub_.Get<Grown>();
    const auto full = ub_.Get<Full>();
    FindWidths(groups);
    AscendC::Add(ub_.Get<Sums>(), ub_.Get<Counters>(), ub_.Get<Widths>(), groups);
    SpreadOverBlocks(ub_.Get<ScaleBlocks>(), ub_.Get<Scales>(), kTileGroups);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Mul(ub_.Get<Scaled>(), ub_.Get<States>(), ub_.Get<ScaleBlocks>(), kGroupValues, groups,
                 BlockPerRepeat());
    ShiftDown(full, ub_.Get<Sums>(), kCounterBits, groups);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Add(grown, ub_.Get<Scaled>(), ub_.Get<Ranks>(), count);
    AscendC::Muls(ub_.Get<Patterns>(), full, kLowHalves, groups);
    AscendC::Muls(ub_.Get<Lifts>(), full, 1 - kLift, groups);
    AscendC::PipeBarrier<PIPE_V>();
    SpreadOverBlocks(ub_.Get<PatternBlocks>(), ub_.Get<Patterns>(), kTileGroups);
    AscendC::Adds(ub_.Get<Lifts>(), ub_.Get<Lifts>(), kLift, groups);
    AscendC::PipeBarrier<PIPE_V>();
    SpreadOverBlocks(ub_.Get<LiftBlocks>(), ub_.Get<Lifts>(), kTileGroups);
    uint64_t kept = 0;
    AscendC::GatherMask(As<uint16_t>(payload), As<uint16_t>(grown),
                        As<uint16_t>(ub_.Get<PatternBlocks>()), false, 0,
                        {1, static_cast<uint16_t>(groups), kRepeatBlocks, 1}, kept);
    AscendC::PipeBarrier<PIPE_V>();
    return static_cast<uint32_t>(kept / kGroupValues);
  }

  // Takes the tile that was tried into the states, and puts its widths after its blocks.
  __aicore__ inline void Accept(const LocalTensor<uint8_t>& payload, uint32_t groups,
                                uint32_t blocks) {
    const auto lifted = ub_.Get<Scaled>();
    const auto counters = ub_.Get<Counters>();
    AscendC::Mul(lifted, ub_.Get<Grown>(), ub_.Get<LiftBlocks>(), kGroupValues, groups,
                 BlockPerRepeat());
    ShiftUp(counters, ub_.Get<Sums>(), 32 - kCounterBits, groups);
    Convert(As<int16_t>(payload[blocks * kBlockBytes]), ub_.Get<Widths>(), kTileGroups);
    AscendC::PipeBarrier<PIPE_V>();
    ShiftDown(ub_.Get<States>(), lifted, kStateBits, groups * kGroupValues);
    ShiftDown(counters, counters, 32 - kCounterBits, groups);
  }

  __aicore__ inline void WriteTail(const LocalTensor<uint8_t>& payload) {
    constexpr uint8_t kEvenLanes = 1;
    uint64_t kept = 0;
    AscendC::GatherMask(As<uint16_t>(payload), As<uint16_t>(ub_.Get<States>()), kEvenLanes, false,
                        0, {1, kTileGroups, kRepeatBlocks, 0}, kept);
    AscendC::Adds(As<int32_t>(payload[kStatesBytes]), ub_.Get<Counters>(), kCounterBias,
                  kTileGroups);
  }

 private:
  // Counters are kept one short. A counter plus a width then carries out of four bits exactly when
  // the group is full, and those four bits are the next counter.
  static constexpr int32_t kCounterBias = 1;
  static constexpr uint32_t kCounterBits = 4;
  // The GatherMask pattern for the low half of every 32-bit lane.
  static constexpr int32_t kLowHalves = 0x55555555;
  // Every state is shifted down by 16, so those of groups that are not full are lifted first.
  static constexpr int32_t kLift = 1 << kStateBits;

  __aicore__ inline void FindWidths(uint32_t groups) {
    const auto maxima = As<float>(ub_.Get<BlockMaxima>());
    const auto widest = ub_.Get<Widest>();
    LookUp(ub_.Get<Ranks>(), rank_of_symbol_, ub_.Get<Offsets>(), groups * kGroupValues);
    if (groups < kTileGroups) AscendC::Duplicate(ub_.Get<Widths>(), 0, kTileGroups);
    AscendC::PipeBarrier<PIPE_V>();
    // Two block reductions take a sixth of the time of one whole reduction. They exist only for
    // floats, which order as the ranks with the same bits do.
    AscendC::BlockReduceMax(maxima, As<float>(ub_.Get<Ranks>()), groups, kGroupValues, 1, 1,
                            kRepeatBlocks);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::BlockReduceMax(As<float>(widest), maxima, CeilDiv(groups, kRepeatBlocks), kGroupValues,
                            1, 1, kRepeatBlocks);
    AscendC::PipeBarrier<PIPE_V>();
    ShiftUp(widest, widest, kInt32Shift, groups);
    AscendC::PipeBarrier<PIPE_V>();
    LookUp(ub_.Get<Widths>(), ub_.Get<WidthOfRank>(), widest, groups);
    LookUp(ub_.Get<Scales>(), ub_.Get<ScaleOfRank>(), widest, groups);
    AscendC::PipeBarrier<PIPE_V>();
  }

  Memory& ub_;
  LocalTensor<int32_t> rank_of_symbol_;
};

struct Steps {
  using Memory = encoding::Memory;
  using CountRows = encoding::CountRows;
  using Input = encoding::Input;
  using Mantissas = encoding::Mantissas;
  using Payloads = encoding::Payloads;
  using Record = encoding::Record;
  using Status = encoding::Status;
  using Packer = encoding::Packer;

  template <typename Word>
  __aicore__ static inline void Prepare(Memory& ub) {
    PrepareToSplit<Word>(ub);
  }

  template <typename Word>
  __aicore__ static inline void Split(Memory& ub, const LocalTensor<uint8_t>& mantissa,
                                      const LocalTensor<Word>& words, uint32_t count) {
    SplitValues(ub, mantissa, words, count);
  }
};

}  // namespace hans_npu::hans::on_a2::encoding
