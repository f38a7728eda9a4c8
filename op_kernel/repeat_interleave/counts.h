// The counts as a core sees them: one tile at a time, with the sum of each group in it.
//
// The vector unit has no 64-bit arithmetic, and sums them as floats. A float sum of counts that are
// not negative is exact if it is below 2^24. Any other is redone by scalar code, which the millions
// of rows of output pay for; negative counts are first made huge, so that they go that way too.
#pragma once

#include <cstdint>

#include "hans_npu/repeat_interleave_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/common/ub.h"

namespace hans_npu::repeat {

constexpr uint32_t kGroups = kCountTile / kCountGroup;
static_assert(kCountGroup == kRepeatLanes<float>);
constexpr float kExactBelow = 1 << 24;

using RawCounts = Region<int64_t, kCountTile, UbStart>;
using FloatCounts = Region<float, kCountTile, RawCounts>;
using CountScratch = Region<float, kCountTile, FloatCounts>;
using GroupSums = Region<float, kGroups + 1, CountScratch>;  // The tile's sum comes last.
using GroupPeaks = Region<float, kGroups, GroupSums>;
using OwnSum = Region<uint64_t, kBlockLanes<uint64_t>, GroupPeaks>;
using SliceSums = Region<uint64_t, kMaxCores * kBlockLanes<uint64_t>, OwnSum>;

// A row of the input, and how many of its copies are already behind.
struct Cursor {
  uint64_t row;
  uint64_t taken;
};

struct CountTensors {
  LocalTensor<int64_t> raw;
  LocalTensor<float> floats;
  LocalTensor<float> scratch;
  LocalTensor<float> sums;
  LocalTensor<float> peaks;
  LocalTensor<uint64_t> slice_sums;
};

// Some values at the start of a list.
struct Leading {
  uint32_t count;
  uint32_t sum;
};

// What a quick pass has found out about a slice. Unless the peak is known, neither is the sum.
struct Tally {
  static constexpr uint64_t kUnknown = UINT64_MAX;
  uint64_t sum = 0;
  uint64_t peak = kUnknown;
};

// The slice that this core sums, which may be past the last.
__aicore__ inline uint32_t OwnSlice(const Plan& plan) {
  return plan.slices.cores == 1 ? 0 : static_cast<uint32_t>(AscendC::GetBlockIdx());
}

// `Sums` is the chip's vector work:
//   Arrive and then AwaitAll make the cores meet. With kWorksWhileWaiting, work may come between.
//   SumTile fills floats, sums and peaks from raw.
//   SumSlices returns the sum of slice_sums, or kExactBelow or more to leave it to scalar code.
//   Search finds leading values that sum to at most a limit; scalar code goes on from there. The
//   slices' sums are searched at the start of the scratch, where SumSlices may leave them.
template <typename Sums>
class CountsWith {
 public:
  template <typename Map>
  __aicore__ inline CountsWith(Ub<Map>& ub, GM_ADDR counts, const Plan& plan)
      : gm_(counts),
        plan_(plan),
        tile_{ub.template Get<RawCounts>(),    ub.template Get<FloatCounts>(),
              ub.template Get<CountScratch>(), ub.template Get<GroupSums>(),
              ub.template Get<GroupPeaks>(),   ub.template Get<SliceSums>()},
        own_sum_(ub.template Get<OwnSum>()) {}

  static constexpr bool kWorksWhileWaiting = Sums::kWorksWhileWaiting;

  // Sums this core's slice, and tells the others. Every core must call this, and then AreValid.
  __aicore__ inline void Publish(GM_ADDR workspace, const Tally& own = {}) {
    if (plan_.count_bytes == 0) return;
    const uint32_t slice = OwnSlice(plan_);
    own_ = {own.peak == Tally::kUnknown ? SumSlice(slice) : own.sum, own.peak};
    if (plan_.slices.cores == 1) return;
    if (slice < plan_.slices.cores) {
      own_sum_.SetValue(0, own_.sum);
      own_sum_.SetValue(1, own_.peak);
      Fence<HardEvent::S_MTE3>();
      StoreBytes(workspace + slice * a2::kBlockBytes, own_sum_, sizeof(Tally));
    }
    Sums::Arrive();
  }

