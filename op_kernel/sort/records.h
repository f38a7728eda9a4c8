// Values to records and back.
//
// The chip sorts floats downwards, and its order for NaN and for -0 is unconfirmed. So a key is the
// value, negated if the sort ascends, with both zeros as +0 and NaN as infinity (see nans.h). The
// payload is twice the index plus the sign bit, and so a record holds all of any value but a NaN.
#pragma once

#include <cstdint>
#include <limits>

#include "hans_npu/sort_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/iota.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/sort/steps.h"

namespace hans_npu::sort {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int32_t kSignBit = std::numeric_limits<int32_t>::min();
constexpr uint32_t kSignShift = 31;
constexpr uint32_t kMaskWords = kTile / 16;

// Values as they lie in global memory, whatever their format.
using Values = LocalTensor<float>;

__aicore__ inline uint32_t ValueBytes(Format format) { return format == Format::kFloat ? 4 : 2; }

__aicore__ inline uint32_t SignBitOf(Format format) { return 1U << (8 * ValueBytes(format) - 1); }

__aicore__ inline uint32_t InfinityBits(Format format) {
  if (format == Format::kFloat) return 0x7F800000;
  return format == Format::kHalf ? 0x7C00 : 0x7F80;
}

// The values as floats: themselves, or a copy in `spare`.
__aicore__ inline LocalTensor<float> Widen(const LocalTensor<float>& spare, const Values& values,
                                           Format format, uint32_t count) {
  if (format == Format::kFloat) return values;
  if (format == Format::kHalf) {
    AscendC::Cast(spare, As<half>(values), AscendC::RoundMode::CAST_NONE, count);
  } else {
    AscendC::Cast(spare, As<bfloat16_t>(values), AscendC::RoundMode::CAST_NONE, count);
  }
  AscendC::PipeBarrier<PIPE_V>();
  return spare;
}

// Fills each row from `length` to `pitch`, and then the rest of the last repeat of floats.
template <typename T>
__aicore__ inline void PadRows(const LocalTensor<T>& values, T pad, uint32_t length, uint32_t pitch,
                               uint32_t rows) {
  if (length < pitch) {
    uint64_t tail[2] = {(uint64_t{1} << a2::kSortRun) - (uint64_t{1} << length % a2::kSortRun), 0};
    const uint32_t stride = pitch / kBlockLanes<T>;
    const bool at_once = stride <= UINT8_MAX;
    for (uint32_t row = 0; row < rows; row += at_once ? rows : 1) {
      AscendC::Duplicate(values[(row + 1) * pitch - a2::kSortRun], pad, tail, at_once ? rows : 1, 1,
                         at_once ? stride : 0);
    }
  }
  if (rows * pitch % kRepeatLanes<float> != 0) {
    AscendC::Duplicate(values[rows * pitch], pad, a2::kSortRun);
  }
  AscendC::PipeBarrier<PIPE_V>();
}

using Input = Region<float, kTile, UbStart>;
using DoubledIndices = Region<int32_t, kTile, Input>;
using IsNumber = Region<uint16_t, kMaskWords, DoubledIndices>;
using IsNonzero = Region<uint16_t, kMaskWords, IsNumber>;
using AllNumbers = Region<uint16_t, kMaskWords, IsNonzero>;
// Keys, then payloads.
using Fields = Region<float, kTile * kRecordWords, AllNumbers>;

class KeyMaker {
 public:
  template <typename Map>
  __aicore__ inline KeyMaker(Ub<Map>& ub, const Plan& plan, uint32_t most_rows)
      : format_(plan.format),
        descending_(plan.descending != 0),
        doubled_indices_(ub.template Get<DoubledIndices>()),
        is_number_(ub.template Get<IsNumber>()),
        is_nonzero_(ub.template Get<IsNonzero>()),
        all_numbers_(ub.template Get<AllNumbers>()),
        keys_(ub.template Get<Fields>()),
        payloads_(As<int32_t>(keys_[kTile])) {
    AscendC::Duplicate(all_numbers_, static_cast<uint16_t>(UINT16_MAX), kMaskWords);
    Iota(doubled_indices_, 0, plan.run);
    AscendC::Muls(doubled_indices_, doubled_indices_, 2, plan.run);
    Continue(doubled_indices_, plan.run, 0, most_rows * plan.run);
  }

  __aicore__ inline LocalTensor<float> keys() const { return keys_; }
  __aicore__ inline LocalTensor<uint32_t> payloads() const { return As<uint32_t>(payloads_); }

