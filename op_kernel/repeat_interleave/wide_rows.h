// Wide rows. DMA cannot replay a row, and a call for each copy would be too short to run at full
// rate. So the vector unit lays the copies out in UB, each on its own blocks, and a tile of them
// leaves in one call.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/rows.h"
#include "op_kernel/repeat_interleave/kernel.h"

namespace hans_npu::repeat {

class WideRows {
  static constexpr uint32_t kSlotLanes = kTileBytes / sizeof(uint16_t);
  using Inputs = Region<uint16_t, 2 * kSlotLanes, Shared>;
  using Outputs = Region<uint16_t, 2 * kSlotLanes, Inputs>;

 public:
  using Map = Outputs;

  __aicore__ inline WideRows(Ub<Map>& ub, Counts& counts, GM_ADDR x, GM_ADDR out, const Plan& plan,
                             uint64_t /*outputs*/)
      : plan_(plan),
        counts_(counts),
        x_(x),
        out_(out),
        inputs_(ub.Get<Inputs>(), kSlotLanes),
        outputs_(ub.Get<Outputs>(), kSlotLanes) {}

  __aicore__ inline void Write(const Patch& patch) {
    const uint64_t end = patch.position + patch.positions;
    const uint64_t last_row = end == plan_.total ? plan_.rows - 1 : counts_.Find(end).row;
    const Cursor start = counts_.Find(patch.position);
    Begin(patch, last_row);
    const uint64_t end_batch = patch.batch + patch.batches;
    for (uint64_t batch = patch.batch; batch < end_batch;) {
      const uint32_t spread = plan_.rows == 1 && patch.batches > 1 ? Spread(batch) : 0;
      if (spread == 0) WriteBatch(batch * plan_.rows, start, patch.positions);
      batch += Greater(spread, 1U);
    }
    if (filled_ > 0) Flush();
    inputs_.EndUse();
  }

 private:
  __aicore__ inline void Begin(const Patch& patch, uint64_t last_row) {
    const uint64_t column = patch.piece * plan_.piece_bytes;
    const auto bytes =
        static_cast<uint32_t>(Lesser<uint64_t>(plan_.piece_bytes, plan_.row_bytes - column));
    layout_ = {bytes, plan_.row_bytes, RoundUp(bytes, a2::kBlockBytes)};
    pitch_ = layout_.ub_pitch / sizeof(uint16_t);
    capacity_ = plan_.row_bytes > UINT32_MAX ? 1 : kSlotLanes / pitch_;
    from_ = x_ + column;
    to_ = out_ + (patch.batch * plan_.total + patch.position) * plan_.row_bytes + column;
    end_row_ = (patch.batch + patch.batches - 1) * plan_.rows + last_row + 1;
    held_ = 0;
  }

  __aicore__ inline void WriteBatch(uint64_t first_row, Cursor cursor, uint64_t positions) {
    for (; positions > 0; cursor = {cursor.row + 1, 0}) {
      counts_.SkipGroups(cursor);
      uint64_t copies = Lesser(counts_.At(cursor.row) - cursor.taken, positions);
      positions -= copies;
      while (copies > 0) {
        const uint32_t source = Hold(first_row + cursor.row) * pitch_;
        const auto count =
            static_cast<uint32_t>(Lesser<uint64_t>(copies, Lesser(Room(), a2::kMaxRepeats)));
        Replicate(source, count);
        Filled(count);
        copies -= count;
      }
    }
  }

  // Uses whichever takes fewer instructions: one for each copy, or one for each repeat of the row.
  __aicore__ inline void Replicate(uint32_t source, uint32_t copies) const {
    constexpr uint32_t kLanes = kRepeatLanes<uint16_t>;
    const uint32_t target = filled_ * pitch_;
    if (copies * kLanes <= pitch_) {
      for (uint32_t at = target; at < target + copies * pitch_; at += pitch_) {
        AscendC::DataCopy(output_[at], input_[source], pitch_);
      }
      return;
    }
    const auto blocks = static_cast<uint16_t>(pitch_ / kBlockLanes<uint16_t>);
    for (uint32_t at = 0; at < pitch_; at += kLanes) {
      AscendC::Copy(output_[target + at], input_[source + at], Lesser(kLanes, pitch_ - at), copies,
                    {1, 1, blocks, 0});
    }
  }

  // Under one count, an instruction can make one copy each of many rows. Returns how many rows it
  // wrote in that way: none, if they are fewer than the copies.
  __aicore__ inline uint32_t Spread(uint64_t row) {
    const uint32_t source = Hold(row);
    const auto rows = static_cast<uint32_t>(Lesser<uint64_t>(held_ - source, Room() / plan_.total));
    if (rows < plan_.total) return 0;
    const auto copies = static_cast<uint32_t>(plan_.total);
    const auto blocks = static_cast<uint16_t>(pitch_ / kBlockLanes<uint16_t>);
    const AscendC::DataCopyParams strided{static_cast<uint16_t>(rows), blocks, 0,
                                          static_cast<uint16_t>((copies - 1) * blocks)};
    for (uint32_t copy = 0; copy < copies; ++copy) {
      AscendC::DataCopy(output_[(filled_ + copy) * pitch_], input_[source * pitch_], strided);
    }
    Filled(rows * copies);
    return rows;
  }

  // Makes sure that the input tile holds this row, numbered through all batches; returns its place.
  __aicore__ inline uint32_t Hold(uint64_t row) {
    if (row - first_ >= held_) {
      if (held_ > 0) inputs_.EndUse();
      first_ = row;
      held_ = static_cast<uint32_t>(Lesser<uint64_t>(capacity_, end_row_ - row));
      LoadRows(inputs_.BeginFill(), from_ + row * plan_.row_bytes, layout_, held_);
      inputs_.EndFill();
      input_ = inputs_.BeginUse();
    }
    return static_cast<uint32_t>(row - first_);
  }

  // How many more rows the output tile takes. Opens one if none is open.
  __aicore__ inline uint32_t Room() {
    if (!open_) output_ = outputs_.BeginFill();
    open_ = true;
    return capacity_ - filled_;
  }

  __aicore__ inline void Filled(uint32_t rows) {
    filled_ += rows;
    if (filled_ == capacity_) Flush();
  }

  __aicore__ inline void Flush() {
    outputs_.EndFill();
    StoreRows(to_, outputs_.BeginUse(), layout_, filled_);
    outputs_.EndUse();
    to_ += filled_ * plan_.row_bytes;
    filled_ = 0;
    open_ = false;
  }

  const Plan& plan_;
  Counts& counts_;
  GM_ADDR x_;
  GM_ADDR out_;
  InputRing<uint16_t> inputs_;
  OutputRing<uint16_t> outputs_;

  // The patch in hand.
  RowLayout layout_ = {};
  uint32_t pitch_ = 0;     // Lanes from one row of a tile to the next.
  uint32_t capacity_ = 0;  // Rows in a tile. One, if DMA cannot stride over a row.
  GM_ADDR from_ = nullptr;
  GM_ADDR to_ = nullptr;
  uint64_t end_row_ = 0;

  LocalTensor<uint16_t> input_;
  uint64_t first_ = 0;
  uint32_t held_ = 0;
  LocalTensor<uint16_t> output_;
  uint32_t filled_ = 0;
  bool open_ = false;
};

}  // namespace hans_npu::repeat
