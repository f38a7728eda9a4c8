// The fingerprint on an A2. A row of a block is one repeat.
//
// Sums and products wrap. CANN's table of boundary values says so for int32 Add, Sub, Mul, Adds and
// Muls, unless the card is in saturation mode, which the host refuses.
#pragma once

#include <cstdint>

#include "hans_npu/delta_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/delta/blocks.h"

namespace hans_npu::delta::on_a2 {

static_assert(kRowBytes == a2::kRepeatBytes);

// Fills the last row with zeros, on the scalar unit.
__aicore__ inline void PadToRow(const Room& block, uint32_t bytes) {
  for (; bytes % sizeof(uint64_t) != 0; ++bytes) block.SetValue(bytes, uint8_t{0});
  for (; bytes % kRowBytes != 0; bytes += sizeof(uint64_t)) {
    As<uint64_t>(block).SetValue(bytes / sizeof(uint64_t), uint64_t{0});
  }
}

// Its part of UB follows `Previous`, and has room for the products of kSliceRows rows at a time.
template <uint32_t kSliceRows, typename Previous>
class RepeatSummer {
  using Wholes = Region<int32_t, kSliceRows * kRowLanes, Previous>;
  using Uppers = Region<int32_t, kSliceRows * kRowLanes, OtherGroups<Wholes>>;
  // A block for each row's key: all the whole keys, then all the upper ones.
  using Keys = Region<int32_t, 2 * kBlockRows * kBlockLanes<int32_t>, Uppers>;
  using Salts = Region<int32_t, kRowLanes, Keys>;
  using Lanes = Region<int32_t, kRowLanes, Salts>;
  // The plain sums of the lanes, then the squared.
  using Totals = Region<int32_t, 2 * kRowLanes, Lanes>;

 public:
  using Last = Totals;

  template <typename Memory>
  __aicore__ inline explicit RepeatSummer(Memory& ub)
      : wholes_(ub.template Get<Wholes>()),
        uppers_(ub.template Get<Uppers>()),
        keys_(ub.template Get<Keys>()),
        salts_(ub.template Get<Salts>()),
        lanes_(ub.template Get<Lanes>()),
        totals_(ub.template Get<Totals>()) {
    const auto keys = As<uint32_t>(uppers_);
    for (uint32_t row = 0; row < kBlockRows; ++row) {
      keys.SetValue(row, fingerprint::WholeKey(row));
      keys.SetValue(kBlockRows + row, fingerprint::UpperKey(row));
    }
    for (uint32_t lane = 0; lane < kRowLanes; ++lane) {
      As<uint32_t>(salts_).SetValue(lane, fingerprint::Salt(0, lane));
    }
    Fence<HardEvent::S_V>();
    SpreadOverBlocks(keys_, uppers_, 2 * kBlockRows);
    AscendC::Duplicate(totals_, 0, 2 * kRowLanes);
  }

  __aicore__ static inline void Pad(const Room& block, uint32_t bytes) {
    if (bytes % kRowBytes == 0) return;
    Fence<HardEvent::V_S>();
    PadToRow(block, bytes);
    Fence<HardEvent::S_V>();
  }

  // The block is filled to whole rows. Needs no barrier on either side.
  __aicore__ inline void Add(const Room& block, uint32_t bytes, uint64_t number) {
    const uint32_t rows = CeilDiv(bytes, kRowBytes);
    const uint32_t salt = fingerprint::Salt(number, 0) - fingerprint::Salt(0, 0);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Adds(lanes_, salts_, static_cast<int32_t>(salt), kRowLanes);
    for (uint32_t row = 0; row < rows; row += kSliceRows) {
      AddSlice(As<int32_t>(block)[row * kRowLanes], row, Lesser(rows - row, kSliceRows));
    }
    Stir(fingerprint::kMixOuterShift);
    Multiply(fingerprint::kMixFirstFactor);
    Stir(fingerprint::kMixInnerShift);
    Multiply(fingerprint::kMixSecondFactor);
    Stir(fingerprint::kMixOuterShift);
    AscendC::Add(totals_, totals_, lanes_, kRowLanes);
    AscendC::Mul(wholes_, lanes_, lanes_, kRowLanes);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Add(totals_[kRowLanes], totals_[kRowLanes], wholes_, kRowLanes);
  }

  // The sums of all blocks so far, as one value. Then it starts afresh.
  __aicore__ inline uint64_t Take() {
    Fence<HardEvent::V_S>();
    const auto pairs = As<uint64_t>(totals_);
    uint32_t sums[2] = {0, 0};
    for (uint32_t pair = 0; pair < kRowLanes; ++pair) {
      const uint64_t both = pairs.GetValue(pair);
      sums[2 * pair / kRowLanes] += static_cast<uint32_t>(both + (both >> 32));
    }
    Fence<HardEvent::S_V>();
    AscendC::Duplicate(totals_, 0, 2 * kRowLanes);
    return fingerprint::ValueOf({sums[0], sums[1]});
  }

 private:
  __aicore__ inline void AddSlice(const LocalTensor<int32_t>& slice, uint32_t row, uint32_t rows) {
    const auto repeats = static_cast<uint8_t>(rows);
    const auto keys = keys_[row * kBlockLanes<int32_t>];
    ShiftDown(uppers_, slice, fingerprint::kHalfBits, rows * kRowLanes);
    AscendC::Mul(wholes_, slice, keys, kRowLanes, repeats, BlockPerRepeat());
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Mul(uppers_, uppers_, keys[kBlockRows * kBlockLanes<int32_t>], kRowLanes, repeats,
                 BlockPerRepeat());
    AddRows(wholes_, repeats);
    AscendC::PipeBarrier<PIPE_V>();
    AddRows(uppers_, repeats);
    AscendC::PipeBarrier<PIPE_V>();
  }

  // Add may accumulate through its second source.
  __aicore__ inline void AddRows(const LocalTensor<int32_t>& rows, uint8_t repeats) {
    AscendC::Add(lanes_, rows, lanes_, kRowLanes, repeats, {1, 1, 1, 0, kRepeatBlocks, 0});
  }

  // x ^= x >> bits. The chip has no XOR, and its logic takes 16-bit lanes.
  __aicore__ inline void Stir(uint32_t bits) {
    const auto shifted = wholes_[kRowLanes];
    ShiftDown(shifted, lanes_, bits, kRowLanes);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Or(As<uint16_t>(wholes_), As<uint16_t>(lanes_), As<uint16_t>(shifted), 2 * kRowLanes);
    AscendC::And(As<uint16_t>(uppers_), As<uint16_t>(lanes_), As<uint16_t>(shifted), 2 * kRowLanes);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Sub(lanes_, wholes_, uppers_, kRowLanes);
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline void Multiply(uint32_t factor) {
    AscendC::Muls(lanes_, lanes_, static_cast<int32_t>(factor), kRowLanes);
    AscendC::PipeBarrier<PIPE_V>();
  }

  LocalTensor<int32_t> wholes_;
  LocalTensor<int32_t> uppers_;
  LocalTensor<int32_t> keys_;
  LocalTensor<int32_t> salts_;
  LocalTensor<int32_t> lanes_;
  LocalTensor<int32_t> totals_;
};

}  // namespace hans_npu::delta::on_a2
