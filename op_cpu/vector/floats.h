// Vectors of fp32, for the products.
#pragma once

#include "op_cpu/vector/types.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::vector::HANS_NPU_PATH {

template <typename Lane, size_t kBytes = kLanes>
struct VectorType {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from an alias of a dependent type.
  typedef Lane Type __attribute__((vector_size(kBytes)));
};

template <typename Lane, size_t kBytes = kLanes>
using VectorOf = typename VectorType<Lane, kBytes>::Type;
using Floats = VectorOf<float>;
using Bits = VectorOf<uint32_t>;

HANS_NPU_INLINE Floats MultiplyAdd(Floats a, Floats b, Floats c) {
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

// The first or the second of each pair of bf16 values.
HANS_NPU_INLINE Floats WidenBfloat16(U16 pairs, size_t which) {
  return reinterpret_cast<Floats>(which == 0 ? Bits(pairs) << 16 : Bits(pairs) & 0xFFFF0000);
}

// The sums of neighbouring lanes: first those of `a`, then those of `b`.
HANS_NPU_INLINE Floats AddPairs(Floats a, Floats b) {
#if defined(HANS_NPU_512_BITS)
  const __m512i even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  return _mm512_permutex2var_ps(a, even, b) + _mm512_permutex2var_ps(a, __m512i(Bits(even) + 1), b);
#elif defined(HANS_NPU_PATH_AVX2)
  return Floats(_mm256_permute4x64_pd(__m256d(_mm256_hadd_ps(a, b)), _MM_SHUFFLE(3, 1, 2, 0)));
#elif defined(HANS_NPU_PATH_NEON)
  return vpaddq_f32(a, b);
#else
  return Floats{a[0], a[2], b[0], b[2]} + Floats{a[1], a[3], b[1], b[3]};
#endif
}

template <size_t kBytes = kLanes>
HANS_NPU_INLINE float SumOfLanes(VectorOf<float, kBytes> vector) {
  if constexpr (kBytes == 2 * sizeof(float)) {
    return vector[0] + vector[1];
  } else {
    VectorOf<float, kBytes / 2> halves[2];
    __builtin_memcpy(halves, &vector, kBytes);
    return SumOfLanes<kBytes / 2>(halves[0] + halves[1]);
  }
}

}  // namespace hans_npu::cpu::vector::HANS_NPU_PATH
HANS_NPU_PATH_END
