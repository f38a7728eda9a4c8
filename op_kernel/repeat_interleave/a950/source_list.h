// For narrow rows with a count each: the lane at which the source of each row of the output starts.
// A row's start fills some lanes of a register, and Squeeze keeps as many as its count says.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/repeat_interleave/a950/tiles.h"

namespace hans_npu::repeat::on_a950 {

// A row gets one block of the register if its count allows, or else all of it.
constexpr uint16_t kBlockWords = kBlockLanes<uint16_t>;
constexpr uint32_t kMostListed = kCountGroup * kWordLanes;

using WordCounts = Region<int16_t, kCountTile, NarrowOutputs>;
// At least a register of harmless starts follows the list, for its reader to run into.
using Starts = Region<uint16_t, kMostListed + 2 * kWordLanes, WordCounts>;

template <uint16_t kRowLanes>
__simd_vf__ inline void ListStarts(__ubuf__ uint16_t* list, __ubuf__ uint16_t* counts,
                                   uint16_t steps, uint16_t pitch) {
  constexpr uint16_t kRows = kWordLanes / kRowLanes;
  constexpr auto kSpread = kRows == 1 ? Reg::LoadDist::DIST_BRC_B16 : Reg::LoadDist::DIST_E2B_B16;
  Reg::MaskReg all = Reg::CreateMask<uint16_t>();
  Reg::MaskReg wanted;
  Words firsts, copy, count, starts, kept;
  DivideLanes(firsts, copy, 0, kRowLanes, all);
  Reg::Muls(firsts, firsts, pitch, all);

  Reg::UnalignRegForStore storing;
  Reg::ClearSpr<AscendC::SpecialPurposeReg::AR>();
  for (uint16_t step = 0; step < steps; ++step) {
    Reg::LoadAlign<uint16_t, kSpread>(count, counts + step * kRows);
    Reg::Compare<uint16_t, AscendC::CMPMODE::LT>(wanted, copy, count, all);
    Reg::Adds(starts, firsts, static_cast<uint16_t>(step * kRows * pitch), all);
    Reg::Squeeze<uint16_t, Reg::GatherMaskMode::STORE_REG>(kept, starts, wanted);
    Reg::StoreUnAlign(list, kept, storing);
  }
  Reg::Duplicate(starts, uint16_t{0});
  Reg::Squeeze<uint16_t, Reg::GatherMaskMode::STORE_REG>(kept, starts, all);
  Reg::StoreUnAlign(list, kept, storing);
  Reg::StoreUnAlignPost(list, storing);
}

__simd_vf__ inline void FillStarts(__ubuf__ uint16_t* list, uint16_t start, uint16_t registers) {
  Words starts;
  Reg::Duplicate(starts, start);
  Reg::UnalignRegForStore storing;
  for (uint16_t done = 0; done < registers; ++done) {
    Reg::StoreUnAlign(list, starts, storing, kWordLanes);
  }
  Reg::StoreUnAlignPost(list, storing, 0);
}

// `outputs` entries of the list, after `skipped` others, that come from `rows` rows of the input.
struct Listed {
  uint64_t first_row;
  uint32_t rows;
  uint32_t skipped;
  uint32_t outputs;
};

class SourceList {
 public:
  template <typename Map>
  __aicore__ inline SourceList(Ub<Map>& ub, Counts& counts, const Plan& plan)
      : counts_(counts),
        rows_(plan.rows),
        most_rows_(RoundDown(kTileBytes / plan.row_bytes, kCountGroup)),
        pitch_(static_cast<uint16_t>(plan.row_bytes / plan.lane_bytes)),
        word_counts_(ub.template Get<WordCounts>()),
        starts_(ub.template Get<Starts>()) {}

  __aicore__ inline __ubuf__ uint16_t* starts() const { return Pointer<uint16_t>(starts_); }

  // Lists at most `left` outputs, and maybe none, and moves the cursor past them. The cursor's
  // `taken` may reach into later rows of its group.
  __aicore__ inline Listed Next(Cursor& cursor, uint64_t left) {
    counts_.SkipGroups(cursor);
    const uint32_t lanes = cursor.row % kCountGroup == 0 ? LanesFor(cursor.row) : 0;
    if (lanes == 0) return Walk(cursor, static_cast<uint32_t>(Lesser<uint64_t>(left, kMostListed)));
    const Listed listed = Groups(cursor, left, lanes);
    const uint32_t rows = RoundUp(listed.rows, kCountGroup);
    // On a 950 this is a vector function too, so no barrier need follow.
    Convert(word_counts_, counts_.FloatsFrom(listed.first_row), rows);
    const auto steps = static_cast<uint16_t>(rows * lanes / kWordLanes);
    __ubuf__ uint16_t* counts = Pointer<uint16_t>(word_counts_);
    if (lanes == kBlockWords) {
      asc_vf_call<ListStarts<kBlockWords>>(starts(), counts, steps, pitch_);
    } else {
      asc_vf_call<ListStarts<kWordLanes>>(starts(), counts, steps, pitch_);
    }
    cursor = {cursor.row + listed.rows, 0};
    return listed;
  }

 private:
  // What each row of this group needs of a register, or 0 if all of it is too little.
  __aicore__ inline uint32_t LanesFor(uint64_t row) {
    const float peak = counts_.GroupPeak(row);
    if (peak > int32_t{kWordLanes}) return 0;
    return peak > int32_t{kBlockWords} ? kWordLanes : kBlockWords;
  }

  // The group at the cursor, and as many of its kind after it as are wanted and fit.
  __aicore__ inline Listed Groups(const Cursor& cursor, uint64_t left, uint32_t lanes) {
    const uint64_t end =
        Lesser(Lesser(cursor.row + most_rows_, RoundUp(cursor.row + 1, kCountTile)), rows_);
    uint64_t sum = counts_.GroupSum(cursor.row);
    uint64_t row = cursor.row + kCountGroup;
    for (; row < end && sum - cursor.taken < left && LanesFor(row) == lanes; row += kCountGroup) {
      const uint64_t more = sum + counts_.GroupSum(row);
      if (more > kMostListed) break;
      sum = more;
    }
    return {cursor.row, static_cast<uint32_t>(Lesser(row, end) - cursor.row),
            static_cast<uint32_t>(cursor.taken),
            static_cast<uint32_t>(Lesser(sum - cursor.taken, left))};
  }

  // Lists row by row, up to the next group.
  __aicore__ inline Listed Walk(Cursor& cursor, uint32_t most) {
    Listed listed{cursor.row, 0, 0, 0};
    do {
      const uint64_t count = counts_.At(cursor.row);
      if (count > cursor.taken) {
        const auto copies =
            static_cast<uint32_t>(Lesser<uint64_t>(count - cursor.taken, most - listed.outputs));
        asc_vf_call<FillStarts>(starts() + listed.outputs,
                                static_cast<uint16_t>(listed.rows * pitch_),
                                static_cast<uint16_t>(CeilDiv(copies, kWordLanes) + 1));
        listed.outputs += copies;
        cursor.taken += copies;
      }
      ++listed.rows;
      if (cursor.taken >= count) cursor = {cursor.row + 1, cursor.taken - count};
    } while (listed.outputs < most && cursor.row % kCountGroup != 0);
    return listed;
  }

  Counts& counts_;
  uint64_t rows_;
  uint64_t most_rows_;
  uint16_t pitch_;  // A row's lanes.
  LocalTensor<int16_t> word_counts_;
  LocalTensor<uint16_t> starts_;
};

}  // namespace hans_npu::repeat::on_a950
