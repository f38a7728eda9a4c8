// Sorts rows that exceed UB: runs are sorted in UB, then merged four at a time through global
// memory. Each core takes as many whole rows as the others. They share every pass of the rows left
// over.
#pragma once

#include <cstdint>

#include "hans_npu/sort_plan.h"
#include "kernel_operator.h"
#include "op_kernel/sort/merge.h"
#include "op_kernel/sort/nans.h"
#include "op_kernel/sort/records.h"

namespace hans_npu::sort::long_rows {

using SortedRuns = Region<float, 2 * kTile * kRecordWords, Spare>;

using MergedSlots = Region<float, 2 * kMostMerged * kRecordWords, Probes>;

constexpr uint32_t kUnpacked = kMostMerged / 2;
constexpr uint32_t kOutputSlot = kUnpacked + kUnpacked / 2;  // Indices, then values.
using Merged = Region<float, kMostMerged * kRecordWords, Probes>;
using UnpackSpare = Region<float, kUnpacked * kRecordWords, BankShift<Merged>>;
using Output = Region<int64_t, 2 * kOutputSlot, UnpackSpare>;

using Memory = Ub<SortedRuns>;

// Rows that go through the passes together, and this core's part of the work.
struct Wave {
  Buffers gm;
  GM_ADDR workspace;
  bool shared;  // With the other cores.
  Share rows;
  Share runs;
  Share values;
};

struct Run {
  uint64_t start;  // In the whole tensor.
  uint32_t first;  // In its row.
  uint32_t count;
};

__aicore__ inline Run RunAt(const Plan& plan, uint64_t index) {
  const uint32_t per_row = CeilDiv(plan.length, plan.run);
  const uint32_t first = static_cast<uint32_t>(index % per_row) * plan.run;
  return {index / per_row * plan.length + first, first, Lesser(plan.run, plan.length - first)};
}

__aicore__ inline void LoadRun(InputRing<float, 1>& input, GM_ADDR x, const Plan& plan,
                               uint64_t index) {
  const Run run = RunAt(plan, index);
  Load(input, x + run.start * ValueBytes(plan.format), run.count * ValueBytes(plan.format));
}

__aicore__ inline void MakeRuns(Memory& ub, GM_ADDR to, GM_ADDR x, const Plan& plan,
                                const Share& share) {
  if (share.begin == share.end) return;
  InputRing<float, 1> input(ub.Get<Input>(), kTile);
  OutputRing<float> output(ub.Get<SortedRuns>(), kTile * kRecordWords);
  const Records spare = ub.Get<Spare>();

  LoadRun(input, x, plan, share.begin);
  const KeyMaker maker(ub, plan, 1);
  for (uint64_t index = share.begin; index < share.end; ++index) {
    const Run run = RunAt(plan, index);
    maker.Make(input.BeginUse(), run.count, 1, run.first);
    input.EndUse();
    if (index + 1 < share.end) LoadRun(input, x, plan, index + 1);

    // Start in whichever buffer makes the last pass end in the slot.
    const uint32_t padded = RoundUp(run.count, a2::kSortRun);
    const bool even = MergePasses(a2::kSortRun, padded) % 2 == 0;
    const Records slot = output.BeginFill();
    SortRows(even ? slot : spare, even ? spare : slot, maker.keys(), maker.payloads(), padded);
    Store(output, to + run.start * a2::kSortRecordBytes, run.count * a2::kSortRecordBytes);
  }
}

// Stores merged records for the next pass, from two slots in turn. The merger has already waited
// for the vector unit, so a slot needs an event only for when it is free again.
class RecordSink {
 public:
  __aicore__ inline RecordSink(Memory& ub, GM_ADDR to) : slots_(ub.Get<MergedSlots>()), to_(to) {
    for (const auto& stored : stored_) stored.Set();
  }
  __aicore__ inline ~RecordSink() {
    for (const auto& stored : stored_) stored.Wait();
  }

  __aicore__ inline Records Begin() const {
    stored_[turn_].Wait();
    return Slot();
  }
  __aicore__ inline void End(uint32_t count) {
    StoreBytes(to_, Slot(), count * a2::kSortRecordBytes);
    stored_[turn_].Set();
    turn_ = 1 - turn_;
    to_ += count * a2::kSortRecordBytes;
  }

 private:
  __aicore__ inline Records Slot() const { return slots_[turn_ * kMostMerged * kRecordWords]; }

  Records slots_;
  Event<HardEvent::MTE3_V> stored_[2];
  uint32_t turn_ = 0;
  GM_ADDR to_;
};

// Stores the last pass as values and indices.
class ResultSink {
 public:
  __aicore__ inline ResultSink(Memory& ub, const Buffers& gm, Format format, uint64_t at)
      : merged_(ub.Get<Merged>()),
        spare_(ub.Get<UnpackSpare>()),
        slots_(ub.Get<Output>(), kOutputSlot),
        gm_(gm),
        format_(format),
        at_(at) {}

