// A cube core's half of the flat product. It reads no byte of the stream but the edge, whose place
// follows from the shape, so bad data cannot put it out of step with its vector cores.
#pragma once

#include <cstdint>

#include "hans_npu/flat_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/flat/blocks.h"
#include "op_kernel/flat/decoder.h"
#include "op_kernel/matmul/multiplier.h"

namespace hans_npu::flat::product {

using Value = bfloat16_t;
using Panel = matmul::Panel<Value>;

// What a block sums, in this order. The first two need no vector core, so they fill the wait for
// it.
enum class Term : uint32_t {
  kBias,   // A column of ones times the bias.
  kEdge,   // Straight from the stream.
  kCoded,  // From the vector cores.
  kZero,   // For a block that has no other term.
  kNone,
};

struct Chunk {
  Block block;
  Term term;
  Span k;
  bool starts_block;
};

class Schedule {
 public:
  __aicore__ inline Schedule(const ProductPlan& plan, GM_ADDR group_sizes, bool has_bias)
      : blocks_(plan, group_sizes, AscendC::GetBlockIdx()),
        coded_(CodedColumns(plan.source.layout)),
        edge_(static_cast<uint32_t>(plan.source.layout.edge_columns)),
        chunk_k_(plan.cube.chunk_k),
        has_bias_(has_bias) {}

  // Of the next block.
  __aicore__ inline Chunk First() {
    Chunk chunk{{}, Term::kNone, {0, 1}, true};
    if (!blocks_.Next(chunk.block)) return chunk;
    if (chunk.block.is_padding || (!has_bias_ && coded_ + edge_ == 0)) {
      chunk.term = Term::kZero;
    } else if (has_bias_) {
      chunk.term = Term::kBias;
    } else {
      Advance(chunk, Term::kBias);
    }
    return chunk;
  }

  __aicore__ inline Chunk After(Chunk chunk) {
    if (EndsBlock(chunk)) return First();
    Advance(chunk, chunk.term);
    chunk.starts_block = false;
    return chunk;
  }

  __aicore__ static inline bool Exists(const Chunk& chunk) { return chunk.term != Term::kNone; }

  __aicore__ inline bool EndsBlock(const Chunk& chunk) const {
    if (chunk.term == Term::kBias) return coded_ + edge_ == 0;
    if (chunk.term == Term::kEdge) return coded_ == 0;
    return chunk.term == Term::kZero || chunk.k.begin + chunk.k.size == coded_;
  }

 private:
  __aicore__ inline void Advance(Chunk& chunk, Term from) const {
    if (from == Term::kBias && edge_ > 0) {
      chunk.term = Term::kEdge;
      chunk.k = {coded_, edge_};
      return;
    }
    const uint64_t begin = from == Term::kCoded ? chunk.k.begin + chunk.k.size : 0;
    chunk.term = Term::kCoded;
    chunk.k = {begin, static_cast<uint32_t>(Lesser<uint64_t>(chunk_k_, coded_ - begin))};
  }

  Blocks blocks_;
  uint64_t coded_;
  uint32_t edge_;
  uint32_t chunk_k_;
  bool has_bias_;
};

struct Operands {
  GM_ADDR x;
  GM_ADDR stream;
  GM_ADDR group_sizes;  // Null for one group.
  GM_ADDR bias;         // May be null.
  GM_ADDR out;
  GM_ADDR workspace;
};

// Where a chunk of a block's coded columns lies in its stage.
struct InStage {
  uint32_t at;  // In elements.
  bool ends_stage;
};

__aicore__ inline InStage PlaceOf(const ProductPlan& plan, const Panel& panel, uint64_t k) {
  const auto above = static_cast<uint32_t>(k % plan.stage_k);
  return {above * panel.PaddedSide(), above + panel.depth == plan.stage_k ||
                                          k + panel.depth == CodedColumns(plan.source.layout)};
}

// `Inlet` is the chip's way from the vector cores. It owns the start of L1:
//
//   using Cube;
//   static uint32_t Elements(plan);  // How much of it.
//   void Fetch(Panel, k);            // Brings in the chunk of a block that starts at k.
//   Chunks(Panel, k);                // The ring from which to multiply that chunk.
template <typename Inlet, uint32_t kAccumulators>
class Product {
 public:
  __aicore__ inline Product(const Operands& operands, const ProductPlan& plan)
      : operands_(operands),
        plan_(plan),
        schedule_(plan, operands.group_sizes, operands.bias != nullptr),
        inlet_(L1From(0), operands.workspace, plan),
        plain_chunks_(L1From(Inlet::Elements(plan)), PlainChunkElements(plan)),
        x_chunks_(L1From(Inlet::Elements(plan) + kMatmulSlots * PlainChunkElements(plan)),
                  XChunkElements(plan)),
        multiplier_(memories_, plan.cube) {}

