// Merges sorted lists of records that lie in global memory. Any stretch of the result can be made
// on its own, which lets all cores work on one merge.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/rows.h"
#include "op_kernel/sort/records.h"

namespace hans_npu::sort {

constexpr uint32_t kWindow = 1024;
constexpr uint32_t kMostMerged = a2::kMergeWays * kWindow;
constexpr uint32_t kProbes = 32;

using Windows = Region<float, 2 * kMostMerged * kRecordWords, UbStart>;
using Probes = Region<int32_t, a2::kMergeWays * kProbes * kBlockLanes<int32_t>, Windows>;

struct List {
  GM_ADDR records;
  uint32_t count;

  __aicore__ inline void Drop(uint32_t dropped) {
    records += static_cast<uint64_t>(dropped) * a2::kSortRecordBytes;
    count -= dropped;
  }
};

// One list, seen through two windows: one is merged while the other loads.
class Stream {
 public:
  __aicore__ inline void Open(const Records& windows, const List& list, uint32_t first) {
    windows_ = windows;
    unread_ = list;
    ready_ = 0;
    Request(first);
  }

  // The vector unit must have finished with all that was taken.
  __aicore__ inline void Refill() {
    if (ready_ > 0 || requested_ == 0) return;
    loaded_.Wait();
    window_ = kWindow - window_;
    head_ = window_;
    ready_ = requested_;
    Request(kWindow);
  }

  __aicore__ inline uint32_t ready() const { return ready_; }
  __aicore__ inline Records Head() const { return windows_[head_ * kRecordWords]; }

  __aicore__ inline void Take(uint32_t count) {
    head_ += count;
    ready_ -= count;
  }

  __aicore__ inline void Close() const {
    if (requested_ > 0) loaded_.Wait();
  }

 private:
  __aicore__ inline void Request(uint32_t most) {
    requested_ = Lesser(most, unread_.count);
    if (requested_ == 0) return;
    LoadBytes(windows_[(kWindow - window_) * kRecordWords], unread_.records,
              requested_ * a2::kSortRecordBytes);
    loaded_.Set();
    unread_.Drop(requested_);
  }

  // The scalar pipe waits, since it must know the flag to be clear before it starts the next load.
  Event<HardEvent::MTE2_S> loaded_;
  Records windows_;
  List unread_ = {};
  uint32_t window_ = 0;  // Where the one in use starts.
  uint32_t head_ = 0;
  uint32_t ready_ = 0;
  uint32_t requested_ = 0;
};

class Merger {
 public:
  template <typename Map>
  __aicore__ inline explicit Merger(Ub<Map>& ub)
      : windows_(ub.template Get<Windows>()), probes_(ub.template Get<Probes>()) {}

  // Gives `sink` the records [rank, rank + count) of the lists' merge, in which the earlier list
  // wins a tie. sink.Begin() is room for kMostMerged, and sink.End(n) takes the first n of them.
  template <typename Sink>
  __aicore__ inline void Merge(List (&lists)[a2::kMergeWays], uint32_t rank, uint32_t count,
                               Sink& sink) {
    while (rank > 0) rank -= DropFirst(lists, rank);
    for (uint32_t way = 0; way < a2::kMergeWays; ++way) {
      // Windows of different sizes run out in turn, which keeps the steps even.
      streams_[way].Open(windows_[way * 2 * kWindow * kRecordWords],
                         {lists[way].records, Lesser(lists[way].count, count)},
                         (way + 1) * kWindow / a2::kMergeWays);
    }
    while (count > 0) {
      const uint32_t merged = Lesser(Step(sink.Begin(), count), count);
      sink.End(merged);
      count -= merged;
    }
    for (const Stream& stream : streams_) stream.Close();
  }

