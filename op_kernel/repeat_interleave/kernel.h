// What all repeat_interleave kernels do: check the counts, then write this core's share of the
// output. Sharing out the output, not the input, keeps the cores level whatever the counts are.
#pragma once

#include <cstdint>

#include "hans_npu/repeat_interleave_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/status.h"
#include "op_kernel/repeat_interleave/counts.h"

namespace hans_npu::repeat {

using StatusWord = Region<int32_t, kBlockLanes<int32_t>, SliceSums>;
// A strategy's regions start here.
using Shared = StatusWord;

// The same rows of the output in each of several batches. A core's share is a few of these.
struct Patch {
  uint64_t piece;
  uint64_t batch;
  uint64_t batches;
  uint64_t position;
  uint64_t positions;
};

__aicore__ inline Patch PatchAt(const Plan& plan, uint64_t at, uint64_t end) {
  const uint64_t position = at % plan.total;
  const uint64_t batch = at / plan.total % plan.batches;
  const uint64_t whole = position == 0 ? Lesser((end - at) / plan.total, plan.batches - batch) : 0;
  return {at / plan.total / plan.batches, batch, Greater<uint64_t>(whole, 1), position,
          Lesser(plan.total - position, end - at)};
}

// After bad counts. The zeros show nothing of what the output's memory held before.
template <typename Map>
__aicore__ inline void Refuse(Ub<Map>& ub, GM_ADDR out, GM_ADDR status, const Plan& plan) {
  using Zeros = Region<uint16_t, kTileBytes / sizeof(uint16_t), Shared>;
  const LocalTensor<uint16_t> zeros = ub.template Get<Zeros>();
  AscendC::Duplicate(zeros, static_cast<uint16_t>(0), Zeros::kCount);
  Fence<HardEvent::V_MTE3>();
  const Split split{plan.batches * plan.total * plan.row_bytes, a2::kGmLineBytes,
                    plan.outputs.cores, kTileBytes};
  const Share share = ShareOf(split, AscendC::GetBlockIdx());
  for (uint64_t at = share.begin; at < share.end; at += split.tile) {
    StoreBytes(out + at, zeros, TileAt(split, share, at));
  }
  if (AscendC::GetBlockIdx() == 0) ReportBadData(status, ub.template Get<StatusWord>());
}

// Memory would be idle while the cores meet. So each guesses that the counts are level, takes up
// those with which its share would start, and brings the rows from there on into L2.
template <typename Map, typename Counts>
__aicore__ inline void Anticipate(Ub<Map>& ub, Counts& counts, GM_ADDR x, const Plan& plan) {
  using Unread = Region<uint8_t, 24 * 1024, Shared>;
  const Split level{plan.batches * plan.rows, 1, plan.outputs.cores, 1};
  const Share rows = ShareOf(level, AscendC::GetBlockIdx());
  if (plan.slices.cores == 1 || rows.begin == rows.end) return;
  // A start just past a tile's may turn out to be just before it.
  counts.Prefetch((rows.begin - Lesser<uint64_t>(rows.begin, kCountGroup)) % plan.rows);
  const uint64_t begin = RoundDown(rows.begin * plan.row_bytes, a2::kGmLineBytes);
  LoadBytes(
      ub.template Get<Unread>(), x + begin,
      static_cast<uint32_t>(Lesser<uint64_t>(rows.end * plan.row_bytes - begin, Unread::kCount)));
}

template <typename Strategy>
__aicore__ inline void WriteShare(Ub<typename Strategy::Map>& ub, typename Strategy::Counts& counts,
                                  GM_ADDR x, GM_ADDR out, const Plan& plan) {
  const Share share = ShareOf(plan.outputs, AscendC::GetBlockIdx());
  if (share.begin == share.end) return;
  Strategy strategy(ub, counts, x, out, plan, share.end - share.begin);
  for (uint64_t at = share.begin; at < share.end;) {
    const Patch patch = PatchAt(plan, at, share.end);
    strategy.Write(patch);
    at += patch.batches * patch.positions;
  }
}

template <typename Strategy>
__aicore__ inline void Repeat(GM_ADDR x, GM_ADDR repeats, GM_ADDR out, GM_ADDR status,
                              GM_ADDR workspace, const Plan& plan) {
  Ub<typename Strategy::Map> ub;
  typename Strategy::Counts counts(ub, repeats, plan);
  counts.Publish(workspace);
  if constexpr (Strategy::Counts::kWorksWhileWaiting) Anticipate(ub, counts, x, plan);
  if (counts.AreValid(workspace)) {
    WriteShare<Strategy>(ub, counts, x, out, plan);
  } else {
    Refuse(ub, out, status, plan);
  }
}

}  // namespace hans_npu::repeat
