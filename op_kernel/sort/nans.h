// Puts NaNs in their place. A float32 key has no code above infinity, so the sort leaves a row's
// NaNs mixed with its +inf values, and without their payloads. Ties keep the order of the input, so
// picking each kind out of the input again gives that end of the row as it should be.
#pragma once

#include <cstdint>

#include "hans_npu/sort_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/rows.h"
#include "op_kernel/sort/records.h"

namespace hans_npu::sort {

class NanPlacer {
  static constexpr uint32_t kRowsAtOnce = 128;

  using Wide = Region<float, kTile, Input>;
  using Picked = Region<float, kTile, Wide>;
  using Places = Region<int32_t, kTile, Picked>;
  using Indices = Region<int64_t, kTile, Places>;
  using Mask = Region<uint16_t, kMaskWords, Indices>;
  using Greatest = Region<uint32_t, kRowsAtOnce * kBlockLanes<uint32_t>, Mask>;

 public:
  template <typename Map>
  __aicore__ inline NanPlacer(Ub<Map>& ub, const Buffers& gm, const Plan& plan)
      : gm_(gm),
        plan_(plan),
        value_bytes_(ValueBytes(plan.format)),
        input_(ub.template Get<Input>()),
        wide_(ub.template Get<Wide>()),
        picked_(ub.template Get<Picked>()),
        places_(ub.template Get<Places>()),
        indices_(ub.template Get<Indices>()),
        mask_(ub.template Get<Mask>()),
        greatest_(ub.template Get<Greatest>()) {}

  // The rows' sorted values must have reached global memory.
  __aicore__ inline void Place(const Share& rows) const {
    const uint64_t row_bytes = static_cast<uint64_t>(plan_.length) * value_bytes_;
    const uint64_t greatest = plan_.descending != 0 ? 0 : row_bytes - value_bytes_;
    for (uint64_t first = rows.begin; first < rows.end; first += kRowsAtOnce) {
      const auto count = static_cast<uint32_t>(Lesser<uint64_t>(kRowsAtOnce, rows.end - first));
      Fence<HardEvent::S_MTE2>();
      LoadRows(greatest_, gm_.values, greatest + first * row_bytes,
               {value_bytes_, row_bytes, a2::kBlockBytes}, count);
      Fence<HardEvent::MTE2_S>();
      for (uint32_t row = 0; row < count; ++row) {
        if (GreatestBits(row) == InfinityBits(plan_.format)) PlaceInRow(first + row);
      }
    }
  }

 private:
  enum class Kind : uint8_t { kNan, kInfinite };
  static constexpr uint32_t kOnlyCount = UINT32_MAX;

  __aicore__ inline uint32_t GreatestBits(uint32_t row) const {
    return plan_.format == Format::kFloat
               ? greatest_.GetValue(row * kBlockLanes<uint32_t>)
               : As<uint16_t>(greatest_).GetValue(row * kBlockLanes<uint16_t>);
  }

  __aicore__ inline void PlaceInRow(uint64_t row) const {
    const uint64_t start = row * plan_.length;
    const uint32_t nans = Pick(start, Kind::kNan, plan_.descending != 0 ? 0 : kOnlyCount);
    if (nans == 0) return;
    if (plan_.descending != 0) {
      Pick(start, Kind::kInfinite, nans);
    } else {
      Pick(start, Kind::kNan, plan_.length - nans);
      const uint32_t infinities = Pick(start, Kind::kInfinite, kOnlyCount);
      if (infinities > 0) Pick(start, Kind::kInfinite, plan_.length - nans - infinities);
    }
  }

  // Writes the row's values of one kind, with their indices, from place `to`. Returns how many.
  __aicore__ inline uint32_t Pick(uint64_t start, Kind kind, uint32_t to) const {
    uint32_t total = 0;
    for (uint32_t at = 0; at < plan_.length; at += kTile) {
      const uint32_t count = Lesser(kTile, plan_.length - at);
      LoadBytes(input_, gm_.x + (start + at) * value_bytes_, count * value_bytes_);
      Fence<HardEvent::MTE2_V>();
      Mark(kind, RoundUp(count, kRepeatLanes<float>));
      const uint32_t found = plan_.format == Format::kFloat
                                 ? Keep(As<uint32_t>(picked_), As<uint32_t>(input_), count)
                                 : Keep(As<uint16_t>(picked_), As<uint16_t>(input_), count);
      Fence<HardEvent::V_S>();
      if (found > 0 && to != kOnlyCount) Write(start + to + total, at, count, found);
      total += found;
    }
    return total;
  }

  __aicore__ inline void Mark(Kind kind, uint32_t count) const {
    const LocalTensor<float> wide = Widen(wide_, input_, plan_.format, count);
    if (kind == Kind::kNan) {
      AscendC::Compare(As<uint8_t>(mask_), wide, wide, AscendC::CMPMODE::EQ, count);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Not(mask_, mask_, count / 16);
    } else {
      AscendC::CompareScalar(As<uint8_t>(mask_), wide, kInfinity, AscendC::CMPMODE::EQ, count);
    }
    AscendC::PipeBarrier<PIPE_V>();
  }

  template <typename T>
  __aicore__ inline uint32_t Keep(const LocalTensor<T>& to, const LocalTensor<T>& from,
                                  uint32_t count) const {
    uint64_t kept = 0;
    AscendC::GatherMask(to, from, As<T>(mask_), true, count, {1, 1, 0, 0}, kept);
    return static_cast<uint32_t>(kept);
  }

  __aicore__ inline void Write(uint64_t to, uint32_t first, uint32_t count, uint32_t found) const {
    Iota(places_, static_cast<int32_t>(first), count);
    Keep(As<uint32_t>(wide_), As<uint32_t>(places_), count);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Cast(indices_, As<int32_t>(wide_), AscendC::RoundMode::CAST_NONE, found);
    Fence<HardEvent::V_MTE3>();
    StoreBytes(gm_.values + to * value_bytes_, picked_, found * value_bytes_);
    StoreBytes(gm_.indices + to * sizeof(int64_t), indices_, found * sizeof(int64_t));
    Fence<HardEvent::MTE3_V>();
  }

  Buffers gm_;
  const Plan& plan_;
  uint32_t value_bytes_;
  Values input_;
  LocalTensor<float> wide_;
  Values picked_;
  LocalTensor<int32_t> places_;
  LocalTensor<int64_t> indices_;
  LocalTensor<uint16_t> mask_;
  LocalTensor<uint32_t> greatest_;
};

}  // namespace hans_npu::sort
