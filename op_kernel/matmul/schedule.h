// The order in which the cores work through a product.
#pragma once

#include <cstdint>

#include "hans_npu/integer.h"
#include "hans_npu/matmul_plan.h"
#include "hans_npu/split.h"
#include "kernel_operator.h"

namespace hans_npu::matmul {

// A stretch of one axis.
struct Span {
  uint64_t begin;
  uint32_t size;
};

__aicore__ inline Span SpanOf(const Split& side, uint64_t index) {
  const Share share = ShareOf(side, static_cast<uint32_t>(index));
  return {share.begin, static_cast<uint32_t>(share.end - share.begin)};
}

// What is copied into L1 at a time: the part of A and of B that adds a stretch of k to one tile of
// C.
struct Chunk {
  uint64_t tile;
  uint64_t matrix;
  Span m;
  Span n;
  Span k;
};

// Tiles are numbered down bands of columns and dealt to the cores in turn, so that tiles in
// progress together share their operands, and a band of B stays in L2 while A streams past.
class Schedule {
 public:
  __aicore__ inline explicit Schedule(const MatmulPlan& plan)
      : plan_(plan), tiles_per_matrix_(uint64_t{plan.a.side.cores} * plan.b.side.cores) {}

  __aicore__ inline Chunk First() const { return StartOf(AscendC::GetBlockIdx()); }

  __aicore__ inline Chunk After(const Chunk& chunk) const {
    if (EndsTile(chunk)) return StartOf(chunk.tile + AscendC::GetBlockNum());
    Chunk next = chunk;
    next.k = DepthFrom(chunk.k.begin + chunk.k.size);
    return next;
  }

  __aicore__ inline bool Exists(const Chunk& chunk) const { return chunk.matrix < plan_.batch; }

  __aicore__ inline bool EndsTile(const Chunk& chunk) const {
    return chunk.k.begin + chunk.k.size == plan_.k;
  }

 private:
  static constexpr uint64_t kBandTiles = 8;

  __aicore__ inline Span DepthFrom(uint64_t begin) const {
    return {begin, static_cast<uint32_t>(Lesser<uint64_t>(plan_.cube.chunk_k, plan_.k - begin))};
  }

  __aicore__ inline Chunk StartOf(uint64_t tile) const {
    const uint64_t in_matrix = tile % tiles_per_matrix_;
    const uint64_t tiles_per_band = kBandTiles * plan_.a.side.cores;
    const uint64_t first_column = in_matrix / tiles_per_band * kBandTiles;
    const uint64_t in_band = in_matrix % tiles_per_band;
    const uint64_t columns = Lesser<uint64_t>(kBandTiles, plan_.b.side.cores - first_column);
    const uint64_t row = in_band / columns;
    // Each row starts one further along, or the same cores would get all the wider columns.
    const uint64_t column = first_column + (in_band + row) % columns;
    return {tile, tile / tiles_per_matrix_, SpanOf(plan_.a.side, row), SpanOf(plan_.b.side, column),
            DepthFrom(0)};
  }

  const MatmulPlan& plan_;
  uint64_t tiles_per_matrix_;
};

}  // namespace hans_npu::matmul
