// Surveys and packs a tile on an Atlas A2 or A3. The chip compares and reduces only floats, so
// magnitudes are halves here, which hold them exactly.
#pragma once

#include <cstdint>

#include "hans_npu/flat_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/iota.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/flat/encode_map.h"

namespace hans_npu::flat::on_a2 {

class Packer {
  static constexpr uint32_t kLanes = kRepeatLanes<uint16_t>;
  static constexpr uint32_t kSpans = kTileColumns / kLanes;
  static constexpr uint32_t kBitWords = kTileValues / 16;
  static constexpr uint32_t kQuarterWords = kTileValues / kQuarters;
  static constexpr uint32_t kNarrowModes = 2;

  using Places = Region<int16_t, kTileValues, encoding::Shared>;
  using MissedPlaces = Region<uint16_t, kNarrowModes * kTileValues, Places>;
  using MissedBits = Region<uint16_t, kNarrowModes * kBitWords, MissedPlaces>;
  using NonzeroBits = Region<uint16_t, kBitWords, MissedBits>;
  using Tops = Region<half, kSpans * kBandRows, NonzeroBits>;
  using BaseLines = Region<half, kPlaneWords, Tops>;
  using Magnitudes = Region<half, kTileValues, BaseLines>;
  using Heights = Region<half, kTileValues, Magnitudes>;  // Above the base, or below it.
  using Fields = Region<uint16_t, kTileValues, Heights>;
  using Quarters = Region<uint16_t, kTileValues, Fields>;

 public:
  using Memory = Ub<Quarters>;

  __aicore__ inline explicit Packer(Memory& ub)
      : ub_(ub), fields_(ub.Get<Fields>()), quarters_(ub.Get<Quarters>()) {
    const LocalTensor<int32_t> wide = As<int32_t>(ub.Get<MissedPlaces>());
    Iota(wide, 0, kTileValues);
    Convert(ub.Get<Places>(), wide, kTileValues);
  }

