// Splits a tile's values into mantissa bytes and, for the symbols, offsets into an int32 table.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/hans/a2/encode_map.h"
#include "op_kernel/hans/values.h"

namespace hans_npu::hans::on_a2::encoding {

template <typename Word>
__aicore__ inline void PrepareToSplit(Memory& ub) {
  // The low byte of a lane, or the GatherMask pattern for three lanes of every four.
  constexpr uint16_t kMask = sizeof(Word) == sizeof(uint16_t) ? 0x00FF : 0x7777;
  AscendC::Duplicate(ub.Get<MantissaMask>(), kMask, MantissaMask::kCount);
}

// The chip casts to and from bytes only by way of half.
__aicore__ inline void SplitValues(Memory& ub, const LocalTensor<uint8_t>& mantissa,
                                   const LocalTensor<uint16_t>& words, uint32_t count) {
  const auto low = As<uint16_t>(ub.Get<Offsets>());
  const auto top = As<uint16_t>(ub.Get<Scaled>());
  const auto low_halves = As<half>(ub.Get<Scaled>())[kTileValues];
  const auto offsets = As<uint16_t>(ub.Get<Ranks>());
  const auto offset_halves = As<half>(top);
  AscendC::And(low, words, ub.Get<MantissaMask>(), kRepeatLanes<uint16_t>,
               CeilDiv(count, kRepeatLanes<uint16_t>), SameEveryRepeat());
  ShiftDown(top, words, kSymbolShift<uint16_t>, count);
  AscendC::PipeBarrier<PIPE_V>();
  Convert(low_halves, As<int16_t>(low), count);
  ShiftUp(offsets, top, kInt32Shift, count);
  AscendC::PipeBarrier<PIPE_V>();
  Convert(mantissa, low_halves, count);
  Convert(offset_halves, As<int16_t>(offsets), count);
  AscendC::PipeBarrier<PIPE_V>();
  Convert(ub.Get<Offsets>(), offset_halves, count);
}

__aicore__ inline void SplitValues(Memory& ub, const LocalTensor<uint8_t>& mantissa,
                                   const LocalTensor<uint32_t>& words, uint32_t count) {
  const auto bytes = ub.Get<ByteHalves>();
  const auto offsets = ub.Get<Offsets>();
  Convert(bytes, As<uint8_t>(words), count * sizeof(uint32_t));
  ShiftDown(offsets, As<int32_t>(words), kSymbolShift<uint32_t>, count);
  AscendC::PipeBarrier<PIPE_V>();
  ShiftUp(offsets, offsets, kInt32Shift, count);
  const auto repeats = static_cast<uint16_t>(count * sizeof(uint32_t) / kRepeatLanes<half>);
  uint64_t kept = 0;
  AscendC::GatherMask(bytes, bytes, ub.Get<MantissaMask>(), false, 0,
                      {1, repeats, kRepeatBlocks, 0}, kept);
  AscendC::PipeBarrier<PIPE_V>();
  Convert(mantissa, bytes, count * kLowBytes<uint32_t>);
}

}  // namespace hans_npu::hans::on_a2::encoding
