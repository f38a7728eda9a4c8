// Vectors of fp32, and how each type of weight widens to them.
#pragma once

#include <cstdint>

#include "op_cpu/dense/vector.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::HANS_NPU_PATH {

using Floats = VectorOf<float>;
using Bits = VectorOf<uint32_t>;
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
#if defined(HANS_NPU_512_BITS)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(HANS_NPU_PATH_AVX2)
    return _mm256_fmadd_ps(a, b, c);
#elif defined(HANS_NPU_PATH_NEON)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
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
    const auto pairs = reinterpret_cast<Bits>(LoadOnce(from));
    return reinterpret_cast<Floats>(half == 0 ? pairs << 16 : pairs & 0xFFFF0000);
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

template <size_t kBytes>
HANS_NPU_INLINE float SumOfLanes(VectorOf<float, kBytes> vector) {
  if constexpr (kBytes == 2 * sizeof(float)) {
    return vector[0] + vector[1];
  } else {
    VectorOf<float, kBytes / 2> halves[2];
    __builtin_memcpy(halves, &vector, kBytes);
    return SumOfLanes<kBytes / 2>(halves[0] + halves[1]);
  }
}

}  // namespace hans_npu::cpu::dense::HANS_NPU_PATH
HANS_NPU_PATH_END
