// See group.h.
#pragma once

#include <cstdint>

#include "op_cpu/per_path.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::avx512 {

using Group = __m512i;

HANS_NPU_INLINE Group Load(const uint8_t* from) { return _mm512_loadu_si512(from); }
HANS_NPU_INLINE void Store(uint8_t* to, Group g) { _mm512_storeu_si512(to, g); }
HANS_NPU_INLINE Group Splat(uint8_t byte) { return _mm512_set1_epi8(static_cast<char>(byte)); }
HANS_NPU_INLINE Group And(Group a, Group b) { return _mm512_and_si512(a, b); }
HANS_NPU_INLINE Group Or(Group a, Group b) { return _mm512_or_si512(a, b); }
HANS_NPU_INLINE uint64_t Equal(Group a, Group b) { return _mm512_cmpeq_epi8_mask(a, b); }

HANS_NPU_INLINE Group Select(uint64_t mask, Group a, Group b) {
  return _mm512_mask_blend_epi8(mask, b, a);
}

HANS_NPU_INLINE Group Lookup(const uint8_t* table, Group codes) {
  const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
  return _mm512_shuffle_epi8(_mm512_broadcast_i32x4(entries), codes);
}

// Through a register, and merging: on Zen the form that stores is microcoded, and the form that
// zeroes waits for its destination.
HANS_NPU_INLINE void Compress(uint8_t* to, Group g, uint64_t mask) {
  Store(to, _mm512_mask_compress_epi8(g, mask, g));
}

HANS_NPU_INLINE Group Expand(Group g, uint64_t mask, const uint8_t* from) {
  return _mm512_mask_expand_epi8(g, mask, Load(from));
}

}  // namespace hans_npu::cpu::dense::avx512
HANS_NPU_PATH_END
