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
    pipe.InitBuffer(l1, a2::kL1Bytes);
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
        a_chunks_(memories_.l1.template Get<T>(), SlotElements(plan.a)),
        b_chunks_(memories_.l1.template Get<T>()[kMatmulSlots * SlotElements(plan.a)],
                  SlotElements(plan.b)),
        steps_(memories_.l0a.template Get<T>(), kMatmulL0SlotBytes / sizeof(T)),
        l0b_(memories_.l0b.template Get<T>()),
        l0b_slot_elements_(MatmulL0BSlotBytes(plan.l0b_slots) / sizeof(T)),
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
  using ChunkRing = Ring<T, HardEvent::MTE2_MTE1, HardEvent::MTE1_MTE2, kMatmulSlots>;

  __aicore__ inline uint32_t SlotElements(const MatmulOperand& operand) const {
    return operand.side.tile * plan_.chunk_k;
  }

  __aicore__ inline Panel<T> PanelA(const Chunk& chunk) const {
    const bool k_contiguous = plan_.a.k_contiguous != 0;
    return {chunk.m.size, chunk.k.size, plan_.step_k, k_contiguous,
            k_contiguous && chunk.m.size == 1};
  }

  __aicore__ inline Panel<T> PanelB(const Chunk& chunk) const {
    return {chunk.n.size, chunk.k.size, plan_.step_k, plan_.b.k_contiguous != 0, false};
  }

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
    if (chunk.k.begin == 0) sums_ = accumulators_.BeginFill();
    for (uint32_t k = 0; k < chunk.k.size; k += plan_.step_k) {
      const uint32_t depth = Lesser(plan_.step_k, chunk.k.size - k);
      const AscendC::LocalTensor<T> l0b = Feed(a, b, k, depth);
      Accumulate(sums_, steps_.BeginUse(), l0b, a.MmadSide(), b.MmadSide(), depth,
                 chunk.k.begin + k == 0);
      steps_.EndUse();
    }
    if (schedule_.EndsTile(chunk)) {
      accumulators_.EndFill();
      Store(chunk, a.MmadSide());
    }
  }

  // Fills a slot of L0A, and returns the slot of L0B that goes with it: one ring's events guard
  // both. A spare slot of L0B was last read three steps ago, which the previous step waited for, so
  // B can then be fed while the cube still holds both slots of L0A.
  __aicore__ inline AscendC::LocalTensor<T> Feed(const Panel<T>& a, const Panel<T>& b, uint32_t k,
                                                 uint32_t depth) {
    const bool spare_slot = plan_.l0b_slots > kMatmulSlots;
    const bool first = k == 0;
    const bool last = k + depth == a.depth;
    const AscendC::LocalTensor<T> l0b = l0b_[l0b_slot_ * l0b_slot_elements_];
    if (++l0b_slot_ == plan_.l0b_slots) l0b_slot_ = 0;
    AscendC::LocalTensor<T> l0a;

    if (!spare_slot) l0a = steps_.BeginFill();
    if (first) b_chunk_ = b_chunks_.BeginUse();
    FeedB(l0b, b_chunk_, b, k, depth);
    if (last) b_chunks_.EndUse();

    if (spare_slot) l0a = steps_.BeginFill();
    if (first) a_chunk_ = a_chunks_.BeginUse();
    FeedA(l0a, a_chunk_, a, k, depth);
    if (last) a_chunks_.EndUse();

    steps_.EndFill();
    return l0b;
  }

  __aicore__ inline void Store(const Chunk& chunk, uint32_t mmad_m) {
    const uint32_t pitch = static_cast<uint32_t>(plan_.b.side.total);
    const uint64_t at = (chunk.matrix * plan_.a.side.total + chunk.m.begin) * pitch + chunk.n.begin;
    const AscendC::LocalTensor<Sum> sums = accumulators_.BeginUse();
    if (sizeof(T) == 1 || plan_.wide_result != 0) {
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
  ChunkRing a_chunks_;
  ChunkRing b_chunks_;
  Ring<T, HardEvent::MTE1_M, HardEvent::M_MTE1, kMatmulSlots> steps_;
  AscendC::LocalTensor<T> l0b_;
  uint32_t l0b_slot_elements_;
  Ring<Sum, HardEvent::M_FIX, HardEvent::FIX_M, kAccumulators> accumulators_;

  // The slots in use.
  AscendC::LocalTensor<T> a_chunk_;
  AscendC::LocalTensor<T> b_chunk_;
  uint32_t l0b_slot_ = 0;
  AscendC::LocalTensor<Sum> sums_;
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
