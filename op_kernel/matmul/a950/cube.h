// The cube core of an Ascend 950: its memories, and how a panel's steps reach L0.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "kernel_operator.h"
#include "op_kernel/matmul/a950/loaders.h"
#include "op_kernel/matmul/steps.h"

namespace hans_npu::matmul::on_a950 {

namespace loaders = hans_npu::on_a950;

struct Cube {
  static constexpr uint32_t kL1Bytes = a950::kL1Bytes;
  static constexpr uint32_t kL0CBytes = a950::kL0CBytes;

  // Moves the step that starts at `k` into L0A.
  template <typename T>
  __aicore__ static inline void FeedA(const AscendC::LocalTensor<T>& to,
                                      const AscendC::LocalTensor<T>& l1, const Panel<T>& a,
                                      uint32_t k, uint32_t depth) {
    const AscendC::LocalTensor<T> from = l1[k * a.PaddedSide()];
    if (a.is_vector) {
      loaders::LoadVector(to, from, depth);
    } else if (a.k_contiguous) {
      loaders::LoadA<Layout::kNz>(to, from, a.side, depth, HeightsOf(a, depth));
    } else {
      loaders::LoadA<Layout::kZn>(to, from, a.side, depth, HeightsOf(a, depth));
    }
  }

  // The same for L0B.
  template <typename T>
  __aicore__ static inline void FeedB(const AscendC::LocalTensor<T>& to,
                                      const AscendC::LocalTensor<T>& l1, const Panel<T>& b,
                                      uint32_t k, uint32_t depth) {
    const AscendC::LocalTensor<T> from = l1[k * b.PaddedSide()];
    if (b.k_contiguous) {
      loaders::LoadB<Layout::kZn>(to, from, b.side, depth, HeightsOf(b, depth));
    } else {
      loaders::LoadB<Layout::kNz>(to, from, b.side, depth, HeightsOf(b, depth));
    }
  }

 private:
  template <typename T>
  __aicore__ static inline loaders::Heights HeightsOf(const Panel<T>& panel, uint32_t depth) {
    return {panel.k_contiguous ? panel.PaddedSide() : RoundUp(depth, kLineElements<T>),
            panel.PaddedSide()};
  }
};

}  // namespace hans_npu::matmul::on_a950