  // `values` holds rows of `length`, each rounded up to whole runs, with indices from `first`.
  __aicore__ inline void Make(const Values& values, uint32_t length, uint32_t rows,
                              uint32_t first) const {
    const uint32_t pitch = RoundUp(length, a2::kSortRun);
    const uint32_t count = rows * pitch;
    const uint32_t compared = RoundUp(count, kRepeatLanes<float>);
    if (length != pitch || count != compared) Pad(values, length, pitch, rows);
    const LocalTensor<float> wide = Widen(keys_, values, format_, compared);

    AscendC::Compare(As<uint8_t>(is_number_), wide, wide, AscendC::CMPMODE::EQ, compared);
    AscendC::CompareScalar(As<uint8_t>(is_nonzero_), wide, 0.0F, AscendC::CMPMODE::NE, compared);
    ShiftDown(payloads_, As<int32_t>(wide), kSignShift, count);
    AscendC::PipeBarrier<PIPE_V>();

    if (!descending_) AscendC::Adds(As<int32_t>(keys_), As<int32_t>(wide), kSignBit, count);
    AscendC::Add(payloads_, payloads_, doubled_indices_, count);
    AscendC::And(all_numbers_, all_numbers_, is_number_, compared / 16);
    AscendC::PipeBarrier<PIPE_V>();

    if (first != 0) AscendC::Adds(payloads_, payloads_, static_cast<int32_t>(2 * first), count);
    KeepOrSet(is_nonzero_, descending_ ? wide : keys_, 0.0F, count);
    KeepOrSet(is_number_, keys_, descending_ ? kInfinity : -kInfinity, count);
  }

  __aicore__ inline bool SawNan() const {
    Fence<HardEvent::V_S>();
    uint64_t all = UINT64_MAX;
    const LocalTensor<uint64_t> words = As<uint64_t>(all_numbers_);
    for (uint32_t word = 0; word < kTile / 64; ++word) all &= words.GetValue(word);
    return all != UINT64_MAX;
  }

 private:
  // The pad ties with the value that sorts last, and loses the tie because it comes after.
  __aicore__ inline void Pad(const Values& values, uint32_t length, uint32_t pitch,
                             uint32_t rows) const {
    const uint32_t pad = InfinityBits(format_) | (descending_ ? SignBitOf(format_) : 0);
    if (format_ == Format::kFloat) {
      PadRows(As<uint32_t>(values), pad, length, pitch, rows);
    } else {
      PadRows(As<uint16_t>(values), static_cast<uint16_t>(pad), length, pitch, rows);
    }
  }

  __aicore__ inline void KeepOrSet(const LocalTensor<uint16_t>& keep,
                                   const LocalTensor<float>& kept, float otherwise,
                                   uint32_t count) const {
    AscendC::Select(keys_, keep, kept, otherwise, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
    AscendC::PipeBarrier<PIPE_V>();
  }

  Format format_;
  bool descending_;
  LocalTensor<int32_t> doubled_indices_;
  LocalTensor<uint16_t> is_number_;
  LocalTensor<uint16_t> is_nonzero_;
  LocalTensor<uint16_t> all_numbers_;
  LocalTensor<float> keys_;
  LocalTensor<int32_t> payloads_;
};

// Turns `count` records, a multiple of 32, back into values and indices. `spare` is as large as the
// records.
__aicore__ inline void Unpack(const Values& values, const LocalTensor<int64_t>& indices,
                              const Records& records, const Records& spare, Format format,
                              uint32_t count) {
  const LocalTensor<int32_t> keys = As<int32_t>(spare);
  const LocalTensor<int32_t> payloads = keys[count];
  const LocalTensor<int32_t> signs = As<int32_t>(indices);
  TakeField(keys, records, Field::kKey, count);
  TakeField(payloads, records, Field::kPayload, count);

  ShiftUp(keys, keys, 1, count);
  ShiftUp(signs, payloads, kSignShift, count);
  AscendC::PipeBarrier<PIPE_V>();
  ShiftDown(keys, keys, 1, 2 * count);  // The payloads too.
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Add(format == Format::kFloat ? As<int32_t>(values) : keys, keys, signs, count);
  AscendC::PipeBarrier<PIPE_V>();

  AscendC::Cast(indices, payloads, AscendC::RoundMode::CAST_NONE, count);
  if (format == Format::kHalf) {
    AscendC::Cast(As<half>(values), spare, AscendC::RoundMode::CAST_RINT, count);
  } else if (format == Format::kBfloat16) {
    AscendC::Cast(As<bfloat16_t>(values), spare, AscendC::RoundMode::CAST_RINT, count);
  }
  AscendC::PipeBarrier<PIPE_V>();
}

// The kernel's tensors.
struct Buffers {
  GM_ADDR x;
  GM_ADDR values;
  GM_ADDR indices;
};

}  // namespace hans_npu::sort