 private:
  // Merges until one window runs out, and returns how many records that made.
  __aicore__ inline uint32_t Step(const Records& to, uint32_t wanted) {
    Stream* live[a2::kMergeWays] = {};
    uint16_t lengths[a2::kMergeWays] = {};
    uint32_t ways = 0;
    for (Stream& stream : streams_) {
      stream.Refill();
      if (stream.ready() == 0) continue;
      lengths[ways] = static_cast<uint16_t>(Lesser(stream.ready(), wanted));
      live[ways++] = &stream;
    }
    if (ways == 1) return CopyLast(to, *live[0], lengths[0]);
    AscendC::MrgSort(
        to,
        AscendC::MrgSortSrcList<float>(live[0]->Head(), live[1]->Head(),
                                       live[Lesser(2U, ways - 1)]->Head(), live[ways - 1]->Head()),
        AscendC::MrgSort4Info(lengths, true, (1U << ways) - 1, 1));
    Fence<HardEvent::V_S>();
    uint16_t taken[a2::kMergeWays] = {};
    AscendC::GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
    uint32_t merged = 0;
    for (uint32_t way = 0; way < ways; ++way) {
      live[way]->Take(taken[way]);
      merged += taken[way];
    }
    return merged;
  }

  // Only MrgSort can read from the middle of a block, and it needs two lists. The second is the
  // first's last record again, which ends up past those that are kept.
  __aicore__ inline uint32_t CopyLast(const Records& to, Stream& stream, uint16_t count) const {
    const Records last = stream.Head()[(count - 1) * kRecordWords];
    const uint16_t lengths[a2::kMergeWays] = {count, 1};
    AscendC::MrgSort(to, AscendC::MrgSortSrcList<float>(stream.Head(), last, last, last),
                     AscendC::MrgSort4Info(lengths, false, 0b11, 1));
    Fence<HardEvent::V_S>();
    stream.Take(count);
    return count;
  }

  // Drops most of the merge's first `rank` records from the lists, and returns how many. It looks
  // at the last key of every `stride` records and drops the stride whose key is best: fewer than a
  // stride of each other list can come before that key.
  __aicore__ inline uint32_t DropFirst(List (&lists)[a2::kMergeWays], uint32_t rank) const {
    const uint32_t stride = CeilDiv(rank, kProbes);
    const uint32_t steps = (rank - (a2::kMergeWays - 1) * (stride - 1)) / stride;
    const uint64_t pitch = static_cast<uint64_t>(stride) * a2::kSortRecordBytes;
    Fence<HardEvent::S_MTE2>();
    for (uint32_t way = 0; way < a2::kMergeWays; ++way) {
      if (lists[way].count < stride) continue;
      LoadRows(probes_[ProbeAt(way, 0)], lists[way].records, pitch - a2::kSortRecordBytes,
               {sizeof(float), pitch, a2::kBlockBytes}, Lesser(steps, lists[way].count / stride));
    }
    Fence<HardEvent::MTE2_S>();

    uint32_t next[a2::kMergeWays] = {};
    int32_t keys[a2::kMergeWays] = {};
    for (uint32_t way = 0; way < a2::kMergeWays; ++way) keys[way] = Key(lists[way], stride, way, 0);
    for (uint32_t step = 1; step <= steps; ++step) {
      uint32_t best = 0;
      for (uint32_t way = 1; way < a2::kMergeWays; ++way)
        best = keys[way] > keys[best] ? way : best;
      lists[best].Drop(stride);
      if (step < steps) keys[best] = Key(lists[best], stride, best, ++next[best]);
    }
    return steps * stride;
  }

  __aicore__ inline static uint32_t ProbeAt(uint32_t way, uint32_t probe) {
    return (way * kProbes + probe) * kBlockLanes<int32_t>;
  }

  // An integer that is ordered as the probed key is; below all of them if the list ends first.
  __aicore__ inline int32_t Key(const List& list, uint32_t stride, uint32_t way,
                                uint32_t probe) const {
    if (list.count < stride) return kSignBit;
    const int32_t bits = probes_.GetValue(ProbeAt(way, probe));
    return bits < 0 ? kSignBit - bits : bits;
  }

  Records windows_;
  LocalTensor<int32_t> probes_;
  Stream streams_[a2::kMergeWays];
};

}  // namespace hans_npu::sort
