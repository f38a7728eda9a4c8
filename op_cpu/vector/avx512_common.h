// The primitives of scalar.h that are the same with and without VBMI.
#pragma once

#include "op_cpu/vector/types.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::vector::HANS_NPU_PATH {

template <typename Vector>
HANS_NPU_INLINE void Put(uint8_t* to, Vector vector, bool streaming) {
  if (streaming) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to), __m512i(vector));
  } else {
    Store(to, vector);
  }
}

HANS_NPU_INLINE Words LoadWidened(const uint8_t* bytes) {
  const auto* halves = reinterpret_cast<const __m256i*>(bytes);
  return {U16(_mm512_cvtepu8_epi16(_mm256_loadu_si256(halves))),
          U16(_mm512_cvtepu8_epi16(_mm256_loadu_si256(halves + 1)))};
}

HANS_NPU_INLINE U8 Lookup16(const uint8_t* entries, U8 indices) {
  const __m128i row = _mm_loadu_si128(reinterpret_cast<const __m128i*>(entries));
  return U8(_mm512_shuffle_epi8(_mm512_broadcast_i32x4(row), __m512i(indices)));
}

HANS_NPU_INLINE bool AnyTopBit(U8 bytes) { return _mm512_movepi8_mask(__m512i(bytes)) != 0; }

}  // namespace hans_npu::cpu::vector::HANS_NPU_PATH
HANS_NPU_PATH_END
