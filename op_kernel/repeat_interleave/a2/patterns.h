// The pattern that keeps, of each slot, as many copies as its row's count says.
//
// A word of it depends only on how many of the slot's wanted lanes are left at its block. So it is
// looked up in a ramp: zeros, then 0, 1, 11, 111 and so on in binary, then words of all ones.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/iota.h"
#include "op_kernel/repeat_interleave/a2/divide.h"
#include "op_kernel/repeat_interleave/a2/packer.h"

namespace hans_npu::repeat {

class Patterns {
  static constexpr int32_t kWordBytes = sizeof(uint16_t);

  using Ramp = Region<uint16_t, 2 * kMostSlotLanes + kWordBits, Packer::Map>;
  // For each word: the offset of its row's count, and its offset in the ramp if that count is 0.
  using CountOfWord = Region<int32_t, kMostTileBlocks, Ramp>;
  using FootOfWord = Region<int32_t, kMostTileBlocks, CountOfWord>;
  using Offsets = Region<int32_t, kMostTileBlocks, FootOfWord>;

 public:
  using Map = Offsets;

  // For tiles of up to `rows` rows. Until the next barrier it uses `spare`, which is a tile's size.
  template <typename Whole>
  __aicore__ inline Patterns(Ub<Whole>& ub, const Slots& slots, uint32_t rows, uint32_t count_bytes,
                             const LocalTensor<int32_t>& spare)
      : slots_(slots),
        ramp_(ub.template Get<Ramp>()),
        count_of_word_(ub.template Get<CountOfWord>()),
        foot_of_word_(ub.template Get<FootOfWord>()),
        offsets_(ub.template Get<Offsets>()) {
    MakeRamp();
    MakeTables(WordsOf(rows), count_bytes, spare, spare[kMostTileBlocks]);
  }

  // Every copy of every row. The gaps between slots and between strips are still dropped.
  __aicore__ inline void KeepAll(const LocalTensor<uint16_t>& pattern, uint32_t rows) const {
    const auto lanes = static_cast<int32_t>(slots_.rows * slots_.copies * slots_.row_lanes);
    AscendC::Adds(offsets_, foot_of_word_, lanes * kWordBytes, WordsOf(rows));
    AscendC::PipeBarrier<PIPE_V>();
    LookUp(pattern, ramp_, offsets_, WordsOf(rows));
  }

  // The counts are known to be small, so the low half of an int64 is all of it.
  __aicore__ inline void KeepCounted(const LocalTensor<uint16_t>& pattern,
                                     const LocalTensor<int32_t>& counts, uint32_t rows) const {
    const uint32_t words = WordsOf(rows);
    LookUp(offsets_, counts, count_of_word_, words);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Muls(offsets_, offsets_, static_cast<int32_t>(slots_.row_lanes) * kWordBytes, words);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Add(offsets_, offsets_, foot_of_word_, words);
    AscendC::PipeBarrier<PIPE_V>();
    LookUp(pattern, ramp_, offsets_, words);
  }

 private:
  __aicore__ inline uint32_t WordsOf(uint32_t rows) const {
    return CeilDiv(slots_.LanesOf(rows), kWordBits);
  }

  __aicore__ inline void MakeRamp() const {
    const uint32_t lanes = slots_.blocks * kWordBits;
    AscendC::Duplicate(ramp_, uint16_t{0}, lanes);
    AscendC::Duplicate(ramp_[lanes + kWordBits], uint16_t{UINT16_MAX}, lanes);
    for (uint32_t bits = 0; bits < kWordBits; ++bits)
      ramp_.SetValue(lanes + bits, static_cast<uint16_t>((1U << bits) - 1));
    Fence<HardEvent::S_V>();
  }

  // A word in the gap after a strip counts as lying past the end of the strip's first slot.
  __aicore__ inline void MakeTables(uint32_t words, uint32_t count_bytes,
                                    const LocalTensor<int32_t>& strip,
                                    const LocalTensor<int32_t>& in_gap) const {
    const LocalTensor<int32_t> slot = count_of_word_;
    const LocalTensor<int32_t> block = foot_of_word_;
    const auto blocks = static_cast<int32_t>(slots_.blocks);
    const auto per_strip = static_cast<int32_t>(slots_.per_strip);
    Iota(block, 0, words);
    Divide(strip, block, offsets_, static_cast<int32_t>(slots_.pitch), words);
    Divide(slot, block, offsets_, blocks, words);
    Divide(in_gap, slot, offsets_, per_strip, words);
    AscendC::Muls(strip, strip, per_strip, words);
    AscendC::Muls(in_gap, in_gap, blocks, words);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Add(slot, slot, strip, words);
    AscendC::Add(block, block, in_gap, words);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Muls(count_of_word_, slot, static_cast<int32_t>(count_bytes), words);
    AscendC::Adds(block, block, -blocks, words);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Muls(foot_of_word_, block, -int32_t{kWordBits} * kWordBytes, words);
    AscendC::PipeBarrier<PIPE_V>();
  }

  const Slots& slots_;
  LocalTensor<uint16_t> ramp_;
  LocalTensor<int32_t> count_of_word_;
  LocalTensor<int32_t> foot_of_word_;
  LocalTensor<int32_t> offsets_;
};

}  // namespace hans_npu::repeat
