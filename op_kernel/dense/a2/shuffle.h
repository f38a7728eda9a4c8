// Moves lanes by less than a block, which no operand's address can do.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/transpose.h"
#include "op_kernel/dense/a2/decode_map.h"

namespace hans_npu::dense::on_a2::decoding {

// Has DropLanes drop this many, fewer than a block's, once a barrier has passed.
__aicore__ inline void SetLanesToDrop(Memory& ub, uint32_t lanes) {
  AscendC::Duplicate(ub.Get<DropPattern>(), static_cast<int16_t>(0xFFFFU << lanes), 1);
}

// `count` includes the lanes that are dropped.
__aicore__ inline void DropLanes(Memory& ub, const Lanes& to, const Lanes& from, uint32_t count) {
  Compress(to, from, ub.Get<DropPattern>(), count);
}

constexpr uint32_t kSquareLanes = kSquareSide * kSquareSide;

// to[i * ways + a] = from[a * count + i], for 2 or 4 ways and whole squares. The first
// transposition turns lanes into blocks, which can be dealt in any order, and the second turns them
// back.
__aicore__ inline void Interleave(const Lanes& to, const Lanes& from, const Lanes& scratch,
                                  uint32_t ways, uint32_t count) {
  const uint32_t squares = count / kSquareLanes;
  const uint32_t stride = ways * kLanesPerBlock;
  Square source;
  Square target;
  for (uint32_t way = 0; way < ways; ++way) {
    ListBlocks(source, from[way * count], 1);
    ListBlocks(target, scratch[way * kLanesPerBlock], ways);
    TransposeSquares(target, stride, source, kLanesPerBlock, squares);
  }
  AscendC::PipeBarrier<PIPE_V>();
  for (uint32_t way = 0; way < ways; ++way) {
    ListBlocks(source, scratch[way * kSquareLanes], 1);
    ListBlocks(target, to[way * kLanesPerBlock], ways);
    TransposeSquares(target, stride, source, stride, squares);
  }
}

}  // namespace hans_npu::dense::on_a2::decoding
