// The chip's number formats, and its conversions between them, in integer arithmetic.
#pragma once

#include <algorithm>
#include <cstring>
#include <limits>

#include "op_sim/api/types.h"

namespace hans_npu::sim {

template <typename T>
T Get(const uint8_t* bytes, uint64_t index) {
  T value;
  std::memcpy(&value, bytes + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void Put(uint8_t* bytes, uint64_t index, T value) {
  std::memcpy(bytes + index * sizeof(T), &value, sizeof(T));
}

template <typename T>
using BitsLike =
    std::conditional_t<sizeof(T) == 1, uint8_t,
                       std::conditional_t<sizeof(T) == 2, uint16_t,
                                          std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;

// Any value of any format, exactly: magnitude * 2^exponent.
struct Exact {
  enum Kind : uint8_t { kFinite, kInfinite, kNan };
  Kind kind;
  bool negative;
  uint64_t magnitude;
  int exponent;
};

template <typename T>
struct FloatFormat {
  static constexpr int kFractionBits = kOneOf<T, float> ? 23 : kOneOf<T, half> ? 10 : 7;
  static constexpr int kSignBit = 8 * sizeof(T) - 1;
  static constexpr uint64_t kTopExponent = (uint64_t{1} << (kSignBit - kFractionBits)) - 1;
  static constexpr uint64_t kInfinity = kTopExponent << kFractionBits;
  // Whether payloads survive on the chip is unconfirmed, so here none does.
  static constexpr uint64_t kNan = (uint64_t{1} << kSignBit) - 1;
  static constexpr int kLeastExponent = 1 - static_cast<int>(kTopExponent / 2) - kFractionBits;
};

template <typename T>
[[gnu::always_inline]] inline Exact ExactOf(T value) {
  if constexpr (std::is_integral_v<T>) {
    const auto wide = static_cast<uint64_t>(value);  // NOLINT: the sign is meant to extend.
    const bool negative = wide >> 63 != 0;
    return {Exact::kFinite, negative, negative ? 0 - wide : wide, 0};
  } else {
    using Format = FloatFormat<T>;
    const uint64_t bits = RawBits(value);
    const bool negative = bits >> Format::kSignBit != 0;
    const uint64_t field = bits >> Format::kFractionBits & Format::kTopExponent;
    const uint64_t one = uint64_t{1} << Format::kFractionBits;
    const uint64_t fraction = bits & (one - 1);
    if (field == Format::kTopExponent)
      return {fraction != 0 ? Exact::kNan : Exact::kInfinite, negative, 0, 0};
    if (field == 0) return {Exact::kFinite, negative, fraction, Format::kLeastExponent};
    return {Exact::kFinite, negative, one | fraction,
            Format::kLeastExponent + static_cast<int>(field) - 1};
  }
}

// The magnitude in units of 2^exponent, rounded. It must fit.
[[gnu::always_inline]] inline uint64_t InUnits(const Exact& value, int exponent,
                                               AscendC::RoundMode mode) {
  using AscendC::RoundMode;
  if (value.exponent >= exponent) return value.magnitude << (value.exponent - exponent);
  // Only magnitudes far below 2^62 are ever shifted this far.
  const int shift = std::min(exponent - value.exponent, 63);
  const uint64_t kept = value.magnitude >> shift;
  const uint64_t lost = value.magnitude - (kept << shift);
  const uint64_t tie = uint64_t{1} << (shift - 1);
  switch (mode) {
    case RoundMode::CAST_FLOOR:
      return kept + (lost != 0 && value.negative);
    case RoundMode::CAST_CEIL:
      return kept + (lost != 0 && !value.negative);
    case RoundMode::CAST_ROUND:
      return kept + (lost >= tie);
    case RoundMode::CAST_TRUNC:
      return kept;
    case RoundMode::CAST_ODD:
      return kept | (lost != 0);
    default:
      return kept + (lost + (kept & 1) > tie);
  }
}

// Saturates at kBits bits, and turns NaN into 0.
template <int kBits, bool kSigned>
[[gnu::always_inline]] inline int64_t ToInteger(const Exact& value, AscendC::RoundMode mode) {
  if (value.kind == Exact::kNan) return 0;
  constexpr uint64_t kHighest = ~uint64_t{0} >> (64 - kBits + kSigned);
  const uint64_t limit = !value.negative ? kHighest : kSigned ? kHighest + 1 : 0;
  const bool huge = value.kind == Exact::kInfinite ||
                    (value.exponent > 0 && value.exponent > __builtin_clzll(value.magnitude | 1));
  const uint64_t magnitude = huge ? limit : std::min(InUnits(value, 0, mode), limit);
  return static_cast<int64_t>(value.negative ? 0 - magnitude : magnitude);
}

template <typename T>
[[gnu::always_inline]] inline T Rounded(const Exact& value, AscendC::RoundMode mode) {
  using AscendC::RoundMode;
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(ToInteger<8 * sizeof(T), std::is_signed_v<T>>(value, mode));
  } else {
    using Format = FloatFormat<T>;
    if (value.kind == Exact::kNan) return FromRawBits<T>(Format::kNan);
    const uint64_t sign = uint64_t{value.negative} << Format::kSignBit;
    if (value.kind == Exact::kInfinite) return FromRawBits<T>(sign | Format::kInfinity);
    if (value.magnitude == 0) return FromRawBits<T>(sign);
    const int leading = value.exponent + 63 - __builtin_clzll(value.magnitude);
    const int unit = std::max(leading - Format::kFractionBits, Format::kLeastExponent);
    // The leading one adds itself to the exponent field, and so does a carry out of the fraction.
    uint64_t bits =
        (static_cast<uint64_t>(unit - Format::kLeastExponent) << Format::kFractionBits) +
        InUnits(value, unit, mode);
    if (bits >= Format::kInfinity) {
      const bool inward = mode == RoundMode::CAST_TRUNC || mode == RoundMode::CAST_ODD ||
                          mode == (value.negative ? RoundMode::CAST_CEIL : RoundMode::CAST_FLOOR);
      bits = Format::kInfinity - inward;
    }
    return FromRawBits<T>(sign | bits);
  }
}

// Arithmetic on the 16-bit formats goes through float, which is wide enough to round only once.
inline float Widened(float value) { return value; }
inline float Widened(bfloat16_t value) { return FromRawBits<float>(uint64_t{value.bits} << 16); }
inline float Widened(half value) {
  const uint32_t sign = (value.bits & 0x8000U) << 16;
  const uint32_t rest = value.bits & 0x7FFFU;
  const uint32_t normal = (rest << 13) + (rest >= 0x7C00 ? 0x70000000U : 0x38000000U);
  const float subnormal = static_cast<float>(static_cast<int32_t>(rest)) * 0x1p-24F;
  return FromRawBits<float>(sign |
                            (rest < 0x0400 ? static_cast<uint32_t>(RawBits(subnormal)) : normal));
}

template <typename T>
T Narrowed(float value) {
  if constexpr (std::is_same_v<T, float>) {
    return value == value ? value : FromRawBits<float>(FloatFormat<float>::kNan);
  } else {
    return Rounded<T>(ExactOf(value), AscendC::RoundMode::CAST_RINT);
  }
}

}  // namespace hans_npu::sim
