// What the scalar unit offers besides C++: a core's identity, bit functions and conversions.
#pragma once

#include "op_sim/api/tensor.h"

namespace hans_npu::sim {

uint64_t CastScalar(Type to, Type from, AscendC::RoundMode mode, uint64_t bits);

}  // namespace hans_npu::sim

namespace AscendC {

int64_t GetBlockIdx();
int64_t GetBlockNum();
int64_t GetSubBlockIdx();
int64_t GetSubBlockNum();
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
int64_t GetSystemCycle();
void InitSocState();
void Trap(HANS_NPU_SITE);

template <int countValue>
int64_t GetBitCount(uint64_t valueIn) {
  static_assert(countValue == 0 || countValue == 1);
  return __builtin_popcountll(countValue == 1 ? valueIn : ~valueIn);
}

template <int countValue>
int64_t GetSFFValue(uint64_t valueIn) {
  static_assert(countValue == 0 || countValue == 1);
  return __builtin_ffsll(static_cast<int64_t>(countValue == 1 ? valueIn : ~valueIn)) - 1;
}

inline int64_t CountLeadingZero(uint64_t valueIn) {
  return valueIn == 0 ? 64 : __builtin_clzll(valueIn);
}

inline int64_t CountBitsCntSameAsSignBit(int64_t valueIn) {
  return valueIn == 0 || valueIn == -1 ? -1 : __builtin_clrsbll(valueIn);
}

template <int countValue>
int64_t ScalarGetCountOfValue(uint64_t valueIn) {
  return GetBitCount<countValue>(valueIn);
}

template <int countValue>
int64_t ScalarGetSFFValue(uint64_t valueIn) {
  return GetSFFValue<countValue>(valueIn);
}

inline int64_t ScalarCountLeadingZero(uint64_t valueIn) { return CountLeadingZero(valueIn); }

template <typename T, typename U, RoundMode roundMode>
U ScalarCast(T valueIn) {
  static_assert(std::is_same_v<T, float> &&
                    (std::is_same_v<U, half> ? roundMode == RoundMode::CAST_ODD
                                             : std::is_same_v<U, int32_t> &&
                                                   roundMode >= RoundMode::CAST_RINT &&
                                                   roundMode <= RoundMode::CAST_ROUND),
                "ScalarCast turns float into half (ODD) or int32 (RINT, FLOOR, CEIL, ROUND)");
  return sim::FromRawBits<U>(
      sim::CastScalar(sim::TypeOf<U>(), sim::Type::kF32, roundMode, sim::RawBits(valueIn)));
}

inline float ToFloat(const bfloat16_t& bVal) {
  return sim::FromRawBits<float>(uint64_t{bVal.bits} << 16);
}

inline bfloat16_t ToBfloat16(const float& fVal) {
  return sim::FromRawBits<bfloat16_t>(
      sim::CastScalar(sim::Type::kBf16, sim::Type::kF32, RoundMode::CAST_RINT, sim::RawBits(fVal)));
}

}  // namespace AscendC
