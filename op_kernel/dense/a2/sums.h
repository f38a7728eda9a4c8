// Running totals of 16-bit lanes, modulo 2^16. The chip has no instruction for them.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/dense/a2/decode_map.h"
#include "op_kernel/dense/a2/shuffle.h"

namespace hans_npu::dense::on_a2::decoding {

// Adds to each lane all that lie a multiple of `step`, whole blocks, before it. The sums end up in
// `lanes`, which may have changed places with `other`.
__aicore__ inline void SumByDoubling(Lanes& lanes, Lanes& other, uint32_t step, uint32_t count) {
  for (; step < count; step *= 2) {
    AscendC::PipeBarrier<PIPE_V>();
    CopyLanes(other, lanes, step);
    AscendC::Add(other[step], lanes[step], lanes, count - step);
    const Lanes summed = other;
    other = lanes;
    lanes = summed;
  }
}

// For each of a few `values`, whole blocks, the sum of those before it. Uses Right and SecondLeft.
__aicore__ inline Lanes SumEarlier(Memory& ub, const Lanes& values, uint32_t count) {
  const Lanes padded = ub.Get<Right>();
  Lanes sums = padded[kLanesPerBlock];
  Lanes other = ub.Get<SecondLeft>();
  AscendC::PipeBarrier<PIPE_V>();
  FillBlock(padded, 0);
  CopyLanes(sums, values, count);
  for (uint32_t step = 1; step < kLanesPerBlock; step *= 2) {
    SetLanesToDrop(ub, kLanesPerBlock - step);
    AscendC::PipeBarrier<PIPE_V>();
    DropLanes(ub, other, padded, kLanesPerBlock + count);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Add(sums, sums, other, count);
  }
  SumByDoubling(sums, other, kLanesPerBlock, count);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Sub(other, sums, values, count);
  return other;
}

// Leaves in Spare the running totals of SecondRight. Transposed, a block's lanes are rows, which
// can be added as they are. Only the blocks' totals need the slow moves within a block.
__aicore__ inline void SumLanes(Memory& ub, uint32_t count) {
  const uint32_t squares = CeilDiv(count, kSquareLanes);
  const uint32_t blocks = squares * kLanesPerBlock;
  // An odd number of blocks keeps the rows in different bank groups.
  const uint32_t stride = squares | 1;
  const uint32_t pitch = stride * kLanesPerBlock;
  Lanes rows = ub.Get<Spare>();
  Lanes other = ub.Get<Left>();
  Square in_order;
  Square by_row;
  ListBlocks(in_order, ub.Get<SecondRight>(), 1);
  ListBlocks(by_row, rows, stride);
  TransposeSquares(by_row, 1, in_order, kLanesPerBlock, squares);
  SumByDoubling(rows, other, pitch, kLanesPerBlock * pitch);
  const Lanes earlier = SumEarlier(ub, rows[(kLanesPerBlock - 1) * pitch], blocks);
  AscendC::PipeBarrier<PIPE_V>();
  const auto next_row = static_cast<uint8_t>(stride);
  for (uint32_t at = 0; at < blocks; at += kLanesPerRepeat) {
    AscendC::Add(other[at], rows[at], earlier[at], uint64_t{Lesser(blocks - at, kLanesPerRepeat)},
                 kLanesPerBlock, {1, 1, 1, next_row, next_row, 0});
  }
  AscendC::PipeBarrier<PIPE_V>();
  ListBlocks(by_row, other, stride);
  ListBlocks(in_order, rows, 1);
  TransposeSquares(in_order, kLanesPerBlock, by_row, 1, squares);
}

}  // namespace hans_npu::dense::on_a2::decoding
