// Names for the vector unit's recurring stride patterns and conversions.
#pragma once

#include <cstdint>
#include <type_traits>

#include "hans_npu/chip.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"

namespace hans_npu {

using AscendC::LocalTensor;

template <typename T>
constexpr uint32_t kBlockLanes = a2::kBlockBytes / sizeof(T);
template <typename T>
constexpr uint32_t kRepeatLanes = a2::kRepeatBytes / sizeof(T);
constexpr uint8_t kRepeatBlocks = a2::kRepeatBytes / a2::kBlockBytes;

template <typename To, typename From>
__aicore__ inline LocalTensor<To> As(const LocalTensor<From>& tensor) {
  return tensor.template ReinterpretCast<To>();
}

// In repeat r, every block of the second source is its block r: a scalar for each repeat, once Brcb
// has spread each over a block.
__aicore__ inline AscendC::BinaryRepeatParams BlockPerRepeat() {
  return {1, 1, 0, kRepeatBlocks, kRepeatBlocks, 1};
}

// Every repeat uses the same 256 bytes of the second source.
__aicore__ inline AscendC::BinaryRepeatParams SameEveryRepeat() {
  return {1, 1, 1, kRepeatBlocks, kRepeatBlocks, 0};
}

// Fills block i of `blocks` with element i of `values`. `count` is a multiple of 8.
template <typename T>
__aicore__ inline void SpreadOverBlocks(const LocalTensor<T>& blocks, const LocalTensor<T>& values,
                                        uint32_t count HANS_NPU_AND_CALLER) {
  AscendC::Brcb(blocks, values, count / kRepeatBlocks, {1, kRepeatBlocks});
}

template <typename T>
constexpr bool kIsFloat = std::is_same_v<T, half> || std::is_same_v<T, float>;

// Converts values that the new type holds exactly.
template <typename To, typename From>
__aicore__ inline void Convert(const LocalTensor<To>& to, const LocalTensor<From>& from,
                               uint32_t count HANS_NPU_AND_CALLER) {
  // The chip wants a rounding mode from a float to an integer of 16 bits or more, and only then.
  constexpr bool kRounds = kIsFloat<From> && !kIsFloat<To> && sizeof(To) > 1;
  AscendC::Cast(to, from, kRounds ? AscendC::RoundMode::CAST_RINT : AscendC::RoundMode::CAST_NONE,
                count);
}

// Turns an index into the byte offset of an int32.
constexpr uint32_t kInt32Shift = 2;

// table[offsets[i] / sizeof(T)] for each i: offsets count bytes.
template <typename T>
__aicore__ inline void LookUp(const LocalTensor<T>& to, const LocalTensor<T>& table,
                              const LocalTensor<int32_t>& offsets,
                              uint32_t count HANS_NPU_AND_CALLER) {
  AscendC::Gather(to, table, As<uint32_t>(offsets), 0, count);
}

template <typename T>
using Unsigned = std::make_unsigned_t<T>;

// Logical shifts of any integer tensor. The chip's signed left shift keeps the sign bit.
template <typename T>
__aicore__ inline void ShiftUp(const LocalTensor<T>& to, const LocalTensor<T>& from, uint32_t bits,
                               uint32_t count HANS_NPU_AND_CALLER) {
  AscendC::ShiftLeft(As<Unsigned<T>>(to), As<Unsigned<T>>(from), static_cast<Unsigned<T>>(bits),
                     static_cast<int32_t>(count));
}

template <typename T>
__aicore__ inline void ShiftDown(const LocalTensor<T>& to, const LocalTensor<T>& from,
                                 uint32_t bits, uint32_t count HANS_NPU_AND_CALLER) {
  AscendC::ShiftRight(As<Unsigned<T>>(to), As<Unsigned<T>>(from), static_cast<Unsigned<T>>(bits),
                      static_cast<int32_t>(count));
}

}  // namespace hans_npu
