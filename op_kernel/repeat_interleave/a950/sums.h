// Sums and searches counts in registers. A scalar read of UB is slow, so a search looks at 64 sums
// at once and hands scalar code only the answer.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/a950/registers.h"
#include "op_kernel/common/cross_core.h"
#include "op_kernel/repeat_interleave/counts.h"

namespace hans_npu::repeat::on_a950 {

using Floats = Reg::RegTensor<float>;
using Longs = Reg::RegTensor<uint32_t>;
constexpr uint16_t kFloatLanes = a950::kRegisterBytes / sizeof(float);
static_assert(kCountGroup == kFloatLanes && kMaxCores <= kFloatLanes && kGroups <= kFloatLanes);
// Made here, since CANN refuses a cast between a float and an unsigned type inside a kernel.
constexpr auto kWholeExactBelow = static_cast<uint32_t>(kExactBelow);

constexpr Reg::CastTrait kToFloat = {Reg::RegLayout::UNKNOWN, Reg::SatMode::NO_SAT,
                                     Reg::MaskMergeMode::ZEROING, AscendC::RoundMode::CAST_RINT};

// From the halves of 64-bit numbers. Those too large to be exact, or negative, become kExactBelow.
__simd_callee__ inline void ToFloats(Floats& floats, Longs& low, Longs& high, Reg::MaskReg& used) {
  Reg::MaskReg is_short;
  Longs limit, held;
  Reg::Duplicate(limit, kWholeExactBelow);
  Reg::Compares<uint32_t, AscendC::CMPMODE::EQ>(is_short, high, 0U, used);
  Reg::Select(held, low, limit, is_short);
  Reg::Min(held, held, limit, used);
  Reg::Cast<float, int32_t, kToFloat>(floats, reinterpret_cast<Reg::RegTensor<int32_t>&>(held),
                                      used);
}

template <Reg::ReduceType kHow>
__simd_callee__ inline void StoreReduced(__ubuf__ float* to, Floats& values, Reg::MaskReg& used) {
  Floats result;
  Reg::Reduce<kHow>(result, values, used);
  Reg::StoreAlign<float, Reg::StoreDist::DIST_FIRST_ELEMENT_B32>(to, result, used);
}

template <bool kInt64>
__simd_vf__ inline void SumGroups(__ubuf__ float* floats, __ubuf__ float* sums,
                                  __ubuf__ float* peaks, __ubuf__ uint32_t* raw, uint32_t count,
                                  uint16_t groups) {
  Reg::MaskReg all = Reg::CreateMask<float>();
  Longs low, high;
  Floats values, totals;
  Reg::Duplicate(high, 0U);
  Reg::Duplicate(totals, 0.0F);
  for (uint16_t group = 0; group < groups; ++group) {
    Reg::MaskReg used = Reg::UpdateMask<float>(count);
    if constexpr (kInt64) {
      Reg::LoadAlign<uint32_t, Reg::LoadDist::DIST_DINTLV_B32>(low, high,
                                                               raw + 2 * group * kFloatLanes);
    } else {
      Reg::LoadAlign(low, raw + group * kFloatLanes);
    }
    ToFloats(values, low, high, used);
    Reg::StoreAlign(floats + group * kFloatLanes, values, all);
    StoreReduced<Reg::ReduceType::SUM>(sums + group, values, all);
    StoreReduced<Reg::ReduceType::MAX>(peaks + group, values, all);
    Reg::Add(totals, totals, values, all);
  }
  StoreReduced<Reg::ReduceType::SUM>(sums + kGroups, totals, all);
}

// Each slice's sum starts a block. Their own sum goes after the register of floats.
__simd_vf__ inline void SumSliceSums(__ubuf__ float* floats, __ubuf__ uint32_t* blocks,
                                     uint32_t count) {
  Reg::MaskReg all = Reg::CreateMask<float>();
  Reg::MaskReg used = Reg::UpdateMask<float>(count);
  Longs places, low, high;
  Floats values;
  Reg::Arange(reinterpret_cast<Reg::RegTensor<int32_t>&>(places), 0);
  Reg::Muls(places, places, kBlockLanes<uint32_t>, all);
  Reg::Gather(low, blocks, places, used);
  Reg::Adds(places, places, 1U, all);
  Reg::Gather(high, blocks, places, used);
  ToFloats(values, low, high, used);
  Reg::StoreAlign(floats, values, all);
  StoreReduced<Reg::ReduceType::SUM>(floats + kFloatLanes, values, all);
}

// Answers how many of the first values sum to at most `most`, and what their sum is.
__simd_vf__ inline void CountLeading(__ubuf__ float* answers, __ubuf__ float* from, uint32_t count,
                                     float most) {
  constexpr uint16_t kDoublings = 6;
  static_assert(1 << kDoublings == kFloatLanes);
  Reg::MaskReg all = Reg::CreateMask<float>();
  Reg::MaskReg used = Reg::UpdateMask<float>(count);
  Reg::MaskReg reached, leading;
  Longs lanes, earlier;
  Floats values, running, more, zeros, ones;
  Reg::Arange(reinterpret_cast<Reg::RegTensor<int32_t>&>(lanes), 0);
  Reg::Duplicate(zeros, 0.0F);
  Reg::Duplicate(ones, 1.0F);
  Reg::LoadAlign(values, from);
  Reg::Select(running, values, zeros, used);
  for (uint16_t doubling = 0; doubling < kDoublings; ++doubling) {
    const uint32_t distance = 1U << doubling;
    Reg::Adds(earlier, lanes, kFloatLanes - distance, all);  // Gather's indices wrap round.
    Reg::Compares<uint32_t, AscendC::CMPMODE::GE>(reached, lanes, distance, all);
    Reg::Gather(more, running, earlier);
    Reg::Select(more, more, zeros, reached);
    Reg::Add(running, running, more, all);
  }
  Reg::Compares<float, AscendC::CMPMODE::LE>(leading, running, most, used);
  StoreReduced<Reg::ReduceType::SUM>(answers, ones, leading);
  StoreReduced<Reg::ReduceType::SUM>(answers + 1, values, leading);
}

class RegisterSums {
  // Scalar code reads this many values sooner than a vector function answers.
  static constexpr uint32_t kFew = 8;
  // In the scratch, after the slices' sums as floats.
  static constexpr uint32_t kAnswers = kFloatLanes;

