// Sums, maxima and minima over each repeat, each block or each pair of lanes.
#pragma once

#include "op_sim/api/mask.h"

namespace hans_npu::sim {

struct Reduction {
  enum Over : uint8_t { kRepeat, kBlock, kPair };
  enum Kind : uint8_t { kSum, kMax, kMin };

  const char* name;
  Over over;
  Kind kind;
  AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE;
};

// `stride` counts whole results of a repeat.
void Reduce(const Reduction& reduction, const Extent& extent, const Local& to, Wide stride,
            const Operand& from, Site site);

}  // namespace hans_npu::sim

namespace AscendC {

// `First` and `Second` declare `mask` and `repeatTime`, whose order differs between the calls.
#define HANS_NPU_REDUCE(Name, First, Second, kOver, kKind)                          \
  template <typename T, bool isSetMask = true>                                      \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, First, Second,    \
            sim::Wide dstRepStride, sim::Wide srcBlkStride, sim::Wide srcRepStride, \
            HANS_NPU_SITE) {                                                        \
    HANS_NPU_NEEDS(kIsReal, Name);                                                  \
    sim::Reduce({#Name, sim::Reduction::kOver, sim::Reduction::kKind},              \
                {isSetMask, mask, repeatTime}, dst.handle, dstRepStride,            \
                {src.handle, srcBlkStride, srcRepStride}, site);                    \
  }
HANS_NPU_REDUCE(WholeReduceSum, sim::Mask mask, sim::Wide repeatTime, kRepeat, kSum)
HANS_NPU_REDUCE(BlockReduceSum, sim::Wide repeatTime, sim::Mask mask, kBlock, kSum)
HANS_NPU_REDUCE(BlockReduceMax, sim::Wide repeatTime, sim::Mask mask, kBlock, kMax)
HANS_NPU_REDUCE(BlockReduceMin, sim::Wide repeatTime, sim::Mask mask, kBlock, kMin)
HANS_NPU_REDUCE(PairReduceSum, sim::Wide repeatTime, sim::Mask mask, kPair, kSum)
#undef HANS_NPU_REDUCE

#define HANS_NPU_REDUCE_WITH_INDEX(Name, kKind)                                         \
  template <typename T, bool isSetMask = true>                                          \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask,       \
            sim::Wide repeatTime, sim::Wide dstRepStride, sim::Wide srcBlkStride,       \
            sim::Wide srcRepStride, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, \
            HANS_NPU_SITE) {                                                            \
    HANS_NPU_NEEDS(kIsReal, Name);                                                      \
    sim::Reduce({#Name, sim::Reduction::kRepeat, sim::Reduction::kKind, order},         \
                {isSetMask, mask, repeatTime}, dst.handle, dstRepStride,                \
                {src.handle, srcBlkStride, srcRepStride}, site);                        \
  }
HANS_NPU_REDUCE_WITH_INDEX(WholeReduceMax, kMax)
HANS_NPU_REDUCE_WITH_INDEX(WholeReduceMin, kMin)
#undef HANS_NPU_REDUCE_WITH_INDEX

}  // namespace AscendC
