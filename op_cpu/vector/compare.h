// Comparisons whose result is a mask of bits.
#pragma once

#include "op_cpu/vector/types.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::vector::HANS_NPU_PATH {

// Bit i says that the 64-bit lanes i are equal.
HANS_NPU_INLINE uint32_t EqualLanes(U64 a, U64 b) {
#if defined(HANS_NPU_512_BITS)
  return _mm512_cmpeq_epi64_mask(__m512i(a), __m512i(b));
#elif defined(HANS_NPU_PATH_AVX2)
  return _mm256_movemask_pd(__m256d(a == b));
#elif defined(HANS_NPU_PATH_NEON)
  return vaddvq_u64(uint64x2_t(U64(a == b) & U64{1, 2}));
#else
  return static_cast<uint32_t>(a[0] == b[0]) | static_cast<uint32_t>(a[1] == b[1]) << 1;
#endif
}

}  // namespace hans_npu::cpu::vector::HANS_NPU_PATH
HANS_NPU_PATH_END