  // A core that waits for each stage must not fetch ahead: the wait would hold back the
  // multiplication of what it already has.
  __aicore__ inline void Run() {
    if (plan_.waits_for_decoding == 0) return matmul::FetchAndMultiply(*this, schedule_);
    for (Chunk chunk = schedule_.First(); Schedule::Exists(chunk); chunk = schedule_.After(chunk)) {
      Fetch(chunk);
      Multiply(chunk);
    }
  }

  // x goes first, since it never has to wait for another core.
  __aicore__ inline void Fetch(const Chunk& chunk) {
    FetchX(x_chunks_.BeginFill(), chunk);
    x_chunks_.EndFill();
    if (chunk.term == Term::kCoded) {
      inlet_.Fetch(WeightPanel(chunk), chunk.k.begin);
    } else {
      FetchPlain(plain_chunks_.BeginFill(), chunk);
      plain_chunks_.EndFill();
    }
  }

  __aicore__ inline void Multiply(const Chunk& chunk) {
    const Panel x = XPanel(chunk);
    const Panel weight = WeightPanel(chunk);
    if (chunk.term == Term::kCoded) {
      multiplier_.Multiply(x_chunks_, x, inlet_.Chunks(weight, chunk.k.begin), weight,
                           chunk.starts_block);
    } else {
      multiplier_.Multiply(x_chunks_, x, plain_chunks_, weight, chunk.starts_block);
    }
    if (!schedule_.EndsBlock(chunk)) return;
    const auto pitch = static_cast<uint32_t>(plan_.columns.total);
    const uint64_t at = chunk.block.m.begin * pitch + chunk.block.n.begin;
    multiplier_.Store(GlobalAt<Value>(operands_.out)[at], pitch, x, weight);
  }

 private:
  using Cube = typename Inlet::Cube;
  static constexpr uint16_t kOneBits = 0x3F80;

  __aicore__ inline LocalTensor<Value> L1From(uint32_t element) {
    return memories_.l1.template Get<Value>()[element];
  }

  __aicore__ inline Panel XPanel(const Chunk& chunk) const {
    return Panel::OfA(chunk.block.m.size, chunk.k.size, plan_.cube.step_k, true);
  }

  __aicore__ inline Panel WeightPanel(const Chunk& chunk) const {
    return {chunk.block.n.size, chunk.k.size, plan_.cube.step_k, true, false};
  }

  __aicore__ inline void FetchX(const LocalTensor<Value>& to, const Chunk& chunk) const {
    if (chunk.term == Term::kBias || chunk.term == Term::kZero) {
      matmul::FillPanel(to, XPanel(chunk), kOneBits);
    } else {
      matmul::FetchPanel(to, XPanel(chunk), GlobalAt<Value>(operands_.x), chunk.block.m.begin,
                         plan_.rows, chunk.k.begin, plan_.source.layout.columns);
    }
  }

  __aicore__ inline void FetchPlain(const LocalTensor<Value>& to, const Chunk& chunk) const {
    const Layout& layout = plan_.source.layout;
    if (chunk.term == Term::kZero) {
      matmul::FillPanel(to, WeightPanel(chunk), 0);
    } else {
      GM_ADDR from = chunk.term == Term::kBias ? operands_.bias : operands_.stream + layout.edge_at;
      matmul::FetchPanel(to, WeightPanel(chunk), GlobalAt<Value>(from), chunk.block.weight_row,
                         layout.rows, 0, chunk.k.size);
    }
  }

  const Operands& operands_;
  const ProductPlan& plan_;
  Schedule schedule_;
  matmul::Memories<Cube> memories_;
  Inlet inlet_;
  matmul::ChunkRing<Value> plain_chunks_;
  matmul::ChunkRing<Value> x_chunks_;
  matmul::Multiplier<Cube, Value, float, kAccumulators> multiplier_;
};

template <typename Inlet>
__aicore__ inline void RunCubeCore(const Operands& operands, const ProductPlan& plan) {
  if (!decoding::HoldsLayout(plan.source)) return;
  if (plan.cube.accumulators == 1) {
    Product<Inlet, 1>(operands, plan).Run();
  } else {
    Product<Inlet, 2>(operands, plan).Run();
  }
}

}  // namespace hans_npu::flat::product
