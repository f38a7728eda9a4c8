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

// For each of a few `values`, the sum of those before it, taking the first lane of every block,
// then the second, and so on. Uses Right and SecondLeft. GatherMask could move lanes within a
// block, but the scalar unit would wait for it, and then fall behind on the small tiers.
__aicore__ inline Lanes SumEarlier(Memory& ub, const Lanes& values, uint32_t count) {
  const uint32_t room = RoundUp(kLanesPerBlock + count, kLanesPerRepeat);
  Lanes within = ub.Get<Right>();
  Lanes other = ub.Get<SecondLeft>();
  Lanes across = within[room];
  Lanes turned = other[room];
  // Sums that start with a block of zeros leave out their own value.
  AscendC::PipeBarrier<PIPE_V>();
  FillBlock(within, 0);
  FillBlock(across, 0);
  CopyLanes(within[kLanesPerBlock], values, count);
  SumByDoubling(within, other, kLanesPerBlock, kLanesPerBlock + count);
  AscendC::PipeBarrier<PIPE_V>();
  SpreadOverBlocks(across[kLanesPerBlock], within[count], kLanesPerBlock);
  SumByDoubling(across, turned, kLanesPerBlock, kSquareLanes);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Transpose(turned, across);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Add(other, within, turned, uint64_t{kLanesPerRepeat}, RepeatsFor(count),
               {1, 1, 0, kRepeatBlocks, kRepeatBlocks, 0});
  return other;
}

// Leaves in Spare the running totals of SecondRight. It is cut into 16 runs, and transposed so that
// each lane holds a run. A block's lanes are then rows, which can be added as they are.
__aicore__ inline void SumLanes(Memory& ub, uint32_t count) {
  // An odd number of blocks keeps the runs, and the rows, in different bank groups.
  const uint32_t squares = CeilDiv(count, kSquareLanes) | 1;
  const uint32_t pitch = squares * kLanesPerBlock;
  Lanes rows = ub.Get<Spare>();
  Lanes other = ub.Get<Left>();
  Square source;
  Square target;
  ListBlocks(source, ub.Get<SecondRight>(), squares);
  ListBlocks(target, rows, squares);
  TransposeSquares(target, 1, source, 1, squares);
  // Its four steps leave `rows` where it was.
  SumByDoubling(rows, other, pitch, kLanesPerBlock * pitch);
  const Lanes earlier = SumEarlier(ub, rows[(kLanesPerBlock - 1) * pitch], pitch);
  AscendC::PipeBarrier<PIPE_V>();
  const auto next_row = static_cast<uint8_t>(squares);
  for (uint32_t at = 0; at < pitch; at += kLanesPerRepeat) {
    AscendC::Add(other[at], rows[at], earlier[at], uint64_t{Lesser(pitch - at, kLanesPerRepeat)},
                 kLanesPerBlock, {1, 1, 1, next_row, next_row, 0});
  }
  AscendC::PipeBarrier<PIPE_V>();
  ListBlocks(source, other, squares);
  TransposeSquares(target, 1, source, 1, squares);
}

}  // namespace hans_npu::dense::on_a2::decoding
