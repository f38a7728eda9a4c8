// Two ways to write copies of wide rows. An A2's DMA cannot replay a row, and a call for each copy
// would be too short to run at full rate, so both lay the copies out in UB and store a tile at a
// time.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/iota.h"
#include "op_kernel/common/rows.h"
#include "op_kernel/repeat_interleave/a2/sums.h"
#include "op_kernel/repeat_interleave/wide_rows.h"

namespace hans_npu::repeat {

// Copies whole blocks, so each row has blocks of its own. If it does not fill them it leaves as a
// burst of its own, unless kPacks has GatherMask close the gaps between rows of 2-byte lanes.
template <bool kPacks>
class BlockWriter {
  static constexpr uint32_t kBytes = kPacks ? kPackedTileBytes : kTileBytes;
  static constexpr uint32_t kLanes = kBytes / sizeof(uint16_t);
  using Tiles = Region<uint16_t, 2 * kLanes, WideInputs>;
  using Unpacked = Region<uint16_t, kPacks ? kLanes : 0, Tiles>;

 public:
  using Map = Unpacked;
  using Counts = repeat::Counts;
  using Inputs = InputRing<uint8_t>;

  __aicore__ inline BlockWriter(Ub<Map>& ub, GM_ADDR out, const Plan& /*plan*/)
      : out_(out), tiles_(ub.template Get<Tiles>(), kLanes) {
    if constexpr (kPacks) tile_ = ub.template Get<Unpacked>();
  }

  __aicore__ inline void Begin(uint64_t to, const RowLayout& layout) {
    to_ = to;
    layout_ = layout;
    pitch_ = layout.ub_pitch / sizeof(uint16_t);
  }

  __aicore__ inline void Put(const LocalTensor<uint8_t>& input, uint32_t offset, uint64_t copies) {
    while (copies > 0) {
      const auto count =
          static_cast<uint32_t>(Lesser<uint64_t>(copies, Lesser(Room(), a2::kMaxRepeats)));
      Replicate(As<uint16_t>(input[offset]), count);
      Filled(count);
      copies -= count;
    }
  }

  // Under one count, an instruction can make one copy each of many rows. Returns how many of `rows`
  // it wrote in that way: none, if they would be fewer than the copies.
  __aicore__ inline uint32_t PutEach(const LocalTensor<uint8_t>& input, uint32_t offset,
                                     uint32_t rows, uint64_t copies) {
    rows = static_cast<uint32_t>(Lesser<uint64_t>(rows, Room() / copies));
    if (rows < copies) return 0;
    const auto blocks = static_cast<uint16_t>(pitch_ / kBlockLanes<uint16_t>);
    const AscendC::DataCopyParams strided{static_cast<uint16_t>(rows), blocks, 0,
                                          static_cast<uint16_t>((copies - 1) * blocks)};
    for (uint32_t copy = 0; copy < copies; ++copy) {
      AscendC::DataCopy(tile_[(filled_ + copy) * pitch_], As<uint16_t>(input[offset]), strided);
    }
    Filled(static_cast<uint32_t>(rows * copies));
    return rows;
  }

  __aicore__ inline void Flush() {
    if (!open_) return;
    RowLayout layout = layout_;
    if constexpr (kPacks) {
      Pack(tiles_.BeginFill());
      layout.ub_pitch = layout.bytes;
    }
    tiles_.EndFill();
    StoreRows(out_, to_, tiles_.BeginUse(), layout, filled_);
    tiles_.EndUse();
    to_ += filled_ * layout_.gm_pitch;
    filled_ = 0;
    open_ = false;
  }

 private:
  // Uses whichever takes fewer instructions: one for each copy, or one for each repeat of the row.
  __aicore__ inline void Replicate(const LocalTensor<uint16_t>& row, uint32_t copies) const {
    constexpr uint32_t kStep = kRepeatLanes<uint16_t>;
    const uint32_t target = filled_ * pitch_;
    if (copies * kStep <= pitch_) {
      for (uint32_t at = target; at < target + copies * pitch_; at += pitch_) {
        AscendC::DataCopy(tile_[at], row, pitch_);
      }
      return;
    }
    const auto blocks = static_cast<uint16_t>(pitch_ / kBlockLanes<uint16_t>);
    for (uint32_t at = 0; at < pitch_; at += kStep) {
      AscendC::Copy(tile_[target + at], row[at], Lesser(kStep, pitch_ - at), copies,
                    {1, 1, blocks, 0});
    }
  }

