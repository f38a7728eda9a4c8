// Sorts rows that fit in UB, as many at a time as fill a tile.
#pragma once

#include <cstdint>

#include "hans_npu/sort_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/rows.h"
#include "op_kernel/sort/nans.h"
#include "op_kernel/sort/records.h"

namespace hans_npu::sort::short_rows {

// Indices, then values.
using Output = Region<int64_t, kTile + kTile / 2, Spare>;

// One slot at each end is enough: the input is free, and the output not yet needed, while the tile
// is being sorted. Returns whether any value was NaN.
__aicore__ inline bool SortTiles(Ub<Output>& ub, const Buffers& gm, const Plan& plan,
                                 const Share& share) {
  const uint32_t value_bytes = ValueBytes(plan.format);
  const uint32_t row_bytes = plan.length * value_bytes;
  const uint32_t index_bytes = plan.length * sizeof(int64_t);
  const RowLayout value_rows{row_bytes, row_bytes, plan.run * value_bytes};
  const RowLayout index_rows{index_bytes, index_bytes, plan.run * uint32_t{sizeof(int64_t)}};
  InputRing<float, 1> input(ub.Get<Input>(), kTile);
  OutputRing<int64_t, 1> output(ub.Get<Output>(), Output::kCount);
  const Records runs = ub.Get<Spare>();
  const Records fields = ub.Get<Fields>();
  const bool ends_in_runs = MergePasses(a2::kSortRun, plan.run) % 2 == 0;

  LoadRows(input.BeginFill(), gm.x, share.begin * row_bytes, value_rows,
           TileAt(plan.rows, share, share.begin));
  input.EndFill();
  const KeyMaker maker(ub, plan, plan.rows.tile);
  for (uint64_t at = share.begin; at < share.end; at += plan.rows.tile) {
    const uint32_t rows = TileAt(plan.rows, share, at);
    maker.Make(input.BeginUse(), plan.length, rows, 0);
    input.EndUse();
    if (const uint64_t next = at + rows; next < share.end) {
      LoadRows(input.BeginFill(), gm.x, next * row_bytes, value_rows,
               TileAt(plan.rows, share, next));
      input.EndFill();
    }

    const Records sorted = SortRows(runs, fields, maker.keys(), maker.payloads(), plan.run, rows);
    const LocalTensor<int64_t> indices = output.BeginFill();
    const Values values = As<float>(indices[kTile]);
    Unpack(values, indices, sorted, ends_in_runs ? fields : runs, plan.format, rows * plan.run);
    output.EndFill();
    StoreRows(gm.indices, at * index_bytes, output.BeginUse(), index_rows, rows);
    StoreRows(gm.values, at * row_bytes, values, value_rows, rows);
    output.EndUse();
  }
  return maker.SawNan();
}

__aicore__ inline void Sort(const Buffers& gm, const Plan& plan) {
  Ub<Output> ub;
  const Share share = ShareOf(plan.rows, AscendC::GetBlockIdx());
  if (!SortTiles(ub, gm, plan, share)) return;
  Fence<HardEvent::MTE3_MTE2>();
  NanPlacer(ub, gm, plan).Place(share);
}

}  // namespace hans_npu::sort::short_rows