  __aicore__ inline void Prefetch(uint64_t row) { Fetch(row); }

  // Whether no count is negative and they sum to plan.total. All cores get the same answer. The
  // methods after this one rely on a yes.
  __aicore__ inline bool AreValid(GM_ADDR workspace) {
    if (plan_.count_bytes == 0) return true;
    const uint32_t slices = plan_.slices.cores;
    if (slices == 1) return own_.sum == plan_.total;

    Sums::AwaitAll();
    LoadBytes(tile_.slice_sums, workspace, slices * a2::kBlockBytes);
    Fence<HardEvent::MTE2_S>();
    const float estimate = Sums::SumSlices(tile_, slices);
    if (estimate < kExactBelow)
      return static_cast<uint64_t>(static_cast<int32_t>(estimate)) == plan_.total;
    uint64_t sum = 0;
    for (; slices_read_ < slices; ++slices_read_) {
      read_sums_[slices_read_] = SliceSum(slices_read_);
      sum = Plus(sum, read_sums_[slices_read_]);
    }
    return sum == plan_.total;
  }

  // The greatest of the peaks that the cores published.
  __aicore__ inline uint64_t Peak() const {
    if (plan_.slices.cores == 1) return own_.peak;
    uint64_t peak = 0;
    for (uint32_t slice = 0; slice < plan_.slices.cores; ++slice)
      peak = Greater(peak, tile_.slice_sums.GetValue(slice * kBlockLanes<uint64_t> + 1));
    return peak;
  }

  // Where in a batch's output the copies of this slice's rows start.
  __aicore__ inline uint64_t StartOf(uint32_t slice) const {
    uint64_t start = 0;
    for (uint32_t earlier = 0; earlier < slice; ++earlier) start += SliceSum(earlier);
    return start;
  }

  // Where row `position` of a batch's output comes from. Rows with no copies may lie between.
  __aicore__ inline Cursor Find(uint64_t position) {
    if (plan_.rows == 1) return {0, position};
    Cursor cursor = FindGroup(position);
    Skip(cursor, FloatsFrom(cursor.row), kCountGroup, 1);
    for (; cursor.taken > 0; ++cursor.row) {
      const uint64_t count = At(cursor.row);
      if (count > cursor.taken) break;
      cursor.taken -= count;
    }
    return cursor;
  }

  // The same, but only as far as the first row of its group.
  __aicore__ inline Cursor FindGroup(uint64_t position) {
    const Leading behind = Sums::Search(tile_, tile_.scratch, plan_.slices.cores, position);
    position -= behind.sum;
    uint32_t slice = behind.count;
    for (; slice + 1 < plan_.slices.cores && SliceSum(slice) <= position; ++slice) {
      position -= SliceSum(slice);
    }
    Cursor cursor{ShareOf(plan_.slices, slice).begin, position};
    SkipGroups(cursor);
    return cursor;
  }

  // At the start of a group, moves past the whole tiles and groups that have no copy left. Some row
  // from the cursor on must have one.
  __aicore__ inline void SkipGroups(Cursor& cursor) {
    while (plan_.rows > kCountGroup && cursor.row % kCountGroup == 0) {
      if (cursor.row % kCountTile == 0) {
        if (TileSum(cursor.row) <= cursor.taken) {
          cursor = {cursor.row + kCountTile, cursor.taken - TileSum(cursor.row)};
          continue;
        }
        Fetch(cursor.row);
        Skip(cursor, tile_.sums, CeilDiv(held_, kCountGroup), kCountGroup);
      }
      const uint64_t sum = GroupSum(cursor.row);
      if (sum > cursor.taken) return;
      cursor = {cursor.row + kCountGroup, cursor.taken - sum};
    }
  }

  __aicore__ inline uint64_t At(uint64_t row) {
    return plan_.rows == 1 ? plan_.total : Raw(Fetch(row));
  }

