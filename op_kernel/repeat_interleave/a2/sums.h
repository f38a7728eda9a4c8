// Sums counts on an Atlas A2 or A3, which leaves searching them to scalar code.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/repeat_interleave/counts.h"

namespace hans_npu::repeat {

// Fills the last group with zeros.
__aicore__ inline void CountsToFloats(const LocalTensor<float>& floats,
                                      const LocalTensor<int64_t>& raw, uint32_t count,
                                      uint32_t count_bytes) {
  if (count % kCountGroup != 0) {
    AscendC::Duplicate(floats[RoundDown(count, kCountGroup)], 0.0F, kCountGroup);
    AscendC::PipeBarrier<PIPE_V>();
  }
  if (count_bytes == sizeof(int64_t)) {
    AscendC::Cast(floats, raw, AscendC::RoundMode::CAST_RINT, count);
  } else {
    AscendC::Cast(floats, As<int32_t>(raw), AscendC::RoundMode::CAST_RINT, count);
  }
  AscendC::PipeBarrier<PIPE_V>();
}

struct TensorSums {
  static constexpr bool kWorksWhileWaiting = false;
  __aicore__ inline static void Arrive() {}
  __aicore__ inline static void AwaitAll() { AscendC::SyncAll(); }

  __aicore__ inline static void SumTile(const CountTensors& tile, uint32_t count,
                                        uint32_t count_bytes) {
    const uint32_t groups = CeilDiv(count, kCountGroup);
    const uint32_t lanes = groups * kCountGroup;
    CountsToFloats(tile.floats, tile.raw, count, count_bytes);
    AscendC::Muls(tile.scratch, tile.floats, -kExactBelow, lanes);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Max(tile.floats, tile.floats, tile.scratch, lanes);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::WholeReduceSum(tile.sums, tile.floats, kCountGroup, groups, 1, 1, kRepeatBlocks);
    AscendC::WholeReduceMax(tile.peaks, tile.floats, kCountGroup, groups, 1, 1, kRepeatBlocks,
                            AscendC::ReduceOrder::ORDER_ONLY_VALUE);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::WholeReduceSum(tile.sums[kGroups], tile.sums, groups, 1, 1, 1, kRepeatBlocks);
  }

  __aicore__ inline static float SumSlices(const CountTensors& /*tile*/, uint32_t /*slices*/) {
    return kExactBelow;
  }

  __aicore__ inline static Leading Search(const CountTensors& /*tile*/,
                                          const LocalTensor<float>& /*values*/, uint32_t /*count*/,
                                          uint64_t /*most*/) {
    return {};
  }
};

using Counts = CountsWith<TensorSums>;

}  // namespace hans_npu::repeat
