// Wide rows: scalar code walks the counts, and hands each row in turn to a writer.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/rows.h"
#include "op_kernel/repeat_interleave/kernel.h"

namespace hans_npu::repeat {

// Rows start a block into an input tile, so that LaneWriter can aim just before the first.
constexpr uint32_t kInputSlotBytes = a2::kBlockBytes + kTileBytes;
using WideInputs = Region<uint8_t, 2 * kInputSlotBytes, Shared>;

// One, if DMA cannot stride over a row.
__aicore__ inline uint32_t RowsPerTile(const RowLayout& layout) {
  return layout.gm_pitch > UINT32_MAX ? 1 : kTileBytes / layout.ub_pitch;
}

template <typename Writer>
class WideRows {
 public:
  using Map = typename Writer::Map;
  using Counts = typename Writer::Counts;

  __aicore__ inline WideRows(Ub<Map>& ub, Counts& counts, GM_ADDR x, GM_ADDR out, const Plan& plan,
                             uint64_t /*outputs*/)
      : plan_(plan),
        counts_(counts),
        x_(x),
        inputs_(ub.template Get<WideInputs>(), kInputSlotBytes),
        writer_(ub, out, plan) {}

  __aicore__ inline void Write(const Patch& patch) {
    const Cursor start = counts_.Find(patch.position);
    Begin(patch);
    for (uint64_t batch = patch.batch; batch < patch.batch + patch.batches;) {
      const uint32_t written = plan_.rows == 1 && patch.batches > 1 ? WriteEach(batch) : 0;
      if (written == 0) WriteBatch(batch * plan_.rows, start, patch.positions);
      batch += Greater(written, 1U);
    }
    writer_.Flush();
    inputs_.EndUse();
  }

 private:
  __aicore__ inline void Begin(const Patch& patch) {
    column_ = patch.piece * plan_.piece_bytes;
    const auto bytes =
        static_cast<uint32_t>(Lesser<uint64_t>(plan_.piece_bytes, plan_.row_bytes - column_));
    layout_ = {bytes, plan_.row_bytes, RoundUp(bytes, a2::kBlockBytes)};
    // Filling the last tile with the next core's rows is quicker than finding where they start.
    end_row_ = (patch.batch + patch.batches) * plan_.rows;
    held_ = 0;
    writer_.Begin((patch.batch * plan_.total + patch.position) * plan_.row_bytes + column_,
                  layout_);
  }

  __aicore__ inline void WriteBatch(uint64_t first_row, Cursor cursor, uint64_t positions) {
    for (; positions > 0; cursor = {cursor.row + 1, 0}) {
      counts_.SkipGroups(cursor);
      const uint64_t copies = Lesser(counts_.At(cursor.row) - cursor.taken, positions);
      if (copies == 0) continue;
      const uint32_t offset = Hold(first_row + cursor.row);
      writer_.Put(input_, offset, copies);
      positions -= copies;
    }
  }

  // Under one count: as many rows from this one on as the writer will take at once.
  __aicore__ inline uint32_t WriteEach(uint64_t row) {
    const uint32_t offset = Hold(row);
    return writer_.PutEach(input_, offset, static_cast<uint32_t>(first_ + held_ - row),
                           plan_.total);
  }

  // Makes sure that the input tile holds this row, numbered through all batches. Returns where.
  __aicore__ inline uint32_t Hold(uint64_t row) {
    if (row - first_ >= held_) {
      if (held_ > 0) inputs_.EndUse();
      first_ = row;
      held_ = static_cast<uint32_t>(Lesser<uint64_t>(RowsPerTile(layout_), end_row_ - row));
      LoadRows(inputs_.BeginFill()[a2::kBlockBytes], x_, row * plan_.row_bytes + column_, layout_,
               held_);
      inputs_.EndFill();
      input_ = inputs_.BeginUse();
    }
    return a2::kBlockBytes + static_cast<uint32_t>(row - first_) * layout_.ub_pitch;
  }

  const Plan& plan_;
  Counts& counts_;
  GM_ADDR x_;
  typename Writer::Inputs inputs_;
  Writer writer_;

  // The patch in hand, and the tile of its input.
  RowLayout layout_ = {};
  uint64_t column_ = 0;
  uint64_t end_row_ = 0;
  LocalTensor<uint8_t> input_;
  uint64_t first_ = 0;
  uint32_t held_ = 0;
};

}  // namespace hans_npu::repeat
