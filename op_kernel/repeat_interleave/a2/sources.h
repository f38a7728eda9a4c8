// For narrow rows: which row of the input each row of a stretch of the output is a copy of.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/iota.h"
#include "op_kernel/repeat_interleave/a2/sums.h"
#include "op_kernel/repeat_interleave/kernel.h"

namespace hans_npu::repeat {

// The vector unit lists sources by giving each row a block of its own number and keeping as many
// lanes as its count says. So it serves counts up to a block's lanes, and this many rows at once.
constexpr uint32_t kSmallCount = kBlockLanes<half>;
constexpr uint32_t kListedRows = 512;

using SourceRows = Region<int32_t, kTileLanes, Shared>;
using Numbers = Region<half, kListedRows, SourceRows>;
using NumberBlocks = Region<half, kListedRows * kSmallCount, Numbers>;
using HalfCounts = Region<half, kListedRows, NumberBlocks>;
using KeptLanes = Region<uint16_t, kListedRows, HalfCounts>;
// Used only while sources are being listed.
using CountBlocks = Region<half, kListedRows * kSmallCount, KeptLanes>;

// `outputs` rows of the output that come from `rows` rows of the input; `times` such in succession.
struct Stretch {
  uint64_t first_row;
  uint32_t rows;
  uint32_t outputs;
  uint64_t times;
};

class Sources {
 public:
  // A stretch has at most `capacity` rows of input and as many of output.
  template <typename Map>
  __aicore__ inline Sources(Ub<Map>& ub, Counts& counts, const Plan& plan, uint32_t capacity)
      : plan_(plan),
        counts_(counts),
        capacity_(capacity),
        sources_(ub.template Get<SourceRows>()),
        numbers_(ub.template Get<Numbers>()),
        number_blocks_(ub.template Get<NumberBlocks>()),
        half_counts_(ub.template Get<HalfCounts>()),
        kept_(ub.template Get<KeptLanes>()),
        blocks_(ub.template Get<CountBlocks>()) {
    if (plan.rows == 1) return;
    Iota(sources_, 0, kListedRows);
    Convert(As<float>(blocks_), sources_, kListedRows);
    AscendC::PipeBarrier<PIPE_V>();
    Convert(numbers_, As<float>(blocks_), kListedRows);
    AscendC::PipeBarrier<PIPE_V>();
    SpreadOverBlocks(number_blocks_, numbers_, kListedRows);
  }

  // Moves the cursor past the next stretch, of at most `left` outputs and maybe none. SourceRows
  // then holds each one's row, counted from the stretch's first. Packed batches are one stretch.
  __aicore__ inline Stretch Next(Cursor& cursor, uint64_t left) {
    counts_.SkipGroups(cursor);
    const auto most = static_cast<uint32_t>(Lesser<uint64_t>(left, capacity_));
    const Stretch small = SmallGroups(cursor, most);
    if (small.outputs > 0 && (plan_.packed == 0 || small.outputs == left)) {
      ListSmall(small);
      cursor.row += small.rows;
      return small;
    }
    // Part of a long run: every full tile of it is the same.
    const uint64_t times = Lesser(counts_.At(cursor.row) - cursor.taken, left) / capacity_;
    return Walk(cursor, most, Greater<uint64_t>(times, 1));
  }

 private:
  // The whole groups at the cursor that have only small counts and at most `most` outputs.
  __aicore__ inline Stretch SmallGroups(const Cursor& cursor, uint32_t most) {
    Stretch stretch{cursor.row, 0, 0, 1};
    if (plan_.rows == 1 || cursor.row % kCountGroup != 0 || cursor.taken != 0) return stretch;
    const uint64_t room = RoundDown(Lesser(capacity_, kListedRows), kCountGroup);
    const uint64_t end =
        Lesser(Lesser(cursor.row + room, RoundUp(cursor.row + 1, kCountTile)), plan_.rows);
    for (uint64_t row = cursor.row; row < end; row += kCountGroup) {
      if (counts_.GroupPeak(row) > static_cast<int32_t>(kSmallCount)) break;
      const uint64_t outputs = stretch.outputs + counts_.GroupSum(row);
      if (outputs > most) break;
      stretch.outputs = static_cast<uint32_t>(outputs);
      stretch.rows = static_cast<uint32_t>(Lesser(row + kCountGroup, end) - cursor.row);
    }
    return stretch;
  }

  __aicore__ inline void ListSmall(const Stretch& stretch) {
    const uint32_t rows = RoundUp(stretch.rows, kCountGroup);
    Convert(half_counts_, counts_.FloatsFrom(stretch.first_row), rows);
    AscendC::PipeBarrier<PIPE_V>();
    SpreadOverBlocks(blocks_, half_counts_, rows);
    AscendC::PipeBarrier<PIPE_V>();
    // Every block is compared with the numbers' first, which holds 0 to 15.
    AscendC::Compare(As<uint8_t>(kept_), blocks_, numbers_, AscendC::CMPMODE::GT,
                     uint64_t{kRepeatLanes<half>}, rows / kRepeatBlocks,
                     {1, 1, 0, kRepeatBlocks, kRepeatBlocks, 0});
    AscendC::PipeBarrier<PIPE_V>();
    uint64_t outputs = 0;
    AscendC::GatherMask(blocks_, number_blocks_, kept_, true, rows * kSmallCount, {1, 1, 0, 0},
                        outputs);
    AscendC::PipeBarrier<PIPE_V>();
    Convert(sources_, blocks_, stretch.outputs);
    AscendC::PipeBarrier<PIPE_V>();
  }

  // Lists row by row, up to the next group, which the vector unit may be able to take.
  __aicore__ inline Stretch Walk(Cursor& cursor, uint32_t most, uint64_t times) {
    Stretch stretch{cursor.row, 0, 0, times};
    Fence<HardEvent::V_S>();
    do {
      const uint64_t count = counts_.At(cursor.row);
      const auto copies =
          static_cast<uint32_t>(Lesser<uint64_t>(count - cursor.taken, most - stretch.outputs));
      Fill(stretch.outputs, stretch.outputs + copies, static_cast<int32_t>(stretch.rows++));
      stretch.outputs += copies;
      cursor.taken += copies * times;
      if (cursor.taken == count) cursor = {cursor.row + 1, 0};
    } while (stretch.outputs < most && (plan_.packed != 0 || cursor.row % kCountGroup != 0));
    Fence<HardEvent::S_V>();
    AscendC::PipeBarrier<PIPE_V>();
    return stretch;
  }

  // The vector unit writes the whole blocks, and scalar code the lanes on either side.
  __aicore__ inline void Fill(uint32_t begin, uint32_t end, int32_t row) const {
    const uint32_t first_whole = RoundUp(begin, kBlockLanes<int32_t>);
    const uint32_t past_whole = RoundDown(end, kBlockLanes<int32_t>);
    if (first_whole < past_whole) {
      for (; begin < first_whole; ++begin) sources_.SetValue(begin, row);
      AscendC::Duplicate(sources_[first_whole], row, past_whole - first_whole);
      begin = past_whole;
    }
    for (; begin < end; ++begin) sources_.SetValue(begin, row);
  }

  const Plan& plan_;
  Counts& counts_;
  uint32_t capacity_;
  LocalTensor<int32_t> sources_;
  LocalTensor<half> numbers_;
  LocalTensor<half> number_blocks_;
  LocalTensor<half> half_counts_;
  LocalTensor<uint16_t> kept_;
  LocalTensor<half> blocks_;
};

}  // namespace hans_npu::repeat
