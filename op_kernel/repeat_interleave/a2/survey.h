// One pass over a core's slice of the counts, at the pace of memory, for their sum and their peak.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/repeat_interleave/a2/sums.h"
#include "op_kernel/repeat_interleave/kernel.h"

namespace hans_npu::repeat {

class Survey {
  // A sum is handed to scalar code after this many rows, so that small counts keep it exact.
  static constexpr uint32_t kLapRows = 32 * kCountTile;
  static_assert(kLapRows * 255 < kExactBelow);

  using Raw = Region<int64_t, 2 * kCountTile, Shared>;
  using Floats = Region<float, kCountTile, NextBanks<Raw>>;
  // A group of lanes each for the sum, the greatest and the least; then a block for each answer.
  using Running = Region<float, 3 * kCountGroup, Floats>;
  using Answers = Region<float, 3 * kBlockLanes<float>, Running>;

 public:
  template <typename Map>
  __aicore__ inline Survey(Ub<Map>& ub, GM_ADDR counts, const Plan& plan)
      : gm_(counts),
        count_bytes_(plan.count_bytes),
        raw_(ub.template Get<Raw>(), kCountTile),
        floats_(ub.template Get<Floats>()),
        sums_(ub.template Get<Running>()),
        highs_(sums_[kCountGroup]),
        lows_(highs_[kCountGroup]),
        answers_(ub.template Get<Answers>()) {}

  // Unknown if a count is negative, or if they are too great to sum as floats.
  __aicore__ inline Tally Take(const Share& slice) {
    Tally tally{0, 0};
    for (uint64_t lap = slice.begin; lap < slice.end; lap += kLapRows) {
      RunLap(lap, Lesser(lap + kLapRows, slice.end));
      const float sum = answers_.GetValue(0);
      if (sum >= kExactBelow || answers_.GetValue(2 * kBlockLanes<float>) < 0) return {};
      tally.sum += static_cast<int32_t>(sum);
      tally.peak = Greater<uint64_t>(tally.peak,
                                     static_cast<int32_t>(answers_.GetValue(kBlockLanes<float>)));
    }
    return tally;
  }

 private:
  __aicore__ inline void RunLap(uint64_t begin, uint64_t end) {
    AscendC::Duplicate(sums_, 0.0F, Running::kCount);
    for (uint64_t row = begin; row < end; row += kCountTile) {
      const auto count = static_cast<uint32_t>(Lesser<uint64_t>(kCountTile, end - row));
      Load(raw_, gm_ + row * count_bytes_, count * count_bytes_);
      CountsToFloats(floats_, raw_.BeginUse(), count, count_bytes_);
      raw_.EndUse();
      Accumulate(static_cast<uint8_t>(CeilDiv(count, kCountGroup)));
    }
    Fence<HardEvent::S_V>();
    constexpr auto kValue = AscendC::ReduceOrder::ORDER_ONLY_VALUE;
    AscendC::WholeReduceSum(answers_, sums_, kCountGroup, 1, 1, 1, kRepeatBlocks);
    AscendC::WholeReduceMax(answers_[kBlockLanes<float>], highs_, kCountGroup, 1, 1, 1,
                            kRepeatBlocks, kValue);
    AscendC::WholeReduceMin(answers_[2 * kBlockLanes<float>], lows_, kCountGroup, 1, 1, 1,
                            kRepeatBlocks, kValue);
    Fence<HardEvent::V_S>();
  }

  __aicore__ inline void Accumulate(uint8_t groups) const {
    const AscendC::BinaryRepeatParams into_one{1, 1, 1, 0, kRepeatBlocks, 0};
    AscendC::Add(sums_, floats_, sums_, uint64_t{kCountGroup}, groups, into_one);
    AscendC::Max(highs_, floats_, highs_, uint64_t{kCountGroup}, groups, into_one);
    AscendC::Min(lows_, floats_, lows_, uint64_t{kCountGroup}, groups, into_one);
    AscendC::PipeBarrier<PIPE_V>();
  }

  GM_ADDR gm_;
  uint32_t count_bytes_;
  InputRing<int64_t> raw_;
  LocalTensor<float> floats_;
  LocalTensor<float> sums_;
  LocalTensor<float> highs_;
  LocalTensor<float> lows_;
  LocalTensor<float> answers_;
};

}  // namespace hans_npu::repeat
