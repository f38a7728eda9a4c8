// Merges sorted lists of records that lie in global memory. Any stretch of the result can be made
// on its own, which lets all cores work on one merge.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/rows.h"
#include "op_kernel/sort/records.h"
#include "op_kernel/sort/window.h"

namespace hans_npu::sort {

constexpr uint32_t kWindow = 1024;
constexpr uint32_t kMostMerged = a2::kMergeWays * kWindow;
constexpr uint32_t kProbes = 256;

using Windows = Region<float, 2 * kMostMerged * kRecordWords, UbStart>;
// A block for each probe. Merges whose results are not wanted go here too.
using ProbeBlocks = Region<float, kProbes * kBlockLanes<float>, Windows>;
using Probes = Region<float, kProbes * kRecordWords, ProbeBlocks>;

struct List {
  GM_ADDR records;
  uint32_t count;

  __aicore__ inline void Drop(uint32_t dropped) {
    records += static_cast<uint64_t>(dropped) * a2::kSortRecordBytes;
    count -= dropped;
  }
};

// One list, seen through two windows: one is merged while the other loads.
class Stream : public Window {
 public:
  __aicore__ inline void Open(const Records& windows, const List& list, uint32_t first) {
    records = windows;
    ready = 0;
    unread_ = list;
    Request(first);
  }

  // The vector unit must have finished with all that was taken.
  __aicore__ inline void Refill() {
    if (ready > 0 || requested_ == 0) return;
    loaded_.Wait();
    window_ = kWindow - window_;
    head = window_;
    ready = requested_;
    Request(kWindow);
  }

  __aicore__ inline void Close() const {
    if (requested_ > 0) loaded_.Wait();
  }

 private:
  __aicore__ inline void Request(uint32_t most) {
    requested_ = Lesser(most, unread_.count);
    if (requested_ == 0) return;
    LoadBytes(records[(kWindow - window_) * kRecordWords], unread_.records,
              requested_ * a2::kSortRecordBytes);
    loaded_.Set();
    unread_.Drop(requested_);
  }

  // The scalar pipe waits, since it must know the flag to be clear before it starts the next load.
  Event<HardEvent::MTE2_S> loaded_;
  List unread_ = {};
  uint32_t window_ = 0;  // Where the one in use starts.
  uint32_t requested_ = 0;
};

class Merger {
  // Up to here, merging records and throwing them away is quicker than a round of probes.
  static constexpr uint32_t kMostDiscarded = 900;
  static_assert(kMostDiscarded < ProbeBlocks::kCount / kRecordWords);
  // Closer probes would cost more than the records that they save from being discarded.
  static constexpr uint32_t kLeastStride = 96;
  static_assert(a2::kMergeWays * kLeastStride <= kMostDiscarded);
  // Merging this many records too many costs about as much as another step.
  static constexpr uint32_t kOvershoot = 256;

 public:
  template <typename Map>
  __aicore__ inline explicit Merger(Ub<Map>& ub)
      : windows_(ub.template Get<Windows>()),
        scratch_(ub.template Get<ProbeBlocks>()),
        probes_(ub.template Get<Probes>()) {}

  // Gives `sink` the records [rank, rank + count) of the lists' merge, in which the earlier list
  // wins a tie. sink.Begin() is room for kMostMerged, and sink.End(n) takes the first n of them.
  template <typename Sink>
  __aicore__ inline void Merge(List (&lists)[a2::kMergeWays], uint32_t rank, uint32_t count,
                               Sink& sink) {
    while (rank > kMostDiscarded) rank -= DropFirst(lists, rank);
    for (uint32_t way = 0; way < a2::kMergeWays; ++way) {
      // Windows of different sizes run out in turn, which keeps the steps even.
      streams_[way].Open(windows_[way * 2 * kWindow * kRecordWords],
                         {lists[way].records, Lesser(lists[way].count, rank + count)},
                         (way + 1) * kWindow / a2::kMergeWays);
    }
    while (rank > 0) rank -= Step(scratch_, rank);
    while (count > 0) {
      const uint32_t merged = Lesser(Step(sink.Begin(), count + kOvershoot), count);
      sink.End(merged);
      count -= merged;
    }
    for (const Stream& stream : streams_) stream.Close();
  }

 private:
  __aicore__ inline uint32_t Step(const Records& to, uint32_t most) {
    for (Stream& stream : streams_) stream.Refill();
    return MergeSome(to, streams_, most);
  }

  // Drops most of the merge's first `rank` records from the lists, and returns how many. It merges
  // the last key of every `stride` records, and drops the strides whose keys are best: fewer than a
  // stride of each other list can come before such a key.
  __aicore__ inline uint32_t DropFirst(List (&lists)[a2::kMergeWays], uint32_t rank) const {
    uint32_t searched = 0;
    uint32_t ways = 0;
    for (const List& list : lists) {
      searched += Lesser(list.count, rank);
      ways += list.count > 0;
    }
    const uint32_t stride = Greater(CeilDiv(searched, kProbes), kLeastStride);
    const uint32_t strides = (rank - (ways - 1) * (stride - 1)) / stride;
    const uint64_t pitch = static_cast<uint64_t>(stride) * a2::kSortRecordBytes;

    Window probed[a2::kMergeWays];
    uint32_t probes = 0;
    for (uint32_t way = 0; way < a2::kMergeWays; ++way) {
      const uint32_t count = Lesser(strides, lists[way].count / stride);
      if (count == 0) continue;
      LoadRows(scratch_[probes * kBlockLanes<float>], lists[way].records,
               pitch - a2::kSortRecordBytes, {sizeof(float), pitch, a2::kBlockBytes}, count);
      probed[way] = {probes_[probes * kRecordWords], 0, count};
      probes += count;
    }
    Fence<HardEvent::MTE2_V>();
    MakeRecords(probes);
    for (uint32_t left = strides; left > 0;) left -= MergeSome(scratch_, probed, left);
    for (uint32_t way = 0; way < a2::kMergeWays; ++way) lists[way].Drop(probed[way].head * stride);
    return strides * stride;
  }

  // Every fourth lane of a probe's block is its key, and then one that will do as a payload.
  __aicore__ inline void MakeRecords(uint32_t probes) const {
    constexpr uint8_t kFirstOfFour = 3;
    const auto repeats = static_cast<uint16_t>(CeilDiv(probes, kRepeatBlocks));
    uint64_t kept = 0;
    AscendC::GatherMask(probes_, scratch_, kFirstOfFour, false, 0, {1, repeats, kRepeatBlocks, 0},
                        kept);
    AscendC::PipeBarrier<PIPE_V>();
  }

  Records windows_;
  Records scratch_;
  Records probes_;
  Stream streams_[a2::kMergeWays];
};

}  // namespace hans_npu::sort
