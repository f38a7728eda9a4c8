// The matmul kernel. Each core sums whole tiles of C in L0C, and four pipes work at once: MTE2
// fetches the next chunk into L1, MTE1 feeds the next step to L0, M multiplies, and FIX stores.
#pragma once

#include <cstdint>

#include "hans_npu/matmul_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/matmul/multiplier.h"
#include "op_kernel/matmul/schedule.h"
#include "op_kernel/matmul/steps.h"

namespace hans_npu::matmul {

template <typename Cube, typename T, typename Sum, uint32_t kAccumulators>
class Product {
 public:
  __aicore__ inline Product(GM_ADDR a, GM_ADDR b, GM_ADDR c, const MatmulPlan& plan)
      : plan_(plan),
        schedule_(plan),
        a_(GlobalAt<T>(a)),
        b_(GlobalAt<T>(b)),
        c_(c),
        a_chunks_(memories_.l1.template Get<T>(), SlotElements(plan.a)),
        b_chunks_(memories_.l1.template Get<T>()[kMatmulSlots * SlotElements(plan.a)],
                  SlotElements(plan.b)),
        multiplier_(memories_, plan.cube) {}

  __aicore__ inline void Run() { FetchAndMultiply(*this, schedule_); }

  // B always goes first, and has its own events, so that neither operand waits for the other.
  __aicore__ inline void Fetch(const Chunk& chunk) {
    FetchPanel(b_chunks_.BeginFill(), PanelB(chunk), b_[chunk.matrix * plan_.b.batch_stride],
               chunk.n.begin, plan_.b.side.total, chunk.k.begin, plan_.k);
    b_chunks_.EndFill();
    FetchPanel(a_chunks_.BeginFill(), PanelA(chunk), a_[chunk.matrix * plan_.a.batch_stride],
               chunk.m.begin, plan_.a.side.total, chunk.k.begin, plan_.k);
    a_chunks_.EndFill();
  }

  __aicore__ inline void Multiply(const Chunk& chunk) {
    const Panel<T> a = PanelA(chunk);
    const Panel<T> b = PanelB(chunk);
    multiplier_.Multiply(a_chunks_, a, b_chunks_, b, chunk.k.begin == 0);
    if (!schedule_.EndsTile(chunk)) return;
    const uint32_t pitch = static_cast<uint32_t>(plan_.b.side.total);
    const uint64_t at = (chunk.matrix * plan_.a.side.total + chunk.m.begin) * pitch + chunk.n.begin;
    if (sizeof(T) == 1 || plan_.wide_result != 0) {
      multiplier_.Store(GlobalAt<Sum>(c_)[at], pitch, a, b);
    } else if constexpr (sizeof(T) == 2) {
      multiplier_.Store(GlobalAt<T>(c_)[at], pitch, a, b);
    }
  }

 private:
  __aicore__ inline uint32_t SlotElements(const MatmulOperand& operand) const {
    return operand.side.tile * plan_.cube.chunk_k;
  }

  __aicore__ inline Panel<T> PanelA(const Chunk& chunk) const {
    return Panel<T>::OfA(chunk.m.size, chunk.k.size, plan_.cube.step_k, plan_.a.k_contiguous != 0);
  }

  __aicore__ inline Panel<T> PanelB(const Chunk& chunk) const {
    return {chunk.n.size, chunk.k.size, plan_.cube.step_k, plan_.b.k_contiguous != 0, false};
  }

  const MatmulPlan& plan_;
  Schedule schedule_;
  AscendC::GlobalTensor<T> a_;
  AscendC::GlobalTensor<T> b_;
  GM_ADDR c_;
  Memories<Cube> memories_;
  ChunkRing<T> a_chunks_;
  ChunkRing<T> b_chunks_;
  Multiplier<Cube, T, Sum, kAccumulators> multiplier_;
};

template <typename Cube, typename T, typename Sum>
__aicore__ inline void RunAs(GM_ADDR a, GM_ADDR b, GM_ADDR c, const MatmulPlan& plan) {
  if (plan.cube.accumulators == 1) {
    Product<Cube, T, Sum, 1>(a, b, c, plan).Run();
  } else {
    Product<Cube, T, Sum, 2>(a, b, c, plan).Run();
  }
}

template <typename Cube>
__aicore__ inline void Run(GM_ADDR a, GM_ADDR b, GM_ADDR c, const MatmulPlan& plan) {
  switch (plan.type) {
    case MatmulType::kFloat16:
      return RunAs<Cube, half, float>(a, b, c, plan);
    case MatmulType::kBfloat16:
      return RunAs<Cube, bfloat16_t, float>(a, b, c, plan);
    case MatmulType::kInt8:
      return RunAs<Cube, int8_t, int32_t>(a, b, c, plan);
  }
}

}  // namespace hans_npu::matmul
