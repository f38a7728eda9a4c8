// Writes the lanes of a tile that a pattern keeps, and those of the next tile straight after.
//
// DMA is at full rate only from an aligned address. So the lanes past the last whole block of
// global memory are held back, in front of the tile, and the next GatherMask takes them first.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/rows.h"
#include "op_kernel/repeat_interleave/a2/slots.h"

namespace hans_npu::repeat {

class Packer {
  // The tile's pattern must start a block, so the lanes in front get a whole block of bits.
  static constexpr uint32_t kFrontWords = kBlockLanes<uint16_t>;
  static constexpr uint32_t kFrontLanes = kFrontWords * kWordBits;
  static constexpr uint32_t kHeldLanes = 64;
  static constexpr uint32_t kLanes = kFrontLanes + kMostTileBlocks * kWordBits;
  static constexpr uint32_t kKeptLanes = RoundUp(kLanes + kHeldLanes, 2 * kWordBits);

  using Tile = Region<uint16_t, kLanes, UbStart>;
  // Two slots for the output. Bytes need only half of each, and are kept as halves behind them.
  using Kept = Region<uint16_t, 2 * kKeptLanes, Tile>;
  using Pattern = Region<uint16_t, kFrontWords + kMostTileBlocks, Kept>;

 public:
  using Map = Pattern;

  template <typename Whole>
  __aicore__ inline Packer(Ub<Whole>& ub, GM_ADDR out, uint64_t to, uint32_t lane_bytes)
      : out_(out),
        to_(to),
        lane_bytes_(lane_bytes),
        front_(ub.template Get<Tile>()),
        pattern_(ub.template Get<Pattern>()),
        halves_(ub.template Get<Kept>()[kKeptLanes]),
        outputs_(As<uint8_t>(ub.template Get<Kept>()), kKeptLanes * lane_bytes) {
    AscendC::Duplicate(pattern_, uint16_t{0}, kFrontWords);
  }

  __aicore__ inline LocalTensor<uint16_t> tile() const { return front_[kFrontLanes]; }
  __aicore__ inline LocalTensor<uint16_t> pattern() const { return pattern_[kFrontWords]; }

  __aicore__ inline void Write(uint32_t lanes, bool is_last) {
    const LocalTensor<uint8_t> output = outputs_.BeginFill();
    const LocalTensor<uint16_t> kept = lane_bytes_ == 1 ? halves_ : As<uint16_t>(output);
    uint64_t count = 0;
    AscendC::GatherMask(kept, front_, pattern_, true, kFrontLanes + lanes, {1, 1, 0, 0}, count);
    Fence<HardEvent::V_S>();
    const auto all = static_cast<uint32_t>(count);
    const auto past_block = static_cast<uint32_t>((to_ + all * lane_bytes_) % a2::kBlockBytes);
    const uint32_t held = is_last ? 0 : Lesser(past_block / lane_bytes_, all);
    const uint32_t bytes = (all - held) * lane_bytes_;

    if (lane_bytes_ == 1) Convert(output, As<half>(kept), bytes);
    if (!is_last) Hold(kept, all - held, held);
    outputs_.EndFill();
    StoreRows(out_, to_, outputs_.BeginUse(), {bytes, bytes, bytes}, 1);
    outputs_.EndUse();
    to_ += bytes;
  }

 private:
  __aicore__ inline void Hold(const LocalTensor<uint16_t>& kept, uint32_t first,
                              uint32_t count) const {
    AscendC::DataCopy(front_, kept[RoundDown(first, kWordBits)], kHeldLanes);
    As<uint64_t>(pattern_).SetValue(0, ((uint64_t{1} << count) - 1) << first % kWordBits);
    Fence<HardEvent::S_V>();
  }

  GM_ADDR out_;
  uint64_t to_;
  uint32_t lane_bytes_;
  LocalTensor<uint16_t> front_;
  LocalTensor<uint16_t> pattern_;
  LocalTensor<uint16_t> halves_;
  OutputRing<uint8_t> outputs_;
};

}  // namespace hans_npu::repeat