  __aicore__ inline Records Begin() const { return merged_; }
  __aicore__ inline void End(uint32_t merged) {
    const uint32_t value_bytes = ValueBytes(format_);
    for (uint32_t done = 0; done < merged; done += kUnpacked) {
      const uint32_t count = Lesser(kUnpacked, merged - done);
      const LocalTensor<int64_t> indices = slots_.BeginFill();
      const Values values = As<float>(indices[kUnpacked]);
      Unpack(values, indices, merged_[done * kRecordWords], spare_, format_,
             RoundUp(count, a2::kSortRun));
      slots_.EndFill();
      StoreBytes(gm_.indices + at_ * sizeof(int64_t), slots_.BeginUse(), count * sizeof(int64_t));
      StoreBytes(gm_.values + at_ * value_bytes, values, count * value_bytes);
      slots_.EndUse();
      at_ += count;
    }
  }

 private:
  Records merged_;
  Records spare_;
  OutputRing<int64_t> slots_;
  Buffers gm_;
  Format format_;
  uint64_t at_;
};

// Gives `sink` this core's share of the pass that merges the runs of `run` records in `from`.
template <typename Sink>
__aicore__ inline void MergeShare(Memory& ub, Sink& sink, GM_ADDR from, uint32_t length,
                                  uint64_t run, const Share& share) {
  Merger merger(ub);
  for (uint64_t at = share.begin; at < share.end;) {
    const uint64_t rank = at % length % (a2::kMergeWays * run);
    const uint64_t size = Lesser(a2::kMergeWays * run, length - (at % length - rank));
    List lists[a2::kMergeWays];
    for (uint32_t way = 0; way < a2::kMergeWays; ++way) {
      const uint64_t start = Lesser(way * run, size);
      lists[way] = {from + (at - rank + start) * a2::kSortRecordBytes,
                    static_cast<uint32_t>(Lesser(run, size - start))};
    }
    const uint64_t count = Lesser(size - rank, share.end - at);
    merger.Merge(lists, static_cast<uint32_t>(rank), static_cast<uint32_t>(count), sink);
    at += count;
  }
}

__aicore__ inline void EndPass(const Wave& wave) {
  if (wave.shared) {
    AscendC::SyncAll();
  } else {
    AscendC::PipeBarrier<PIPE_ALL>();
  }
}

__aicore__ inline void SortWave(Memory& ub, const Wave& wave, const Plan& plan) {
  // An index is as large as a record, so passes alternate between the workspace and the indices.
  // The last one reads the workspace.
  uint32_t passes = MergePasses(plan.run, plan.length);
  GM_ADDR from = passes % 2 == 1 ? wave.workspace : wave.gm.indices;
  MakeRuns(ub, from, wave.gm.x, plan, wave.runs);
  EndPass(wave);

  for (uint64_t run = plan.run; passes > 0; --passes, run *= a2::kMergeWays) {
    GM_ADDR to = from == wave.workspace ? wave.gm.indices : wave.workspace;
    if (passes > 1) {
      RecordSink sink(ub, to + wave.values.begin * a2::kSortRecordBytes);
      MergeShare(ub, sink, from, plan.length, run, wave.values);
    } else {
      ResultSink sink(ub, wave.gm, plan.format, wave.values.begin);
      MergeShare(ub, sink, from, plan.length, run, wave.values);
    }
    EndPass(wave);
    from = to;
  }
  NanPlacer(ub, wave.gm, plan).Place(wave.rows);
}

__aicore__ inline Buffers FromRow(const Buffers& gm, const Plan& plan, uint64_t row) {
  const uint64_t at = row * plan.length;
  const uint32_t value_bytes = ValueBytes(plan.format);
  return {gm.x + at * value_bytes, gm.values + at * value_bytes, gm.indices + at * sizeof(int64_t)};
}

__aicore__ inline void Sort(const Buffers& gm, GM_ADDR workspace, const Plan& plan) {
  Memory ub;
  const uint32_t core = AscendC::GetBlockIdx();
  // First, since they use all of the workspace.
  if (plan.shared_rows.total > 0) {
    SortWave(ub,
             {FromRow(gm, plan, plan.rows.total), workspace, true, ShareOf(plan.shared_rows, core),
              ShareOf(plan.shared_runs, core), ShareOf(plan.shared_values, core)},
             plan);
  }
  const Share share = ShareOf(plan.rows, core);
  const uint64_t own_bytes = uint64_t{plan.rows.tile} * plan.length * a2::kSortRecordBytes;
  for (uint64_t at = share.begin; at < share.end; at += plan.rows.tile) {
    const uint64_t rows = TileAt(plan.rows, share, at);
    AscendC::PipeBarrier<PIPE_ALL>();
    SortWave(ub,
             {FromRow(gm, plan, at),
              workspace + core * own_bytes,
              false,
              {0, rows},
              {0, rows * CeilDiv(plan.length, plan.run)},
              {0, rows * plan.length}},
             plan);
  }
}

}  // namespace hans_npu::sort::long_rows
