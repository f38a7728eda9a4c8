// Transposes squares of 16 by 16 two-byte lanes, whose rows are blocks anywhere in UB.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/lanes.h"

namespace hans_npu {

constexpr uint32_t kSquareSide = kBlockLanes<uint16_t>;
// Addresses, since CANN's CPU mode wants a listed tensor to have room for one repeat too many.
using Square = uint64_t[kSquareSide];

template <typename T>
__aicore__ inline uint64_t AddressOf(const LocalTensor<T>& block) {
  return reinterpret_cast<uint64_t>(block.GetPhyAddr());
}

// Lists blocks that are `pitch` blocks apart.
template <typename T>
__aicore__ inline void ListBlocks(Square& square, const LocalTensor<T>& first, uint32_t pitch) {
  const uint64_t address = AddressOf(first);
  for (uint32_t i = 0; i < kSquareSide; ++i) square[i] = address + i * pitch * a2::kBlockBytes;
}

// Lane j of block from[i] goes to lane i of block to[j], for each square. Strides count blocks.
__aicore__ inline void TransposeSquares(Square& to, uint32_t to_stride, Square& from,
                                        uint32_t from_stride,
                                        uint32_t squares HANS_NPU_AND_CALLER) {
  // With one repeat the chip adds the strides to the first addresses.
  const uint32_t moves = squares > 1 ? 1 : 0;
  AscendC::TransDataTo5HD<int16_t>(
      to, from,
      AscendC::TransDataTo5HDParams(false, false, static_cast<uint8_t>(squares),
                                    static_cast<uint16_t>(moves * to_stride),
                                    static_cast<uint16_t>(moves * from_stride)));
}

}  // namespace hans_npu
