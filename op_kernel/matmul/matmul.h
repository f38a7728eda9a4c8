// The matmul kernel. Each core sums whole tiles of C in L0C, and four pipes work at once: MTE2
// fetches the next chunk into L1, MTE1 feeds the next step to L0, M multiplies, and FIX stores.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "hans_npu/matmul_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/matmul/schedule.h"
#include "op_kernel/matmul/steps.h"

namespace hans_npu::matmul {

// Owns the kernel's TPipe, so it comes before any ring.
struct Memories {
  __aicore__ inline Memories() {
    pipe.InitBuffer(l1, kMatmulSlots * kMatmulL1SlotBytes);
    pipe.InitBuffer(l0a, a2::kL0ABytes);
    pipe.InitBuffer(l0b, a2::kL0BBytes);
    pipe.InitBuffer(l0c, a2::kL0CBytes);
  }

  AscendC::TPipe pipe;
  AscendC::TBuf<AscendC::TPosition::A1> l1;
  AscendC::TBuf<AscendC::TPosition::A2> l0a;
  AscendC::TBuf<AscendC::TPosition::B2> l0b;
  AscendC::TBuf<AscendC::TPosition::CO1> l0c;
};

template <typename T, typename Sum, uint32_t kAccumulators>
class Product {
 public:
  __aicore__ inline Product(GM_ADDR a, GM_ADDR b, GM_ADDR c, const MatmulPlan& plan)
      : plan_(plan),
        schedule_(plan),
        a_(GlobalAt<T>(a)),
        b_(GlobalAt<T>(b)),
        c_(c),
        chunks_(memories_.l1.template Get<T>(), kMatmulL1SlotBytes / sizeof(T)),
        steps_(memories_.l0a.template Get<T>(), kStepElements),
        l0b_(memories_.l0b.template Get<T>()),
        accumulators_(memories_.l0c.template Get<Sum>(),
                      a2::kL0CBytes / kAccumulators / sizeof(Sum)) {}

  __aicore__ inline void Run() {
    Chunk chunk = schedule_.First();
    if (schedule_.Exists(chunk)) Fetch(chunk);
    while (schedule_.Exists(chunk)) {
      // Issued first, so that it never queues behind this chunk's many instructions.
      const Chunk next = schedule_.After(chunk);
      if (schedule_.Exists(next)) Fetch(next);
      Multiply(chunk);
      chunk = next;
    }
  }

 private:
  static constexpr uint32_t kStepElements = kMatmulL0SlotBytes / sizeof(T);

  __aicore__ inline Panel<T> PanelA(const AscendC::LocalTensor<T>& slot, const Chunk& chunk) const {
    const bool k_contiguous = plan_.a.k_contiguous != 0;
    return {slot, chunk.m.size, chunk.k.size, k_contiguous, k_contiguous && chunk.m.size == 1};
  }

  __aicore__ inline Panel<T> PanelB(const AscendC::LocalTensor<T>& slot, const Chunk& chunk) const {
    return {slot[plan_.a.side.tile * plan_.chunk_k], chunk.n.size, chunk.k.size,
            plan_.b.k_contiguous != 0, false};
  }

  __aicore__ inline void Fetch(const Chunk& chunk) {
    const AscendC::LocalTensor<T> slot = chunks_.BeginFill();
    FetchPanel(PanelA(slot, chunk), a_[chunk.matrix * plan_.a.batch_stride], chunk.m,
               plan_.a.side.total, chunk.k, plan_.k);
    FetchPanel(PanelB(slot, chunk), b_[chunk.matrix * plan_.b.batch_stride], chunk.n,
               plan_.b.side.total, chunk.k, plan_.k);
    chunks_.EndFill();
  }

  __aicore__ inline void Multiply(const Chunk& chunk) {
    if (chunk.k.begin == 0) sums_ = accumulators_.BeginFill();
    const AscendC::LocalTensor<T> slot = chunks_.BeginUse();
    const Panel<T> a = PanelA(slot, chunk);
    const Panel<T> b = PanelB(slot, chunk);
    for (uint32_t k = 0; k < chunk.k.size; k += plan_.step_k) {
      Step(a, b, k, Lesser(plan_.step_k, chunk.k.size - k), chunk.k.begin + k == 0);
    }
    chunks_.EndUse();
    if (schedule_.EndsTile(chunk)) {
      accumulators_.EndFill();
      Store(chunk, a.MmadSide());
    }
  }

  // The slots of L0B turn with those of L0A, and the same events guard both.
  __aicore__ inline void Step(const Panel<T>& a, const Panel<T>& b, uint32_t k, uint32_t depth,
                              bool from_zero) {
    const AscendC::LocalTensor<T> l0b = l0b_[steps_taken_++ % kMatmulSlots * kStepElements];
    FeedA(steps_.BeginFill(), a, k, depth);
    FeedB(l0b, b, k, depth);
    steps_.EndFill();
    Accumulate(sums_, steps_.BeginUse(), l0b, a.MmadSide(), b.MmadSide(), depth, from_zero);
    steps_.EndUse();
  }

  __aicore__ inline void Store(const Chunk& chunk, uint32_t mmad_m) {
    const uint32_t pitch = static_cast<uint32_t>(plan_.b.side.total);
    const uint64_t at = (chunk.matrix * plan_.a.side.total + chunk.m.begin) * pitch + chunk.n.begin;
    const AscendC::LocalTensor<Sum> sums = accumulators_.BeginUse();
    if (plan_.wide_result != 0) {
      StoreSums(GlobalAt<Sum>(c_)[at], sums, chunk.m.size, chunk.n.size, mmad_m, pitch);
    } else if constexpr (sizeof(T) == 2) {
      StoreSums(GlobalAt<T>(c_)[at], sums, chunk.m.size, chunk.n.size, mmad_m, pitch);
    }
    accumulators_.EndUse();
  }

  const MatmulPlan& plan_;
  Schedule schedule_;
  AscendC::GlobalTensor<T> a_;
  AscendC::GlobalTensor<T> b_;
  GM_ADDR c_;
  Memories memories_;
  Ring<T, HardEvent::MTE2_MTE1, HardEvent::MTE1_MTE2, kMatmulSlots> chunks_;
  Ring<T, HardEvent::MTE1_M, HardEvent::M_MTE1, kMatmulSlots> steps_;
  AscendC::LocalTensor<T> l0b_;
  Ring<Sum, HardEvent::M_FIX, HardEvent::FIX_M, kAccumulators> accumulators_;
  AscendC::LocalTensor<Sum> sums_;
  uint32_t steps_taken_ = 0;
};

template <typename T, typename Sum>
__aicore__ inline void RunAs(GM_ADDR a, GM_ADDR b, GM_ADDR c, const MatmulPlan& plan) {
  if (plan.accumulators == 1) {
    Product<T, Sum, 1>(a, b, c, plan).Run();
  } else {
    Product<T, Sum, 2>(a, b, c, plan).Run();
  }
}

__aicore__ inline void Run(GM_ADDR a, GM_ADDR b, GM_ADDR c, const MatmulPlan& plan) {
  switch (plan.type) {
    case MatmulType::kFloat16:
      return RunAs<half, float>(a, b, c, plan);
    case MatmulType::kBfloat16:
      return RunAs<bfloat16_t, float>(a, b, c, plan);
    case MatmulType::kInt8:
      return RunAs<int8_t, int32_t>(a, b, c, plan);
  }
}

}  // namespace hans_npu::matmul
