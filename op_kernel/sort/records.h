// Values to records and back.
//
// The chip sorts floats downwards, and its order for NaN and for -0 is unconfirmed. So -0 becomes
// +0 and NaN infinity (see nans.h), and the key is that, negated if the sort ascends. The payload
// is twice the index, plus 1 if the key's sign is not the value's.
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

// An instruction takes twice as long if two operands meet in a group of UB banks. Regions that are
// used together are therefore set an odd number of repeats apart.
template <typename Previous>
using BankShift = Region<uint8_t, a2::kRepeatBytes, Previous>;

using Input = Region<float, kTile, UbStart>;
using UsualPayloads = Region<int32_t, kTile, Input>;
using IsNumber = Region<uint16_t, kMaskWords, UsualPayloads>;
using IsUsual = Region<uint16_t, kMaskWords, IsNumber>;  // Anything but -0.
using AllNumbers = Region<uint16_t, kMaskWords, IsUsual>;
using MinusZeroPayloads = Region<int32_t, kTile, BankShift<AllNumbers>>;
using Fields = Region<float, kTile * kRecordWords, MinusZeroPayloads>;  // Keys, then payloads.
using Spare = Region<float, kTile * kRecordWords, BankShift<Fields>>;

class KeyMaker {
 public:
  template <typename Map>
  __aicore__ inline KeyMaker(Ub<Map>& ub, const Plan& plan, uint32_t most_rows)
      : format_(plan.format),
        descending_(plan.descending != 0),
        usual_(ub.template Get<UsualPayloads>()),
        minus_zero_(ub.template Get<MinusZeroPayloads>()),
        is_number_(ub.template Get<IsNumber>()),
        is_usual_(ub.template Get<IsUsual>()),
        all_numbers_(ub.template Get<AllNumbers>()),
        keys_(ub.template Get<Fields>()),
        payloads_(As<int32_t>(keys_[kTile])),
        spare_(ub.template Get<Spare>()) {
    AscendC::Duplicate(all_numbers_, static_cast<uint16_t>(UINT16_MAX), kMaskWords);
    const LocalTensor<int32_t> even = descending_ ? usual_ : minus_zero_;
    Iota(even, 0, plan.run);
    AscendC::Muls(even, even, 2, plan.run);
    Continue(even, plan.run, 0, most_rows * plan.run);
    AscendC::Adds(descending_ ? minus_zero_ : usual_, even, 1, most_rows * plan.run);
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
    // The steps alternate between two buffers, so as to end in the keys.
    const LocalTensor<float> here = descending_ ? keys_ : spare_;
    const LocalTensor<float> there = descending_ ? spare_ : keys_;
    const LocalTensor<float> wide = Widen(here, values, format_, compared);

    AscendC::CompareScalar(As<uint8_t>(is_number_), wide, kInfinity, AscendC::CMPMODE::LE,
                           compared);
    AscendC::CompareScalar(As<uint8_t>(is_usual_), As<int32_t>(wide), kSignBit,
                           AscendC::CMPMODE::EQ, compared);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Not(is_usual_, is_usual_, compared / 16);
    AscendC::And(all_numbers_, all_numbers_, is_number_, compared / 16);
    AscendC::PipeBarrier<PIPE_V>();

    AscendC::Select(As<float>(payloads_), is_usual_, As<float>(usual_), As<float>(minus_zero_),
                    AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE, count);
    // NaNs go first, so that no Select has to move one.
    AscendC::Select(there, is_number_, wide, kInfinity, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE,
                    count);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Select(here, is_usual_, there, 0.0F, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
    if (first != 0) AscendC::Adds(payloads_, payloads_, static_cast<int32_t>(2 * first), count);
    AscendC::PipeBarrier<PIPE_V>();
    if (descending_) return;
    // As integers, since float arithmetic may flush subnormals.
    AscendC::Adds(As<int32_t>(keys_), As<int32_t>(here), kSignBit, count);
    AscendC::PipeBarrier<PIPE_V>();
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
    const uint32_t sign = descending_ ? 1U << (8 * ValueBytes(format_) - 1) : 0;
    const uint32_t pad = InfinityBits(format_) | sign;
    if (format_ == Format::kFloat) {
      PadRows(As<uint32_t>(values), pad, length, pitch, rows);
    } else {
      PadRows(As<uint16_t>(values), static_cast<uint16_t>(pad), length, pitch, rows);
    }
  }

  Format format_;
  bool descending_;
  LocalTensor<int32_t> usual_;
  LocalTensor<int32_t> minus_zero_;
  LocalTensor<uint16_t> is_number_;
  LocalTensor<uint16_t> is_usual_;
  LocalTensor<uint16_t> all_numbers_;
  LocalTensor<float> keys_;
  LocalTensor<int32_t> payloads_;
  LocalTensor<float> spare_;
};

// Turns `count` records, a multiple of 32, back into values and indices. It overwrites the records,
// and `spare`, which is as large and whose second half is in use until the next barrier.
__aicore__ inline void Unpack(const Values& values, const LocalTensor<int64_t>& indices,
                              const Records& records, const Records& spare, Format format,
                              uint32_t count) {
  const LocalTensor<int32_t> keys = As<int32_t>(spare);
  const LocalTensor<int32_t> payloads = keys[count];
  const LocalTensor<int32_t> flips = As<int32_t>(records);
  const LocalTensor<int32_t> places = flips[count];
  TakeField(keys, records, Field::kKey, count);
  TakeField(payloads, records, Field::kPayload, count);

  ShiftUp(flips, payloads, kSignShift, count);
  ShiftDown(places, payloads, 1, count);
  AscendC::PipeBarrier<PIPE_V>();
  const LocalTensor<float> wide = format == Format::kFloat ? values : As<float>(payloads);
  AscendC::Add(As<int32_t>(wide), keys, flips, count);
  AscendC::Cast(indices, places, AscendC::RoundMode::CAST_NONE, count);
  AscendC::PipeBarrier<PIPE_V>();

  if (format == Format::kHalf) {
    AscendC::Cast(As<half>(values), wide, AscendC::RoundMode::CAST_RINT, count);
  } else if (format == Format::kBfloat16) {
    AscendC::Cast(As<bfloat16_t>(values), wide, AscendC::RoundMode::CAST_RINT, count);
  }
}

// The kernel's tensors.
struct Buffers {
  GM_ADDR x;
  GM_ADDR values;
  GM_ADDR indices;
};

}  // namespace hans_npu::sort
