// Turns a batch's planes into values on an Atlas A2 or A3, with shifts, And and Add of 16-bit
// words. A repeat is half of a plane or of a fractal: eight rows of 16 columns.
#pragma once

#include <cstdint>
#include <type_traits>

#include "hans_npu/flat_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/flat/batch.h"

namespace hans_npu::flat::on_a2 {

class Expander {
  static constexpr uint32_t kLanes = kRepeatLanes<uint16_t>;
  static constexpr uint32_t kHalves = kPlaneWords / kLanes;
  static constexpr uint32_t kBaseCount = decoding::kBatchBaseBytes;
  static constexpr uint8_t kPlaneBlocks = kBandRows;
  static constexpr uint8_t kSlabBlocks = kQuarters * kPlaneBlocks;
  static constexpr uint8_t kBodySlabBlocks = kSlabPlanes * kPlaneBlocks;

  enum Constant : uint32_t { kLowByte, kSignAndStep, kWholeCode, kExtra, kConstants };

  template <typename Previous>
  struct FirstGroup {
    static constexpr uint32_t kEnd = RoundUp(Previous::kEnd, a2::kFractalBytes);
  };

  // Work lies half a plane off everything else, so that it shares no group of banks with them.
  using BaseHalves = Region<half, kBaseCount, decoding::Report>;
  using BaseWords = Region<int16_t, kBaseCount, BaseHalves>;
  using BaseLines = Region<int16_t, kBaseCount * kLineWords, FirstGroup<BaseWords>>;
  using Constants = Region<uint16_t, kConstants * kPlaneWords, BaseLines>;

 public:
  using Sides = decoding::SidesAfter<Constants>;

 private:
  using Work = Region<uint16_t, kBatchTiles * kTileValues, OtherGroups<Sides>>;

 public:
  using Outputs = decoding::OutputsAfter<FirstGroup<Work>>;
  using Memory = Ub<Outputs>;

  __aicore__ inline explicit Expander(Memory& ub) : ub_(ub), work_(ub.Get<Work>()) {
    const uint16_t bits[kConstants] = {0x00FF, 0x8700, 0x0F00, 0xF000};
    for (uint32_t i = 0; i < kConstants; ++i) {
      AscendC::Duplicate(ub.Get<Constants>()[i * kPlaneWords], bits[i], kPlaneWords);
    }
  }

  // The few instructions on the bases fill the same gaps between barriers as those on the values.
  template <typename Order, typename Ring>
  __aicore__ inline void Expand(const Words& out, const Batch& batch, Ring& bodies) {
    const uint32_t values = batch.count * kTileValues;
    const uint32_t slabs = batch.count * kTileSlabs;
    const LocalTensor<int16_t> bases = ub_.Get<BaseWords>();

    AscendC::PipeBarrier<PIPE_V>();
    RaiseNibbles(work_, batch.bodies[kLowPlanes * kPlaneWords], kBodySlabBlocks, slabs);
    Convert(ub_.Get<BaseHalves>(), batch.bases, kBaseCount);

    // An arithmetic shift leaves the sign on top, and brings the step to the high byte's foot.
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::ShiftRight(As<int16_t>(out), As<int16_t>(work_), static_cast<int16_t>(kCodeBits),
                        static_cast<int32_t>(values));
    Convert(bases, ub_.Get<BaseHalves>(), kBaseCount);

    AscendC::PipeBarrier<PIPE_V>();
    SpreadLowBytes(batch.bodies, slabs);
    bodies.EndUse();
    for (uint32_t i = 0; i < batch.count; ++i) {
      Keep(out[i * kTileValues], batch.entries[i].mode == Mode::kWide ? kWholeCode : kSignAndStep);
    }
    ShiftUp(bases, bases, kByteBits, kBaseCount);

    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Or(work_, work_, out, values);
    SpreadOverBlocks(ub_.Get<BaseLines>(), bases, kBaseCount);

    AscendC::PipeBarrier<PIPE_V>();
    constexpr bool kInPlace = std::is_same_v<Order, InFractals>;
    for (uint32_t i = 0; i < batch.count; ++i) Complete(kInPlace ? out : work_, out, batch, i);
    if constexpr (!kInPlace) {
      AscendC::PipeBarrier<PIPE_V>();
      Rearrange<Order>(out, batch.count);
    }
  }

