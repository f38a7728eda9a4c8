// What every product does once its operands are in L1: MTE1 feeds the next step to L0 while M
// multiplies, and FIX stores a tile when it is summed.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "hans_npu/matmul_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/matmul/steps.h"

namespace hans_npu::matmul {

// Owns the kernel's TPipe, so it comes before any ring. `Cube` is a chip's cube core.
template <typename Cube>
struct Memories {
  __aicore__ inline Memories() {
    pipe.InitBuffer(l1, Cube::kL1Bytes);
    pipe.InitBuffer(l0a, a2::kL0ABytes);
    pipe.InitBuffer(l0b, a2::kL0BBytes);
    pipe.InitBuffer(l0c, Cube::kL0CBytes);
  }

  AscendC::TPipe pipe;
  AscendC::TBuf<AscendC::TPosition::A1> l1;
  AscendC::TBuf<AscendC::TPosition::A2> l0a;
  AscendC::TBuf<AscendC::TPosition::B2> l0b;
  AscendC::TBuf<AscendC::TPosition::CO1> l0c;
};

// An operand's chunks in L1, which MTE2 fills.
template <typename T>
using ChunkRing = Ring<T, HardEvent::MTE2_MTE1, HardEvent::MTE1_MTE2, kMatmulSlots>;

template <typename Cube, typename T, typename Sum, uint32_t kAccumulators>
class Multiplier {
 public:
  __aicore__ inline Multiplier(Memories<Cube>& memories, const CubeBuffers& buffers)
      : steps_(memories.l0a.template Get<T>(), kMatmulL0SlotBytes / sizeof(T)),
        l0b_(memories.l0b.template Get<T>()),
        l0b_slots_(buffers.l0b_slots),
        l0b_slot_elements_(MatmulL0BSlotBytes(buffers.l0b_slots) / sizeof(T)),
        accumulators_(memories.l0c.template Get<Sum>(),
                      Cube::kL0CBytes / kAccumulators / sizeof(Sum)) {}

  // Adds the product of each ring's next chunk to the tile, which `starts_tile` begins anew.
  template <typename BRing>
  __aicore__ inline void Multiply(ChunkRing<T>& a_chunks, const Panel<T>& a, BRing& b_chunks,
                                  const Panel<T>& b, bool starts_tile) {
    if (starts_tile) sums_ = accumulators_.BeginFill();
    for (uint32_t k = 0; k < a.depth; k += a.step_k) {
      const uint32_t depth = Lesser(a.step_k, a.depth - k);
      const AscendC::LocalTensor<T> l0b = Feed(a_chunks, a, b_chunks, b, k, depth);
      Accumulate(sums_, steps_.BeginUse(), l0b, a.MmadSide(), b.MmadSide(), depth,
                 starts_tile && k == 0);
      steps_.EndUse();
    }
  }

  // Ends the tile whose last chunk was `a` by `b`.
  template <typename Result>
  __aicore__ inline void Store(const AscendC::GlobalTensor<Result>& to, uint32_t pitch,
                               const Panel<T>& a, const Panel<T>& b) {
    accumulators_.EndFill();
    StoreSums(to, accumulators_.BeginUse(), a.side, b.side, a.MmadSide(), pitch);
    accumulators_.EndUse();
  }

 private:
  // Fills a slot of L0A, and returns the slot of L0B that goes with it: one ring's events guard
  // both. A spare slot of L0B was last read three steps ago, which the previous step waited for, so
  // B can then be fed while the cube still holds both slots of L0A.
  template <typename BRing>
  __aicore__ inline AscendC::LocalTensor<T> Feed(ChunkRing<T>& a_chunks, const Panel<T>& a,
                                                 BRing& b_chunks, const Panel<T>& b, uint32_t k,
                                                 uint32_t depth) {
    const bool spare_slot = l0b_slots_ > kMatmulSlots;
    const bool first = k == 0;
    const bool last = k + depth == a.depth;
    const AscendC::LocalTensor<T> l0b = l0b_[l0b_slot_ * l0b_slot_elements_];
    if (++l0b_slot_ == l0b_slots_) l0b_slot_ = 0;
    AscendC::LocalTensor<T> l0a;

    if (!spare_slot) l0a = steps_.BeginFill();
    if (first) b_chunk_ = b_chunks.BeginUse();
    Cube::FeedB(l0b, b_chunk_, b, k, depth);
    if (last) b_chunks.EndUse();

    if (spare_slot) l0a = steps_.BeginFill();
    if (first) a_chunk_ = a_chunks.BeginUse();
    Cube::FeedA(l0a, a_chunk_, a, k, depth);
    if (last) a_chunks.EndUse();

    steps_.EndFill();
    return l0b;
  }

  Ring<T, HardEvent::MTE1_M, HardEvent::M_MTE1, kMatmulSlots> steps_;
  AscendC::LocalTensor<T> l0b_;
  uint32_t l0b_slots_;
  uint32_t l0b_slot_elements_;
  Ring<Sum, HardEvent::M_FIX, HardEvent::FIX_M, kAccumulators> accumulators_;

  // The slots in use.
  AscendC::LocalTensor<T> a_chunk_;
  AscendC::LocalTensor<T> b_chunk_;
  uint32_t l0b_slot_ = 0;
  AscendC::LocalTensor<Sum> sums_;
};

// Takes a product through the chunks of its schedule. Each fetch is issued a chunk ahead, so that
// it never queues behind the many instructions of a multiplication.
template <typename Product, typename Schedule>
__aicore__ inline void FetchAndMultiply(Product& product, Schedule& schedule) {
  auto chunk = schedule.First();
  if (schedule.Exists(chunk)) product.Fetch(chunk);
  while (schedule.Exists(chunk)) {
    const auto next = schedule.After(chunk);
    if (schedule.Exists(next)) product.Fetch(next);
    product.Multiply(chunk);
    chunk = next;
  }
}

}  // namespace hans_npu::matmul
