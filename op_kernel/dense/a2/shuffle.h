// Moves lanes by less than a block, which no operand's address can do.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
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

// Addresses, since CANN's CPU mode wants a listed tensor to have room for one repeat too many.
using Square = uint64_t[kLanesPerBlock];
constexpr uint32_t kSquareLanes = kLanesPerBlock * kLanesPerBlock;

// Lane j of block from[i] goes to lane i of block to[j], for each square. Strides count blocks.
__aicore__ inline void TransposeSquares(Square& to, uint32_t to_stride, Square& from,
                                        uint32_t from_stride, uint32_t squares) {
  // With one repeat the chip adds the strides to the first addresses.
  const uint32_t moves = squares > 1 ? 1 : 0;
  AscendC::TransDataTo5HD<int16_t>(
      to, from,
      AscendC::TransDataTo5HDParams(false, false, static_cast<uint8_t>(squares),
                                    static_cast<uint16_t>(moves * to_stride),
                                    static_cast<uint16_t>(moves * from_stride)));
}

__aicore__ inline uint64_t AddressOf(const Lanes& block) {
  return reinterpret_cast<uint64_t>(block.GetPhyAddr());
}

__aicore__ inline void PointAt(Square& square, const Lanes& first, uint32_t step) {
  for (uint32_t row = 0; row < kLanesPerBlock; ++row) {
    square[row] = AddressOf(first[row * step * kLanesPerBlock]);
  }
}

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
    PointAt(source, from[way * count], 1);
    PointAt(target, scratch[way * kLanesPerBlock], ways);
    TransposeSquares(target, stride, source, kLanesPerBlock, squares);
  }
  AscendC::PipeBarrier<PIPE_V>();
  for (uint32_t way = 0; way < ways; ++way) {
    PointAt(source, scratch[way * kSquareLanes], 1);
    PointAt(target, to[way * kLanesPerBlock], ways);
    TransposeSquares(target, stride, source, stride, squares);
  }
}

}  // namespace hans_npu::dense::on_a2::decoding
