// Narrow rows, whatever their counts. Each lane of the output gets the offset of its source, for
// Gather. The offsets of a stretch are worked out once, and serve every batch.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/iota.h"
#include "op_kernel/repeat_interleave/a2/divide.h"
#include "op_kernel/repeat_interleave/a2/sources.h"

namespace hans_npu::repeat {

class GatheredRows {
  using Offsets = Region<int32_t, kTileLanes, KeptLanes>;
  static_assert(Offsets::kEnd >= CountBlocks::kEnd);
  // For each lane of a tile: where in SourceRows its row is, and what to add to that row's offset.
  using RowOfLane = Region<int32_t, kTileLanes, Offsets>;
  using LaneInRow = Region<int32_t, kTileLanes, RowOfLane>;
  using Inputs = Region<uint32_t, 2 * kTileLanes, LaneInRow>;
  using Outputs = Region<uint32_t, 2 * kTileLanes, Inputs>;

 public:
  using Map = Outputs;
  using Counts = repeat::Counts;

  __aicore__ inline GatheredRows(Ub<Map>& ub, Counts& counts, GM_ADDR x, GM_ADDR out,
                                 const Plan& plan, uint64_t outputs)
      : plan_(plan),
        counts_(counts),
        x_(x),
        out_(out),
        row_lanes_(static_cast<uint32_t>(plan.row_bytes / plan.lane_bytes)),
        gathered_bytes_(static_cast<int32_t>(Greater(plan.lane_bytes, 2U))),
        per_tile_(static_cast<uint32_t>(
            plan.packed == 0 ? 1 : Lesser<uint64_t>(plan.packed, outputs / plan.total))),
        source_rows_(ub.Get<SourceRows>()),
        offsets_(ub.Get<Offsets>()),
        row_of_lane_(ub.Get<RowOfLane>()),
        lane_in_row_(ub.Get<LaneInRow>()),
        sources_(ub, counts, plan, kTileLanes / row_lanes_),
        inputs_(ub.Get<Inputs>(), kTileLanes),
        outputs_(ub.Get<Outputs>(), kTileLanes) {
    if (HasTables())
      MakeTables(static_cast<uint32_t>(Lesser<uint64_t>(outputs * row_lanes_, kTileLanes)));
  }

  __aicore__ inline void Write(const Patch& patch) {
    Cursor cursor = counts_.Find(patch.position);
    const uint64_t end = patch.position + patch.positions;
    for (uint64_t position = patch.position; position < end;) {
      const Stretch stretch = sources_.Next(cursor, end - position);
      if (stretch.outputs == 0) continue;
      MakeOffsets(stretch.outputs);
      for (uint64_t done = 0; done < patch.batches; done += per_tile_) {
        Move(stretch, position, patch.batch + done,
             Lesser<uint64_t>(per_tile_, patch.batches - done));
      }
      position += stretch.outputs * stretch.times;
    }
  }

 private:
  __aicore__ inline bool HasTables() const { return row_lanes_ > 1 || per_tile_ > 1; }

  __aicore__ inline void MakeTables(uint32_t lanes) const {
    Iota(lane_in_row_, 0, lanes);
    Divide(row_of_lane_, lane_in_row_, offsets_, static_cast<int32_t>(row_lanes_), lanes);
    if (per_tile_ > 1) {
      const LocalTensor<int32_t> batches = source_rows_;
      Divide(batches, row_of_lane_, offsets_, static_cast<int32_t>(plan_.total), lanes);
      AscendC::Muls(batches, batches, static_cast<int32_t>(plan_.rows * row_lanes_), lanes);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Add(lane_in_row_, lane_in_row_, batches, lanes);
      AscendC::PipeBarrier<PIPE_V>();
    }
    AscendC::Muls(lane_in_row_, lane_in_row_, gathered_bytes_, lanes);
    ShiftUp(row_of_lane_, row_of_lane_, kInt32Shift, lanes);
  }

  __aicore__ inline void MakeOffsets(uint32_t outputs) const {
    const int32_t row_pitch = static_cast<int32_t>(row_lanes_) * gathered_bytes_;
    AscendC::Muls(HasTables() ? source_rows_ : offsets_, source_rows_, row_pitch, outputs);
    AscendC::PipeBarrier<PIPE_V>();
    if (!HasTables()) return;
    const uint32_t lanes = per_tile_ * outputs * row_lanes_;
    LookUp(offsets_, source_rows_, row_of_lane_, lanes);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Add(offsets_, offsets_, lane_in_row_, lanes);
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline void Move(const Stretch& stretch, uint64_t position, uint64_t batch,
                              uint64_t batches) {
    const auto bytes_in =
        static_cast<uint32_t>(((batches - 1) * plan_.rows + stretch.rows) * plan_.row_bytes);
    const auto bytes_out = static_cast<uint32_t>(batches * stretch.outputs * plan_.row_bytes);
    Load(inputs_, x_ + (batch * plan_.rows + stretch.first_row) * plan_.row_bytes, bytes_in);
    const LocalTensor<uint32_t> from = inputs_.BeginUse();
    GatherLanes(outputs_.BeginFill(), from, bytes_in, bytes_out);
    inputs_.EndUse();
    outputs_.EndFill();

    const LocalTensor<uint32_t> tile = outputs_.BeginUse();
    GM_ADDR to = out_ + (batch * plan_.total + position) * plan_.row_bytes;
    for (uint64_t time = 0; time < stretch.times; ++time) {
      StoreBytes(to + time * bytes_out, tile, bytes_out);
    }
    outputs_.EndUse();
  }

  __aicore__ inline void GatherLanes(const LocalTensor<uint32_t>& to,
                                     const LocalTensor<uint32_t>& from, uint32_t bytes_in,
                                     uint32_t bytes_out) const {
    if (plan_.lane_bytes == sizeof(uint32_t)) {
      LookUp(to, from, offsets_, bytes_out / sizeof(uint32_t));
    } else if (plan_.lane_bytes == sizeof(uint16_t)) {
      LookUp(As<uint16_t>(to), As<uint16_t>(from), offsets_, bytes_out / sizeof(uint16_t));
    } else {
      // No instruction moves bytes, so they travel as halves, in the upper half of each slot.
      const LocalTensor<half> wide_from = As<half>(from)[kTileLanes];
      const LocalTensor<half> wide_to = As<half>(to)[kTileLanes];
      Convert(wide_from, As<uint8_t>(from), bytes_in);
      AscendC::PipeBarrier<PIPE_V>();
      LookUp(wide_to, wide_from, offsets_, bytes_out);
      AscendC::PipeBarrier<PIPE_V>();
      Convert(As<uint8_t>(to), wide_to, bytes_out);
    }
  }

  const Plan& plan_;
  Counts& counts_;
  GM_ADDR x_;
  GM_ADDR out_;
  uint32_t row_lanes_;
  int32_t gathered_bytes_;  // A lane's size while it is gathered.
  uint32_t per_tile_;       // Batches.
  LocalTensor<int32_t> source_rows_;
  LocalTensor<int32_t> offsets_;
  LocalTensor<int32_t> row_of_lane_;
  LocalTensor<int32_t> lane_in_row_;
  Sources sources_;
  InputRing<uint32_t> inputs_;
  OutputRing<uint32_t> outputs_;
};

}  // namespace hans_npu::repeat