 private:
  // Puts each value's nibble at the top of its word, above arbitrary bits.
  __aicore__ static inline void RaiseNibbles(const Words& to, const Words& planes, uint8_t stride,
                                             uint32_t slabs) {
    for (uint32_t quarter = 0; quarter < kQuarters; ++quarter) {
      const auto shift = static_cast<uint16_t>(kTopCodeShift - CodeShift(quarter));
      for (uint32_t half = 0; half < kPlaneWords; half += kLanes) {
        AscendC::ShiftLeft(to[quarter * kPlaneWords + half], planes[half], shift, kLanes, slabs,
                           {1, 1, kSlabBlocks, stride});
      }
    }
  }

  __aicore__ inline void SpreadLowBytes(const Words& bodies, uint32_t slabs) {
    for (uint32_t plane = 0; plane < kLowPlanes; ++plane) {
      for (uint32_t half = 0; half < kPlaneWords; half += kLanes) {
        const Words from = bodies[plane * kPlaneWords + half];
        const Words to = work_[2 * plane * kPlaneWords + half];
        const Words mask = ub_.Get<Constants>()[kLowByte * kPlaneWords + kLanes - half];
        AscendC::And(to, from, mask, kLanes, slabs, {1, 1, 1, kSlabBlocks, kBodySlabBlocks, 0});
        AscendC::ShiftRight(to[kPlaneWords], from, static_cast<uint16_t>(kByteBits), kLanes, slabs,
                            {1, 1, kSlabBlocks, kBodySlabBlocks});
      }
    }
  }

  __aicore__ inline void Keep(const Words& tile, Constant bits) {
    AscendC::And(tile, tile, ub_.Get<Constants>()[bits * kPlaneWords], kLanes, kTileValues / kLanes,
                 SameEveryRepeat());
  }

  // Adds what a tile's mode puts into its high bytes. `codes` holds its signs and steps alone.
  __aicore__ inline void Complete(const Words& to, const Words& codes, const Batch& batch,
                                  uint32_t i) {
    constexpr uint8_t kStride = kPlaneBlocks;
    const LocalTensor<int16_t> result = As<int16_t>(to[i * kTileValues]);
    const LocalTensor<int16_t> partial = As<int16_t>(work_[i * kTileValues]);
    const LocalTensor<int16_t> more = As<int16_t>(codes[i * kTileValues]);
    const LocalTensor<int16_t> bases = ub_.Get<BaseLines>()[i * a2::kBlockBytes * kLineWords];
    if (batch.entries[i].mode == Mode::kWindow) {
      for (uint32_t half = 0; half < kPlaneWords; half += kLanes) {
        AscendC::Add(result[half], partial[half], bases[half], kLanes, kTileQuarters,
                     {1, 1, 1, kStride, kStride, 0});
      }
      return;
    }
    if (batch.entries[i].mode == Mode::kWithZero) {
      ShiftUp(more, more, 1, kTileValues);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Mins(more, more, static_cast<int16_t>(1), kTileValues);
      AscendC::PipeBarrier<PIPE_V>();
      for (uint32_t half = 0; half < kPlaneWords; half += kLanes) {
        AscendC::Mul(more[half], more[half], bases[half], kLanes, kTileQuarters,
                     {1, 1, 1, kStride, kStride, 0});
      }
    } else {
      RaiseNibbles(As<uint16_t>(more), batch.sides[i * kTileSideWords], kPlaneBlocks, kTileSlabs);
      AscendC::PipeBarrier<PIPE_V>();
      Keep(As<uint16_t>(more), kExtra);
    }
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Add(result, partial, more, kTileValues);
  }

  template <typename Order>
  __aicore__ inline void Rearrange(const Words& out, uint32_t tiles) {
    static_assert(Order::kTile == kTileQuarters * Order::kQuarter);
    for (uint32_t half = 0; half < kHalves; ++half) {
      AscendC::Copy(out[Order::At(0, half * kRepeatBlocks, 0)], work_[half * kLanes], kLanes,
                    tiles * kTileQuarters, {Order::kRow, 1, Order::kQuarter, kPlaneBlocks});
    }
  }

  Memory& ub_;
  Words work_;
};

}  // namespace hans_npu::flat::on_a2