  __aicore__ inline void Pack(const LocalTensor<uint16_t>& to) const {
    constexpr uint8_t kEveryLane = 7;
    const auto blocks = static_cast<uint16_t>(pitch_ / kBlockLanes<uint16_t>);
    uint64_t kept = 0;
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::GatherMask(to, tile_, kEveryLane, true, layout_.bytes / sizeof(uint16_t),
                        {1, static_cast<uint16_t>(filled_), blocks, 0}, kept);
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline void Open() {
    open_ = true;
    if constexpr (kPacks) {
      // It ends on a block of global memory, so that the next can leave at full rate.
      capacity_ = kBytes / layout_.ub_pitch;
      while ((to_ + capacity_ * layout_.bytes) % a2::kBlockBytes != 0) --capacity_;
    } else {
      capacity_ = RowsPerTile(layout_);
      tile_ = tiles_.BeginFill();
    }
  }

  // How many more rows the tile takes. Opens one if none is open.
  __aicore__ inline uint32_t Room() {
    if (!open_) Open();
    return capacity_ - filled_;
  }

  __aicore__ inline void Filled(uint32_t rows) {
    filled_ += rows;
    if (filled_ == capacity_) Flush();
  }

  GM_ADDR out_;
  OutputRing<uint16_t> tiles_;
  LocalTensor<uint16_t> tile_;
  uint64_t to_ = 0;
  RowLayout layout_ = {};
  uint32_t pitch_ = 0;  // In lanes.
  uint32_t capacity_ = 0;
  uint32_t filled_ = 0;
  bool open_ = false;
};

// Gathers rows of 4-byte lanes end to end, so that a tile leaves as one burst from a line's start.
// The bytes that lead up to that line wait in the tile's first line, and leave separately.
class LaneWriter {
  static constexpr uint32_t kLane = sizeof(uint32_t);
  using WideOutputs = Region<uint8_t, 2 * kTileBytes, WideInputs>;
  using LaneOffsets = Region<int32_t, kMostPieceBytes / kLane, WideOutputs>;

 public:
  using Map = LaneOffsets;
  using Counts = repeat::Counts;
  using Inputs = InputRing<uint8_t>;

  __aicore__ inline LaneWriter(Ub<Map>& ub, GM_ADDR out, const Plan& plan)
      : out_(out),
        tiles_(As<uint32_t>(ub.Get<WideOutputs>()), kTileBytes / kLane),
        offsets_(As<uint32_t>(ub.Get<LaneOffsets>())) {
    Iota(As<int32_t>(offsets_), 0, plan.piece_bytes / kLane);
    ShiftUp(offsets_, offsets_, kInt32Shift, plan.piece_bytes / kLane);
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline void Begin(uint64_t to, const RowLayout& layout) {
    to_ = to;
    layout_ = layout;
  }

  __aicore__ inline void Put(const LocalTensor<uint8_t>& input, uint32_t offset, uint64_t copies) {
    for (; copies > 0; --copies) {
      for (uint32_t done = 0; done < layout_.bytes;) {
        if (filled_ == 0) Open();
        const bool leading = filled_ < lead_;
        const uint32_t at = leading ? filled_ : a2::kGmLineBytes + filled_ - lead_;
        const uint32_t bytes = Lesser(layout_.bytes - done, (leading ? lead_ : kTileBytes) - at);
        Append(at / kLane, As<uint32_t>(input), offset + done, bytes / kLane);
        done += bytes;
        filled_ += bytes;
        if (at + bytes == kTileBytes) Flush();
      }
      if (layout_.bytes < layout_.gm_pitch) {  // A piece of a row: the next does not adjoin it.
        Flush();
        to_ += layout_.gm_pitch - layout_.bytes;
      }
    }
  }

  __aicore__ inline uint32_t PutEach(const LocalTensor<uint8_t>& input, uint32_t offset,
                                     uint32_t rows, uint64_t copies) {
    for (uint32_t row = 0; row < rows; ++row) Put(input, offset + row * layout_.ub_pitch, copies);
    return rows;
  }

  __aicore__ inline void Flush() {
    if (filled_ == 0) return;
    tiles_.EndFill();
    const LocalTensor<uint8_t> tile = As<uint8_t>(tiles_.BeginUse());
    if (lead_ > 0) StoreBytes(out_ + to_, tile, Lesser(lead_, filled_));
    if (filled_ > lead_) StoreBytes(out_ + to_ + lead_, tile[a2::kGmLineBytes], filled_ - lead_);
    tiles_.EndUse();
    to_ += filled_;
    filled_ = 0;
  }

 private:
  __aicore__ inline void Open() {
    tile_ = tiles_.BeginFill();
    lead_ = BytesToLine(to_);
  }

  // An instruction starts on a block, so the rest of one that is part full is written under a mask.
  __aicore__ inline void Append(uint32_t at, const LocalTensor<uint32_t>& input, uint32_t offset,
                                uint32_t lanes) const {
    const uint32_t used = at % kBlockLanes<uint32_t>;
    const uint32_t rest = used == 0 ? 0 : Lesser(kBlockLanes<uint32_t> - used, lanes);
    if (rest > 0) {
      const uint64_t mask[2] = {((uint64_t{1} << rest) - 1) << used, 0};
      AscendC::Gather(tile_[at - used], input, offsets_, offset - used * kLane, mask, 1,
                      kRepeatBlocks);
    }
    if (lanes > rest) {
      AscendC::Gather(tile_[at + rest], input, offsets_, offset + rest * kLane, lanes - rest);
    }
  }

  GM_ADDR out_;
  OutputRing<uint32_t> tiles_;
  LocalTensor<uint32_t> offsets_;
  LocalTensor<uint32_t> tile_;
  uint64_t to_ = 0;
  RowLayout layout_ = {};
  uint32_t lead_ = 0;
  uint32_t filled_ = 0;  // In bytes.
};

}  // namespace hans_npu::repeat
