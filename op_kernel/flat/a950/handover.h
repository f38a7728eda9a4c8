// How decoded stages reach the cube on an Ascend 950: the vector cores write them into a ring at
// the start of its L1. A wait holds back only the pipe that it names.
#pragma once

#include <cstdint>

#include "hans_npu/flat_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/cross_core.h"
#include "op_kernel/flat/batch.h"
#include "op_kernel/flat/product_cube.h"
#include "op_kernel/matmul/a950/cube.h"

namespace hans_npu::flat::on_a950 {

// Both kinds of core name the ring by its address.
__aicore__ inline Words RingInL1(const ProductPlan& plan) {
  return Words(AscendC::TPosition::A1, 0, plan.slots * StageElements(plan));
}

// A vector core's end.
class Outlet {
 public:
  __aicore__ inline Outlet(GM_ADDR /*workspace*/, const ProductPlan& plan)
      : plan_(plan), ring_(RingInL1(plan)) {}

  __aicore__ inline void Store(uint32_t at, uint32_t height, const Piece& piece,
                               const Words& values) {
    Claim(closed_);
    const auto slot = static_cast<uint32_t>(closed_ % plan_.slots);
    AscendC::DataCopyParams fractals;
    fractals.blockCount = piece.tile.slabs * kQuarters;
    fractals.blockLen = piece.rows;
    fractals.srcStride = kBandRows - piece.rows;
    fractals.dstStride = height - piece.rows;
    AscendC::DataCopy(ring_[slot * StageElements(plan_) + at], values, fractals);
  }

  __aicore__ inline void CloseStagesBefore(uint64_t stage) {
    for (; closed_ < stage; ++closed_) {
      Claim(closed_);
      Signal<Reach::kOnePartner, PIPE_MTE3>(kFullFlags + closed_ % plan_.slots);
    }
  }

  // Leaves no flag set.
  __aicore__ inline void Drain() { Claim(closed_ + plan_.slots - 1); }

 private:
  // Waits until the cube core has left the slots of all stages up to this one.
  __aicore__ inline void Claim(uint64_t stage) {
    for (; freed_ + plan_.slots <= stage; ++freed_) {
      AwaitSignal<Reach::kOnePartner, PIPE_MTE3>(kFreeFlags + freed_ % plan_.slots);
    }
  }

  const ProductPlan& plan_;
  Words ring_;
  uint64_t closed_ = 0;
  uint64_t freed_ = 0;
};

// A cube core's end. It has nothing to fetch, and serves as the ring from which MTE1 feeds L0B.
class Inlet {
 public:
  using Cube = matmul::on_a950::Cube;
  using Value = product::Value;

  __aicore__ static inline uint32_t Elements(const ProductPlan& plan) {
    return plan.slots * StageElements(plan);
  }

  __aicore__ inline Inlet(const LocalTensor<Value>& /*l1*/, GM_ADDR /*workspace*/,
                          const ProductPlan& plan)
      : plan_(plan), ring_(As<Value>(RingInL1(plan))) {}

  __aicore__ static inline void Fetch(const product::Panel& /*panel*/, uint64_t /*k*/) {}

  __aicore__ inline Inlet& Chunks(const product::Panel& panel, uint64_t k) {
    place_ = product::PlaceOf(plan_, panel, k);
    return *this;
  }

  __aicore__ inline LocalTensor<Value> BeginUse() {
    for (uint32_t partner = 0; partner < kVectorsPerCube && place_.at == 0; ++partner) {
      AwaitSignal<Reach::kOnePartner, PIPE_MTE1>(FlagOfPartner(kFullFlags + slot_, partner));
    }
    return ring_[slot_ * StageElements(plan_) + place_.at];
  }

  __aicore__ inline void EndUse() {
    if (!place_.ends_stage) return;
    for (uint32_t partner = 0; partner < kVectorsPerCube; ++partner) {
      Signal<Reach::kOnePartner, PIPE_MTE1>(FlagOfPartner(kFreeFlags + slot_, partner));
    }
    slot_ = (slot_ + 1) % plan_.slots;
  }

 private:
  const ProductPlan& plan_;
  LocalTensor<Value> ring_;
  product::InStage place_{};
  uint32_t slot_ = 0;
};

}  // namespace hans_npu::flat::on_a950