  __aicore__ inline void Survey(const Words& values, const Tile& tile) {
    count_ = tile.Lines() * kSlabColumns;
    const LocalTensor<half> magnitudes = ub_.Get<Magnitudes>();
    const LocalTensor<half> heights = ub_.Get<Heights>();
    Extract(values, kByteBits, kByteBits - 1);
    Convert(magnitudes, As<int16_t>(fields_), count_);
    FindBases(tile);
    const auto pitch = static_cast<uint8_t>(tile.Columns() / kLineWords);
    for (uint32_t at = 0; at < tile.Columns(); at += kLanes) {
      AscendC::Sub(heights[at], magnitudes[at], ub_.Get<BaseLines>(),
                   Lesser(kLanes, tile.Columns() - at), tile.rows, {1, 1, 0, pitch, pitch, 1});
    }
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline uint32_t Misses(Mode mode) {
    const Words bits = ub_.Get<MissedBits>()[static_cast<uint32_t>(mode) * kBitWords];
    if (mode == Mode::kWindow) {
      CompareWithZero(bits, ub_.Get<Heights>(), AscendC::CMPMODE::LT);
    } else {
      CompareWithZero(bits, ub_.Get<Heights>(), AscendC::CMPMODE::LE);
      CompareWithZero(ub_.Get<NonzeroBits>(), ub_.Get<Magnitudes>(), AscendC::CMPMODE::GT);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::And(bits, bits, ub_.Get<NonzeroBits>(), count_ / 16);
    }
    AscendC::PipeBarrier<PIPE_V>();
    uint64_t missed = 0;
    AscendC::GatherMask(Missed(mode), As<uint16_t>(ub_.Get<Places>()), bits, true, count_,
                        {1, 1, 0, 0}, missed);
    return static_cast<uint32_t>(missed);
  }

  __aicore__ inline Words Missed(Mode mode) {
    return ub_.Get<MissedPlaces>()[static_cast<uint32_t>(mode) * kTileValues];
  }

  __aicore__ inline void Pack(const Words& out, const Words& values, const Tile& tile, Mode mode) {
    const Words body = out[encoding::kBodyPart];
    const Words bases = out[encoding::kBasesPart];
    if (mode == Mode::kWide) {
      AscendC::Duplicate(bases, static_cast<uint16_t>(0), kLineWords);
      Extract(values, kTopCodeShift, kCodeBits);
      PackNibbles(out[encoding::kSidePart], kBandRows, tile);
      Extract(values, kByteBits, kCodeBits);
    } else {
      Convert(As<uint8_t>(bases), ub_.Get<Tops>(), tile.rows);
      FindCodes(values);
    }
    PackNibbles(body[kLowPlanes * kPlaneWords], kSlabPlanes * kBandRows, tile);

    Extract(values, 0, kByteBits);
    for (uint32_t quarter = 0; quarter < kQuarters; ++quarter) {
      Take(quarter, quarter % 2 * kByteBits, tile);
    }
    MergePairs();
    for (uint32_t plane = 0; plane < kLowPlanes; ++plane) {
      ToPlanes(body[plane * kPlaneWords], quarters_[2 * plane * kQuarterWords],
               kSlabPlanes * kBandRows, tile);
    }
  }

 private:
  // Leaves `bits` bits of each value, from bit `lowest` up, in the fields. Ends with a barrier.
  __aicore__ inline void Extract(const Words& values, uint32_t lowest, uint32_t bits) {
    ShiftUp(fields_, values, 16 - lowest - bits, count_);
    AscendC::PipeBarrier<PIPE_V>();
    ShiftDown(fields_, fields_, 16 - bits, count_);
    AscendC::PipeBarrier<PIPE_V>();
  }

  // Leaves each row's base in the first tops, and spread over a line. Ends with a barrier.
  __aicore__ inline void FindBases(const Tile& tile) {
    constexpr auto kTop = float{int32_t{kTopStep}};
    const LocalTensor<half> tops = ub_.Get<Tops>();
    AscendC::PipeBarrier<PIPE_V>();
    for (uint32_t at = 0; at < tile.Columns(); at += kLanes) {
      AscendC::WholeReduceMax(tops[at / kLanes * kBandRows], ub_.Get<Magnitudes>()[at],
                              Lesser(kLanes, tile.Columns() - at), tile.rows, 1, 1,
                              tile.Columns() / kLineWords, AscendC::ReduceOrder::ORDER_ONLY_VALUE);
    }
    if (tile.Columns() > kLanes) {
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Max(tops, tops, tops[kBandRows], tile.rows);
    }
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Maxs(tops, tops, static_cast<half>(kTop), tile.rows);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Adds(tops, tops, static_cast<half>(-kTop), tile.rows);
    AscendC::PipeBarrier<PIPE_V>();
    SpreadOverBlocks(ub_.Get<BaseLines>(), tops, kBandRows);
    AscendC::PipeBarrier<PIPE_V>();
  }

  // Compare takes whole repeats; nothing reads the bits past the count.
  __aicore__ inline void CompareWithZero(const Words& bits, const LocalTensor<half>& values,
                                         AscendC::CMPMODE how) const {
    AscendC::CompareScalar(As<uint8_t>(bits), values, static_cast<half>(0.0F), how,
                           RoundUp(count_, kLanes));
  }

  // Leaves them in the fields. Ends with a barrier.
  __aicore__ inline void FindCodes(const Words& values) {
    const LocalTensor<int16_t> steps = As<int16_t>(quarters_);
    Convert(steps, ub_.Get<Heights>(), count_);
    ShiftDown(fields_, values, 15, count_);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Maxs(steps, steps, static_cast<int16_t>(0), count_);
    ShiftUp(fields_, fields_, kStepBits, count_);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Or(fields_, fields_, quarters_, count_);
    AscendC::PipeBarrier<PIPE_V>();
  }

  // One quarter's fields, shifted to their place in a word: a line for each slab of each row.
  __aicore__ inline void Take(uint32_t quarter, uint32_t shift, const Tile& tile) {
    AscendC::ShiftLeft(quarters_[quarter * kQuarterWords], fields_[quarter * kLineWords],
                       static_cast<uint16_t>(shift), kLanes, CeilDiv(tile.Lines(), kRepeatBlocks),
                       {1, kQuarters, kRepeatBlocks, kQuarters * kRepeatBlocks});
  }

  // Each odd quarter into the one before it. Ends with a barrier.
  __aicore__ inline void MergePairs() {
    AscendC::PipeBarrier<PIPE_V>();
    for (uint32_t at = 0; at < kTileValues; at += 2 * kQuarterWords) {
      AscendC::Or(quarters_[at], quarters_[at], quarters_[at + kQuarterWords], count_ / kQuarters);
    }
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline void PackNibbles(const Words& planes, uint16_t stride, const Tile& tile) {
    for (uint32_t quarter = 0; quarter < kQuarters; ++quarter) {
      Take(quarter, CodeShift(quarter), tile);
    }
    MergePairs();
    AscendC::Or(quarters_, quarters_, quarters_[2 * kQuarterWords], count_ / kQuarters);
    AscendC::PipeBarrier<PIPE_V>();
    ToPlanes(planes, quarters_, stride, tile);
  }

  // From lines in the order of rows to a plane for each slab, `stride` blocks apart.
  __aicore__ static inline void ToPlanes(const Words& planes, const Words& lines, uint16_t stride,
                                         const Tile& tile) {
    const auto slabs = static_cast<uint16_t>(tile.slabs);
    for (uint32_t row = 0; row < tile.rows; row += kRepeatBlocks) {
      AscendC::Copy(planes[row * kLineWords], lines[row * slabs * kLineWords], kLanes, slabs,
                    {1, slabs, stride, 1});
    }
  }

  Memory& ub_;
  Words fields_;
  Words quarters_;
  uint32_t count_ = 0;  // The values of the tile that was last surveyed.
};

}  // namespace hans_npu::flat::on_a2