  // These three take a group's first row. Rows past the last count as 0.
  __aicore__ inline uint64_t GroupSum(uint64_t row) {
    const uint32_t first = Fetch(row);
    const float estimate = tile_.sums.GetValue(first / kCountGroup);
    if (estimate < kExactBelow) return static_cast<int32_t>(estimate);
    uint64_t sum = 0;
    for (uint32_t at = first; at < Lesser(first + kCountGroup, held_); ++at)
      sum = Plus(sum, Raw(at));
    return sum;
  }
  __aicore__ inline float GroupPeak(uint64_t row) {
    return tile_.peaks.GetValue(Fetch(row) / kCountGroup);
  }
  __aicore__ inline LocalTensor<float> FloatsFrom(uint64_t row) { return tile_.floats[Fetch(row)]; }

 private:
  // Each of the sums is that of `rows` rows, from the cursor's on.
  __aicore__ inline void Skip(Cursor& cursor, const LocalTensor<float>& sums, uint32_t count,
                              uint32_t rows) const {
    const Leading behind = Sums::Search(tile_, sums, count, cursor.taken);
    cursor = {cursor.row + behind.count * rows, cursor.taken - behind.sum};
  }

  // Stops just past the expected total, so it cannot wrap. A negative count is 2^63 or more here.
  __aicore__ inline uint64_t Plus(uint64_t sum, uint64_t more) const {
    return more > plan_.total + 1 - sum ? plan_.total + 1 : sum + more;
  }

  __aicore__ inline uint64_t Raw(uint32_t at) const {
    return plan_.count_bytes == sizeof(int64_t) ? tile_.raw.GetValue(at)
                                                : As<int32_t>(tile_.raw).GetValue(at);
  }

  __aicore__ inline uint64_t SliceSum(uint32_t slice) const {
    return slice < slices_read_ ? read_sums_[slice]
                                : tile_.slice_sums.GetValue(slice * kBlockLanes<uint64_t>);
  }

  __aicore__ inline uint64_t SumSlice(uint32_t slice) {
    const Share share = ShareOf(plan_.slices, slice);
    uint64_t sum = 0;
    for (uint64_t row = share.begin; row < share.end; row += kCountTile)
      sum = Plus(sum, TileSum(row));
    return sum;
  }

  // A core that sums all the counts itself comes back to the first tile, so that sum is kept.
  __aicore__ inline uint64_t TileSum(uint64_t row) {
    if (row > 0) return SumTile(row);
    if (first_tile_sum_ == Tally::kUnknown) first_tile_sum_ = SumTile(0);
    return first_tile_sum_;
  }

  __aicore__ inline uint64_t SumTile(uint64_t row) {
    Fetch(row);
    const float estimate = tile_.sums.GetValue(kGroups);
    if (estimate < kExactBelow) return static_cast<int32_t>(estimate);
    uint64_t sum = 0;
    for (uint32_t at = 0; at < held_; at += kCountGroup) sum = Plus(sum, GroupSum(row + at));
    return sum;
  }

  // Makes sure that the row's tile is the one held, and returns its place in it.
  __aicore__ inline uint32_t Fetch(uint64_t row) {
    if (row - first_ >= held_) LoadTile(RoundDown(row, kCountTile));
    return static_cast<uint32_t>(row - first_);
  }

  __aicore__ inline void LoadTile(uint64_t first) {
    first_ = first;
    held_ = static_cast<uint32_t>(Lesser<uint64_t>(kCountTile, plan_.rows - first));
    Fence<HardEvent::S_MTE2>();
    LoadBytes(tile_.raw, gm_ + first * plan_.count_bytes, held_ * plan_.count_bytes);
    Fence<HardEvent::MTE2_V>();

    Sums::SumTile(tile_, held_, plan_.count_bytes);
    Fence<HardEvent::V_S>();
  }

  GM_ADDR gm_;
  const Plan& plan_;
  CountTensors tile_;
  LocalTensor<uint64_t> own_sum_;
  Tally own_;
  uint64_t read_sums_[kMaxCores];  // Of the first slices_read_ slices: reading UB again is slow.
  uint32_t slices_read_ = 0;
  uint64_t first_tile_sum_ = Tally::kUnknown;
  uint64_t first_ = 0;
  uint32_t held_ = 0;
};

}  // namespace hans_npu::repeat
