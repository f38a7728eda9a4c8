// The cube core of an Atlas A2 or A3: its memories, and how a panel's steps reach L0.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "kernel_operator.h"
#include "op_kernel/matmul/a2/loaders.h"
#include "op_kernel/matmul/steps.h"

namespace hans_npu::matmul::on_a2 {

struct Cube {
  static constexpr uint32_t kL1Bytes = a2::kL1Bytes;
  static constexpr uint32_t kL0CBytes = a2::kL0CBytes;

  // Moves the step that starts at `k` into L0A.
  template <typename T>
  __aicore__ static inline void FeedA(const AscendC::LocalTensor<T>& to,
                                      const AscendC::LocalTensor<T>& l1, const Panel<T>& a,
                                      uint32_t k, uint32_t depth) {
    const AscendC::LocalTensor<T> from = l1[k * a.PaddedSide()];
    const Strides dense = Dense<T>::L0A(depth);
    if (a.is_vector) {
      LoadVector(to, from, CeilDiv(depth, kFractalElements<T>));
    } else if (a.k_contiguous) {
      LoadA<Layout::kNz>(to, from, a.side, depth, Dense<T>::L1(a.side), dense);
    } else {
      LoadA<Layout::kZn>(to, from, a.side, depth, Dense<T>::L1ToTranspose(depth), dense);
    }
  }

  // The same for L0B.
  template <typename T>
  __aicore__ static inline void FeedB(const AscendC::LocalTensor<T>& to,
                                      const AscendC::LocalTensor<T>& l1, const Panel<T>& b,
                                      uint32_t k, uint32_t depth) {
    const AscendC::LocalTensor<T> from = l1[k * b.PaddedSide()];
    const Strides dense = Dense<T>::L0B(b.MmadSide());
    if (!b.k_contiguous) {
      LoadB<Layout::kNz>(to, from, b.side, depth, Dense<T>::L1ToTranspose(depth), dense);
    } else if (b.side <= a2::kFractalLines) {
      LoadVector(to, from, CeilDiv(depth, kLineElements<T>));
    } else {
      LoadB<Layout::kZn>(to, from, b.side, depth, Dense<T>::L1(b.side), dense);
    }
  }
};

}  // namespace hans_npu::matmul::on_a2
