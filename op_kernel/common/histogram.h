// Counts byte values. The chip has no scatter, so each pass removes one value from what is left and
// sees how much shorter that got. A pass takes the value of the last lane, which is most likely a
// common one, so the work follows the data's skew and not the 256 values that it could hold.
#pragma once

#include <cstdint>

#include "hans_npu/integer.h"
#include "kernel_operator.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/common/sync.h"

namespace hans_npu {

class Histogram {
 public:
  static constexpr uint32_t kBins = 256;
  static constexpr uint32_t kBatch = 16384;
  // Rare values wait for later batches until there are this many: a pass has a fixed cost too.
  static constexpr uint32_t kMostWaiting = 2048;
  static constexpr uint32_t kLanes = kBatch + kMostWaiting;
  static constexpr uint32_t kMaskWords = kLanes / 16;

  // The tensors hold kBins, kLanes and kMaskWords elements. Counts saturate at `limit`.
  __aicore__ inline Histogram(const LocalTensor<int32_t>& counts,
                              const LocalTensor<uint16_t>& lanes, const LocalTensor<uint16_t>& mask,
                              int32_t limit)
      : counts_(counts), lanes_(lanes), mask_(mask), limit_(limit) {
    AscendC::Duplicate(counts_, 0, kBins);
  }

  // Where the vector pipe puts the next batch: up to kBatch values below 256.
  __aicore__ inline LocalTensor<uint16_t> Batch() const { return lanes_[waiting_]; }

  // Takes in a batch. Needs no barrier on either side.
  __aicore__ inline void Add(uint32_t count) {
    waiting_ += count;
    while (waiting_ > kMostWaiting) RemoveOneValue();
    PadToBlock();
  }

  // Afterwards `counts` is whole, and ready to be copied out.
  __aicore__ inline void Finish() {
    while (waiting_ > 0) RemoveOneValue();
    Fence<HardEvent::V_MTE3>();
    Fence<HardEvent::S_MTE3>();
  }

 private:
  __aicore__ inline void RemoveOneValue() {
    // There is no 16-bit integer compare. As halves the values are subnormal, which is exact.
    const auto halves = As<half>(lanes_);
    Fence<HardEvent::V_S>();
    const uint16_t value = lanes_.GetValue(waiting_ - 1);
    AscendC::CompareScalar(As<uint8_t>(mask_), halves, halves.GetValue(waiting_ - 1),
                           AscendC::CMPMODE::NE, RoundUp(waiting_, kRepeatLanes<half>));
    AscendC::PipeBarrier<PIPE_V>();
    int64_t count = counts_.GetValue(value);
    uint64_t left = 0;
    Fence<HardEvent::S_V>();
    AscendC::GatherMask(lanes_, lanes_, mask_, true, waiting_, {1, 1, kRepeatBlocks, 0}, left);
    count += waiting_ - static_cast<uint32_t>(left);
    if (value == 0) {
      count -= padding_;
      padding_ = 0;
    }
    counts_.SetValue(value, static_cast<int32_t>(Lesser<int64_t>(count, limit_)));
    waiting_ = static_cast<uint32_t>(left);
  }

  // The next batch must start on a block, so the gap is filled with zeros that do not count.
  __aicore__ inline void PadToBlock() {
    constexpr uint32_t kBlock = kBlockLanes<uint16_t>;
    const uint32_t used = waiting_ % kBlock;
    AscendC::PipeBarrier<PIPE_V>();
    if (used == 0) return;
    uint64_t gap[2] = {(1U << kBlock) - (1U << used), 0};
    AscendC::Duplicate(lanes_[waiting_ - used], uint16_t{0}, gap, 1, 1, kRepeatBlocks);
    padding_ += kBlock - used;
    waiting_ += kBlock - used;
  }

  LocalTensor<int32_t> counts_;
  LocalTensor<uint16_t> lanes_;
  LocalTensor<uint16_t> mask_;
  int32_t limit_;
  uint32_t waiting_ = 0;
  uint32_t padding_ = 0;
};

}  // namespace hans_npu
