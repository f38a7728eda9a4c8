// The decoding kernel, for a range of rows and for gathered rows alike.
#pragma once

#include <cstdint>

#include "hans_npu/flat_plan.h"
#include "hans_npu/split.h"
#include "kernel_operator.h"
#include "op_kernel/common/rows.h"
#include "op_kernel/common/status.h"
#include "op_kernel/flat/decoder.h"
#include "op_kernel/flat/edge.h"

namespace hans_npu::flat::decoding {

// Unsigned, so that a negative index is too large.
__aicore__ inline uint64_t IndexAt(GM_ADDR indices, uint64_t row) {
  return GlobalAt<uint64_t>(indices).GetValue(row);
}

// This core's pieces of the output.
class RowsJob {
 public:
  using Order = InRows;
  using Place = uint64_t;  // A byte of the output.

  __aicore__ inline RowsJob(GM_ADDR indices, GM_ADDR out, const DecodePlan& plan)
      : plan_(plan),
        layout_(plan.source.layout),
        indices_(indices),
        out_(out),
        left_(ShareOf(plan.tiles, AscendC::GetBlockIdx())) {}

  // Passes over the tiles of a bad index, which whoever copies its edge reports.
  __aicore__ inline bool Next(Piece& piece, Place& place) {
    while (left_.begin < left_.end) {
      const uint64_t run = left_.begin / layout_.band_tiles;
      const uint64_t index = left_.begin++ % layout_.band_tiles;
      Share rows;
      uint64_t out_row = run;
      if (indices_ == nullptr) {
        const uint64_t top = RoundDown(plan_.first_row, kBandRows) + run * kBandRows;
        rows = {Greater(top, plan_.first_row),
                Lesser(top + kBandRows, plan_.first_row + plan_.rows.total)};
        out_row = rows.begin - plan_.first_row;
      } else {
        rows.begin = IndexAt(indices_, run);
        if (rows.begin >= layout_.rows) continue;
        rows.end = rows.begin + 1;
      }
      piece = {TileOf(layout_, rows.begin / kBandRows, index),
               static_cast<uint32_t>(rows.begin % kBandRows),
               static_cast<uint32_t>(rows.end - rows.begin)};
      place = ValueAt(layout_, out_row, index * kTileColumns);
      return true;
    }
    return false;
  }

  __aicore__ inline void Store(const Piece& piece, Place place, const Words& values) const {
    StoreRows(
        out_, place, values,
        {piece.tile.Columns() * kValueBytes, ValueAt(layout_, 1, 0), Order::kRow * a2::kBlockBytes},
        piece.rows);
  }

 private:
  const DecodePlan& plan_;
  const Layout& layout_;
  GM_ADDR indices_;
  GM_ADDR out_;
  Share left_;
};

// Returns whether this core's indices all name rows.
__aicore__ inline bool CopyEdges(const Words& storage, GM_ADDR stream, GM_ADDR indices, GM_ADDR out,
                                 const DecodePlan& plan) {
  const Layout& layout = plan.source.layout;
  const Share rows = ShareOf(plan.rows, AscendC::GetBlockIdx());
  EdgeCopier copier(storage, layout);
  if (indices == nullptr) {
    copier.Copy(EdgeOfMatrix(out, layout, rows.begin),
                EdgeOfStream(stream, layout, plan.first_row + rows.begin), rows.end - rows.begin);
    return true;
  }
  for (uint64_t row = rows.begin; row < rows.end; ++row) {
    const uint64_t index = IndexAt(indices, row);
    if (index >= layout.rows) return false;
    copier.Copy(EdgeOfMatrix(out, layout, row), EdgeOfStream(stream, layout, index), 1);
  }
  return true;
}

template <typename Expander>
__aicore__ inline void Run(GM_ADDR stream, GM_ADDR indices, GM_ADDR out, GM_ADDR status,
                           const DecodePlan& plan) {
  static_assert(Bodies::kCount >= 2 * EdgeCopier::kSlotWords);
  typename Expander::Memory ub;
  RowsJob job(indices, out, plan);
  const bool sound = HoldsLayout(plan.source) &&
                     CopyEdges(ub.template Get<Bodies>(), stream, indices, out, plan) &&
                     Decoder<Expander, RowsJob>(ub, stream, plan.source, job).Run();
  if (!sound) ReportBadData(status, ub.template Get<Report>());
}

}  // namespace hans_npu::flat::decoding
