// Small vector steps that the dense encoder and decoder share. None ends with a barrier.
#pragma once

#include <cstdint>

#include "hans_npu/integer.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/dense/bytes.h"

namespace hans_npu::dense::on_a2 {

// The chip has no 8-bit arithmetic, so both kernels hold each byte in a 16-bit lane.
using Lanes = LocalTensor<int16_t>;

constexpr uint32_t kLanesPerBlock = kBlockLanes<int16_t>;
constexpr uint32_t kLanesPerRepeat = kRepeatLanes<int16_t>;
constexpr uint32_t kLaneBits = 16;

__aicore__ inline half HalfOf(int32_t value) {
  return static_cast<half>(static_cast<float>(value));
}

__aicore__ inline uint8_t RepeatsFor(uint32_t lanes) {
  return static_cast<uint8_t>(CeilDiv(lanes, kLanesPerRepeat));
}

__aicore__ inline void FillBlock(const Lanes& block, uint32_t bits) {
  AscendC::Duplicate(block, static_cast<int16_t>(bits), kLanesPerBlock);
}

// Sets the lanes of one block that `lanes` has a bit for.
template <typename T>
__aicore__ inline void FillLanes(const LocalTensor<T>& block, T value, uint32_t lanes) {
  uint64_t mask[2] = {lanes, 0};
  AscendC::Duplicate(block, value, mask, 1, 1, kRepeatBlocks);
}

// The chip has no And with a scalar, so `block` holds it. Runs on to the end of the last repeat.
__aicore__ inline void KeepBits(const Lanes& to, const Lanes& from, const Lanes& block,
                                uint32_t count) {
  AscendC::And(to, from, block, uint64_t{kLanesPerRepeat}, RepeatsFor(count),
               {1, 1, 0, kRepeatBlocks, kRepeatBlocks, 0});
}

__aicore__ inline void CopyLanes(const Lanes& to, const Lanes& from, uint32_t count) {
  AscendC::Adds(to, from, int16_t{0}, count);
}

// Packs the lanes whose bit is set, and counts them. `to` may be `from`, and has room for all.
template <typename Bits>
__aicore__ inline uint32_t Compress(const Lanes& to, const Lanes& from,
                                    const LocalTensor<Bits>& bits, uint32_t count) {
  uint64_t kept = 0;
  AscendC::GatherMask(to, from, As<uint16_t>(bits), true, count, {1, 1, kRepeatBlocks, 0}, kept);
  return static_cast<uint32_t>(kept);
}

// Replaces each of these whole numbers with that entry of `table`. `offsets` has room for `lot`.
__aicore__ inline void Translate(const LocalTensor<half>& values, const LocalTensor<half>& table,
                                 const LocalTensor<int32_t>& offsets, uint32_t lot,
                                 uint32_t count) {
  AscendC::Add(values, values, values, count);  // Gather counts bytes.
  for (uint32_t at = 0; at < count; at += lot) {
    AscendC::PipeBarrier<PIPE_V>();
    Convert(offsets, values[at], Lesser(count - at, lot));
    AscendC::PipeBarrier<PIPE_V>();
    LookUp(values[at], table, offsets, Lesser(count - at, lot));
  }
}

// Bytes, signed or not, reach integer lanes only by way of half.
template <typename Byte>
__aicore__ inline void Widen(const Lanes& to, const LocalTensor<Byte>& from, const Lanes& through,
                             uint32_t count) {
  Convert(As<half>(through), from, count);
  AscendC::PipeBarrier<PIPE_V>();
  Convert(to, As<half>(through), count);
}

}  // namespace hans_npu::dense::on_a2
