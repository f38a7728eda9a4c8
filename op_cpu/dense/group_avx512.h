// See group.h.
#pragma once

#include <cstdint>

#include "op_cpu/dense/set_bits.h"
#include "op_cpu/per_path.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::HANS_NPU_PATH {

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

#if defined(HANS_NPU_PATH_AVX512)
// Through a register, and merging: on Zen the form that stores is microcoded, and the form that
// zeroes waits for its destination.
HANS_NPU_INLINE void Compress(uint8_t* to, Group g, uint64_t mask) {
  Store(to, _mm512_mask_compress_epi8(g, mask, g));
}

HANS_NPU_INLINE Group Expand(Group g, uint64_t mask, const uint8_t* from) {
  return _mm512_mask_expand_epi8(g, mask, Load(from));
}
#else
// Eight bytes at a time, and through memory: taking them out of the register would cost as many
// shuffles again.
HANS_NPU_INLINE void Compress(uint8_t* to, Group g, uint64_t mask) {
  alignas(Group) uint64_t eights[8];
  _mm512_store_si512(eights, g);
  asm("" : "+m"(eights));
#pragma GCC unroll 8
  for (const uint64_t& eight : eights) {
    const auto bits = static_cast<uint8_t>(mask);
    const __m128i kept = _mm_shuffle_epi8(_mm_loadu_si64(&eight), _mm_loadu_si64(&kSetBits[bits]));
    _mm_storeu_si64(to, kept);
    to += __builtin_popcount(bits);
    mask >>= 8;
  }
}

// Each 16 bytes shuffle their own part of the list, by how many of the mask's bits they have seen.
HANS_NPU_INLINE Group Expand(Group g, uint64_t mask, const uint8_t* from) {
  constexpr int64_t kEach = 0x0101010101010101;
  const auto part = [&](uint64_t before) {
    return reinterpret_cast<const __m128i*>(from + __builtin_popcountll(mask & before));
  };
  Group list = _mm512_broadcast_i32x4(_mm_loadu_si128(part(0)));
  list = _mm512_mask_broadcast_i32x4(list, 0x00F0, _mm_loadu_si128(part(0xFFFF)));
  list = _mm512_mask_broadcast_i32x4(list, 0x0F00, _mm_loadu_si128(part(0xFFFFFFFF)));
  list = _mm512_mask_broadcast_i32x4(list, 0xF000, _mm_loadu_si128(part(0xFFFFFFFFFFFF)));
  Group seen = _mm512_maskz_mov_epi8(mask, Splat(1));
  seen = _mm512_add_epi8(seen, _mm512_slli_epi64(seen, 8));
  seen = _mm512_add_epi8(seen, _mm512_slli_epi64(seen, 16));
  seen = _mm512_add_epi8(seen, _mm512_slli_epi64(seen, 32));
  const Group seventh = _mm512_broadcast_i32x4(_mm_set_epi64x(7 * kEach, -1));
  seen = _mm512_add_epi8(_mm512_sub_epi8(seen, Splat(1)), _mm512_shuffle_epi8(seen, seventh));
  return _mm512_mask_shuffle_epi8(g, mask, list, seen);
}
#endif

}  // namespace hans_npu::cpu::dense::HANS_NPU_PATH
HANS_NPU_PATH_END
