// Narrow rows are spread if every count is small, and gathered if not. Only the device sees the
// counts, so the kernel chooses, and all cores choose alike.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/repeat_interleave/a2/gathered_rows.h"
#include "op_kernel/repeat_interleave/a2/spread_rows.h"
#include "op_kernel/repeat_interleave/a2/survey.h"

namespace hans_npu::repeat {

using NarrowMemory = Ub<GatheredRows::Map>;

__aicore__ inline Tally TallyOwnSlice(NarrowMemory& ub, GM_ADDR repeats, const Plan& plan) {
  // Few counts are best summed by Counts, which then still holds them.
  if (plan.rows == 1 || (plan.most_spread == 0 && plan.rows <= kCountTile)) return {};
  const Tally tally = Survey(ub, repeats, plan).Take(ShareOf(plan.slices, OwnSlice(plan)));
  AscendC::PipeBarrier<PIPE_ALL>();
  return tally;
}

// Spreading costs the same for every row, so the cores share out the input: whole slices, whose
// places in the output are known.
__aicore__ inline void SpreadShare(NarrowMemory& ub, const Counts& counts, GM_ADDR x,
                                   GM_ADDR repeats, GM_ADDR out, const Plan& plan, uint32_t peak) {
  const uint32_t slices = plan.slices.cores;
  const Split split{plan.batches * slices, 1, Greater(plan.outputs.cores, slices), 1};
  const Share share = ShareOf(split, AscendC::GetBlockIdx());
  if (share.begin == share.end) return;
  const auto first = static_cast<uint32_t>(share.begin % slices);
  const auto past = static_cast<uint32_t>(share.end % slices);
  const Share rows{share.begin / slices * plan.rows + ShareOf(plan.slices, first).begin,
                   share.end / slices * plan.rows + ShareOf(plan.slices, past).begin};
  SpreadRows::Write(ub, x, repeats, out, plan, peak, rows,
                    share.begin / slices * plan.total + counts.StartOf(first));
}

__aicore__ inline void RepeatNarrowRows(GM_ADDR x, GM_ADDR repeats, GM_ADDR out, GM_ADDR status,
                                        GM_ADDR workspace, const Plan& plan) {
  NarrowMemory ub;
  Counts counts(ub, repeats, plan);
  counts.Publish(workspace, TallyOwnSlice(ub, repeats, plan));
  if (!counts.AreValid(workspace)) return Refuse(ub, out, status, plan);
  const uint64_t peak = plan.rows == 1 ? plan.total : counts.Peak();
  if (peak <= plan.most_spread) {
    SpreadShare(ub, counts, x, repeats, out, plan, static_cast<uint32_t>(peak));
  } else {
    WriteShare<GatheredRows>(ub, counts, x, out, plan);
  }
}

}  // namespace hans_npu::repeat
