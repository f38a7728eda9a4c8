// How each type of weight widens to vectors of fp32.
#pragma once

#include <cstdint>

#include "op_cpu/dense/vector.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::HANS_NPU_PATH {

using vector::HANS_NPU_PATH::Bits;
using vector::HANS_NPU_PATH::Floats;
using vector::HANS_NPU_PATH::SumOfLanes;
constexpr size_t kLanes = kVectorBytes / sizeof(float);
// Sums start afresh this often, which keeps their rounding error near that of pairwise summation.
constexpr size_t kSumColumns = 32 * kLanes;
#if defined(HANS_NPU_512_BITS) || defined(HANS_NPU_PATH_NEON)
constexpr size_t kSumRegisters = 16;
#else
constexpr size_t kSumRegisters = 8;
#endif

struct Multiplied {
  static HANS_NPU_INLINE Floats MultiplyAdd(Floats a, Floats b, Floats c) {
    return vector::HANS_NPU_PATH::MultiplyAdd(a, b, c);
  }
};

template <typename V>
HANS_NPU_INLINE V LoadHalf(const uint8_t* from) {
  V half;
  __builtin_memcpy(&half, from, sizeof(V));
  return half;
}

// Each type widens 2 × kLanes values, as two vectors, in whatever order is cheapest.
struct Bfloat16 : Multiplied {
  static constexpr size_t kBytes = 2;
  static HANS_NPU_INLINE Floats Widen(const uint8_t* from, size_t half) {
    return vector::HANS_NPU_PATH::WidenBfloat16(LoadOnce(from), half);
  }
};

struct Float16 : Multiplied {
  static constexpr size_t kBytes = 2;
  static HANS_NPU_INLINE Floats Widen(const uint8_t* from, size_t half) {
    from += half * kLanes * kBytes;
#if defined(HANS_NPU_512_BITS)
    return _mm512_cvtph_ps(LoadHalf<__m256i>(from));
#elif defined(HANS_NPU_PATH_AVX2)
    return _mm256_cvtph_ps(LoadHalf<__m128i>(from));
#elif defined(HANS_NPU_PATH_NEON)
    return vcvt_f32_f16(LoadHalf<float16x4_t>(from));
#else
    const auto bits =
        __builtin_convertvector(LoadHalf<VectorOf<uint16_t, kVectorBytes / 2> >(from), Bits);
    const Floats finite = reinterpret_cast<Floats>((bits & 0x7FFF) << 13) * 0x1p112F;
    const Bits special = reinterpret_cast<Bits>((bits & 0x7C00) == 0x7C00) & 0x7F800000;
    return reinterpret_cast<Floats>(reinterpret_cast<Bits>(finite) | special | bits >> 15 << 31);
#endif
  }
};

struct Float32 : Multiplied {
  static constexpr size_t kBytes = 4;
  static HANS_NPU_INLINE Floats Widen(const uint8_t* from, size_t half) {
    return LoadVector<Floats>(from + half * kVectorBytes);
  }
};

}  // namespace hans_npu::cpu::dense::HANS_NPU_PATH
HANS_NPU_PATH_END
