// How decoded stages reach the cube on an Atlas A2 or A3, whose cores share only global memory:
// through a ring of slots, small enough to stay in L2.
#pragma once

#include <cstdint>

#include "hans_npu/flat_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/cross_core.h"
#include "op_kernel/common/rows.h"
#include "op_kernel/flat/batch.h"
#include "op_kernel/flat/product_cube.h"
#include "op_kernel/matmul/a2/cube.h"

namespace hans_npu::flat::on_a2 {

constexpr uint32_t kMeetingFlag = kFreeFlags + kMaxRingSlots;

// A vector core's end.
class Outlet {
 public:
  __aicore__ inline Outlet(GM_ADDR workspace, const ProductPlan& plan)
      : plan_(plan),
        workspace_(workspace),
        team_(AscendC::GetBlockIdx() / (plan.team * kVectorsPerCube)) {}

  __aicore__ inline void Store(uint32_t at, uint32_t height, const Piece& piece,
                               const Words& values) {
    Claim(closed_);
    StoreRows(workspace_, SlotAt(plan_, team_, closed_ % plan_.slots) + at * kValueBytes, values,
              {piece.rows * kLineBytes, height * kLineBytes, a2::kFractalBytes},
              piece.tile.slabs * kQuarters);
  }

  // A flag reaches only the core's own cube core. So a larger team meets first, which tells each of
  // its cores both that the stage is whole, and that every cube core has left the next one's slot.
  __aicore__ inline void CloseStagesBefore(uint64_t stage) {
    for (; closed_ < stage; ++closed_) {
      Claim(plan_.team > 1 ? closed_ + 1 : closed_);
      if (plan_.team > 1) Meet();
      Signal<Reach::kPartners, PIPE_MTE3>(kFullFlags + closed_ % plan_.slots);
    }
  }

  // Leaves no flag set. A meeting takes every vector core, also of teams that are done.
  __aicore__ inline void Drain() {
    for (uint64_t stage = closed_; stage < plan_.meetings; ++stage) Meet();
    Claim(closed_ + plan_.slots - 1);
  }

 private:
  // Waits until the cube core has left the slots of all stages up to this one.
  __aicore__ inline void Claim(uint64_t stage) {
    for (; freed_ + plan_.slots <= stage; ++freed_) AwaitSignal(kFreeFlags + freed_ % plan_.slots);
  }

  __aicore__ static inline void Meet() {
    Signal<Reach::kSameKind, PIPE_MTE3>(kMeetingFlag);
    AwaitSignal(kMeetingFlag);
  }

  const ProductPlan& plan_;
  GM_ADDR workspace_;
  uint32_t team_;
  uint64_t closed_ = 0;
  uint64_t freed_ = 0;
};

// A cube core's end. A stage is already in L1's order, so each of its chunks is one plain copy.
class Inlet {
 public:
  using Cube = matmul::on_a2::Cube;
  using Value = product::Value;

  __aicore__ static inline uint32_t Elements(const ProductPlan& plan) {
    return kMatmulSlots * plan.columns.tile * plan.cube.chunk_k;
  }

  __aicore__ inline Inlet(const LocalTensor<Value>& l1, GM_ADDR workspace, const ProductPlan& plan)
      : plan_(plan),
        workspace_(workspace),
        team_(AscendC::GetBlockIdx() / plan.team),
        chunks_(l1, Elements(plan) / kMatmulSlots) {}

  __aicore__ inline void Fetch(const product::Panel& panel, uint64_t k) {
    const product::InStage place = product::PlaceOf(plan_, panel, k);
    const auto stage = GlobalAt<Value>(workspace_ + SlotAt(plan_, team_, slot_));
    if (place.at == 0) AwaitSignal(kFullFlags + slot_);
    AscendC::DataCopy(chunks_.BeginFill(), stage[place.at], panel.depth * panel.PaddedSide());
    chunks_.EndFill();
    if (place.ends_stage) {
      Signal<Reach::kPartners, PIPE_MTE2>(kFreeFlags + slot_);
      slot_ = (slot_ + 1) % plan_.slots;
    }
  }

  __aicore__ inline matmul::ChunkRing<Value>& Chunks(const product::Panel& /*panel*/,
                                                     uint64_t /*k*/) {
    return chunks_;
  }

 private:
  const ProductPlan& plan_;
  GM_ADDR workspace_;
  uint32_t team_;
  uint32_t slot_ = 0;
  matmul::ChunkRing<Value> chunks_;
};

}  // namespace hans_npu::flat::on_a2
