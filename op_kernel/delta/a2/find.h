// Finds a block's changes on an A2. The vector unit marks them, and the scalar unit follows.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/delta/a2/sums.h"
#include "op_kernel/delta/bits.h"

namespace hans_npu::delta::on_a2 {

// A bit for each 32-bit lane that is unchanged, and then one for each 32 of those that all are.
constexpr uint32_t kMarkWords = kBlockBytes / sizeof(int32_t) / 32;
constexpr uint32_t kSummaryCells = kMarkWords / 64;
constexpr uint32_t kMarkBytes = kMarkWords * sizeof(int32_t) + kSummaryCells * sizeof(uint64_t);

// Both blocks are filled to whole rows.
__aicore__ inline void Mark(const Room& marks, const Room& old, const Room& now, uint32_t bytes) {
  if (bytes < kBlockBytes) {
    AscendC::Duplicate(As<int32_t>(marks), -1, kMarkWords);
    AscendC::PipeBarrier<PIPE_V>();
  }
  AscendC::Compare(marks, As<int32_t>(old), As<int32_t>(now), AscendC::CMPMODE::EQ,
                   CeilDiv(bytes, kRowBytes) * kRowLanes);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::CompareScalar(marks[kMarkWords * sizeof(int32_t)], As<int32_t>(marks), -1,
                         AscendC::CMPMODE::EQ, kMarkWords);
}

// Yields the changes in order.
class Changes {
 public:
  __aicore__ inline Changes(const Room& marks, const Room& old, const Room& now, uint32_t bits)
      : marks_(marks), olds_(As<uint64_t>(old)), nows_(As<uint64_t>(now)), bits_(bits) {}

  __aicore__ inline bool Next(uint32_t& gap, uint64_t& step) {
    if (differing_ == 0 && !NextCell()) return false;
    const uint32_t shift = Bits::TrailingZeros(differing_) & (0 - bits_);
    differing_ &= ~(Ones<uint64_t>(bits_) << shift);
    const uint32_t place = (64 * cell_ + shift) >> Bits::TrailingZeros(bits_);
    gap = place - next_;
    next_ = place + 1;
    step = StepBetween(old_ >> shift, now_ >> shift, bits_);
    return true;
  }

 private:
  // A cell is two lanes, so that it holds a word of any size.
  __aicore__ inline bool NextCell() {
    if (lanes_ == 0) {
      while (words_ == 0) {
        if (summaries_read_ == kSummaryCells) return false;
        words_ = ~As<uint64_t>(marks_).GetValue(kMarkWords / 2 + summaries_read_++);
      }
      word_ = 64 * (summaries_read_ - 1) + Bits::TrailingZeros(words_);
      words_ &= words_ - 1;
      lanes_ = ~As<uint32_t>(marks_).GetValue(word_);
    }
    const uint32_t pair = Bits::TrailingZeros(lanes_) / 2;
    lanes_ &= ~(3U << (2 * pair));
    cell_ = 16 * word_ + pair;
    old_ = olds_.GetValue(cell_);
    now_ = nows_.GetValue(cell_);
    differing_ = old_ ^ now_;
    return true;
  }

  Room marks_;
  LocalTensor<uint64_t> olds_;
  LocalTensor<uint64_t> nows_;
  uint32_t bits_;
  // What is left to follow at each level, and where that is.
  uint32_t summaries_read_ = 0;
  uint64_t words_ = 0;
  uint32_t word_ = 0;
  uint32_t lanes_ = 0;
  uint32_t cell_ = 0;
  uint64_t differing_ = 0;
  uint64_t old_ = 0;
  uint64_t now_ = 0;
  uint32_t next_ = 0;
};

// Its part of UB follows `Previous`.
template <typename Previous>
class MarkFinder {
  using Marks = Region<uint8_t, kMarkBytes, Previous>;

 public:
  using Last = Marks;

  template <typename Memory>
  __aicore__ inline MarkFinder(Memory& ub, uint32_t word_bytes)
      : marks_(ub.template Get<Marks>()), word_bytes_(word_bytes) {}

  // Fills both blocks to whole rows. The other calls need the vector unit to have finished this.
  __aicore__ inline void Start(const Room& old, const Room& now, uint32_t bytes) {
    old_ = old;
    now_ = now;
    most_ = MostListed(bytes / word_bytes_);
    if (bytes % kRowBytes != 0) {
      Fence<HardEvent::V_S>();
      PadToRow(old, bytes);
      PadToRow(now, bytes);
      Fence<HardEvent::S_V>();
    }
    Mark(marks_, old, now, bytes);
  }

  // Stops counting once there are too many to list.
  __aicore__ inline Survey Measure() const {
    Survey survey = {0, 0, 0};
    uint32_t gap = 0;
    uint64_t step = 0;
    for (Changes all = Follow(); survey.count <= most_ && all.Next(gap, step); ++survey.count) {
      survey.gap_lengths += Bits::Length(gap);
      survey.step_lengths += Bits::Length(step | 1);
    }
    return survey;
  }

  __aicore__ inline Changes Follow() const { return {marks_, old_, now_, 8 * word_bytes_}; }

 private:
  Room marks_;
  uint32_t word_bytes_;
  Room old_;
  Room now_;
  uint32_t most_ = 0;
};

}  // namespace hans_npu::delta::on_a2