  static constexpr uint32_t kPublished = 0;

 public:
  // Unlike an A2's, these flags need no address from the host.
  static constexpr bool kWorksWhileWaiting = true;
  __aicore__ inline static void Arrive() { Signal<Reach::kSameKind, PIPE_MTE3>(kPublished); }
  __aicore__ inline static void AwaitAll() { AwaitSignal<Reach::kSameKind, PIPE_MTE2>(kPublished); }

  __aicore__ inline static void SumTile(const CountTensors& tile, uint32_t count,
                                        uint32_t count_bytes) {
    count_bytes == sizeof(int64_t) ? SumTileOf<true>(tile, count) : SumTileOf<false>(tile, count);
  }

  __aicore__ inline static float SumSlices(const CountTensors& tile, uint32_t slices) {
    if (slices <= kFew) return kExactBelow;
    asc_vf_call<SumSliceSums>(Pointer<float>(tile.scratch), Pointer<uint32_t>(tile.slice_sums),
                              slices);
    Fence<HardEvent::V_S>();
    return tile.scratch.GetValue(kAnswers);
  }

  __aicore__ inline static Leading Search(const CountTensors& tile,
                                          const LocalTensor<float>& values, uint32_t count,
                                          uint64_t most) {
    if (count <= kFew || most == 0 || most >= kWholeExactBelow) return {};
    Fence<HardEvent::S_V>();
    asc_vf_call<CountLeading>(Pointer<float>(tile.scratch[kAnswers]), Pointer<float>(values), count,
                              static_cast<float>(static_cast<int32_t>(most)));
    Fence<HardEvent::V_S>();
    return {static_cast<uint32_t>(static_cast<int32_t>(tile.scratch.GetValue(kAnswers))),
            static_cast<uint32_t>(static_cast<int32_t>(tile.scratch.GetValue(kAnswers + 1)))};
  }

 private:
  template <bool kInt64>
  __aicore__ inline static void SumTileOf(const CountTensors& tile, uint32_t count) {
    asc_vf_call<SumGroups<kInt64>>(Pointer<float>(tile.floats), Pointer<float>(tile.sums),
                                   Pointer<float>(tile.peaks), Pointer<uint32_t>(tile.raw), count,
                                   static_cast<uint16_t>(CeilDiv(count, kCountGroup)));
  }
};

using Counts = CountsWith<RegisterSums>;

}  // namespace hans_npu::repeat::on_a950
