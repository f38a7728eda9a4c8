// See group.h.
#pragma once

#include <cstdint>

#include "op_cpu/dense/set_bits.h"
#include "op_cpu/per_path.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::avx2 {

struct Group {
  __m256i low;
  __m256i high;
};

HANS_NPU_INLINE Group Load(const uint8_t* from) {
  const auto* halves = reinterpret_cast<const __m256i*>(from);
  return {_mm256_loadu_si256(halves), _mm256_loadu_si256(halves + 1)};
}

HANS_NPU_INLINE void Store(uint8_t* to, Group g) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), g.low);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to) + 1, g.high);
}

HANS_NPU_INLINE Group Splat(uint8_t byte) {
  const __m256i half = _mm256_set1_epi8(static_cast<char>(byte));
  return {half, half};
}

HANS_NPU_INLINE Group And(Group a, Group b) { return {a.low & b.low, a.high & b.high}; }
HANS_NPU_INLINE Group Or(Group a, Group b) { return {a.low | b.low, a.high | b.high}; }

HANS_NPU_INLINE uint64_t Equal(Group a, Group b) {
  const uint32_t low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(a.low, b.low));
  const uint32_t high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(a.high, b.high));
  return uint64_t{high} << 32 | low;
}

// Each bit of the mask as a byte of all ones or all zeros.
HANS_NPU_INLINE Group Widen(uint64_t mask) {
  constexpr int64_t kEach = 0x0101010101010101;
  const __m256i bits = _mm256_set1_epi64x(static_cast<int64_t>(0x8040201008040201));
  const __m256i all = _mm256_set1_epi64x(static_cast<int64_t>(mask));
  const __m256i low = _mm256_setr_epi64x(0, kEach, 2 * kEach, 3 * kEach);
  const __m256i high = _mm256_setr_epi64x(4 * kEach, 5 * kEach, 6 * kEach, 7 * kEach);
  return {_mm256_cmpeq_epi8(_mm256_shuffle_epi8(all, low) & bits, bits),
          _mm256_cmpeq_epi8(_mm256_shuffle_epi8(all, high) & bits, bits)};
}

HANS_NPU_INLINE Group Select(uint64_t mask, Group a, Group b) {
  const Group wide = Widen(mask);
  return {_mm256_blendv_epi8(b.low, a.low, wide.low),
          _mm256_blendv_epi8(b.high, a.high, wide.high)};
}

HANS_NPU_INLINE Group Lookup(const uint8_t* table, Group codes) {
  const __m256i entries =
      _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table)));
  return {_mm256_shuffle_epi8(entries, codes.low), _mm256_shuffle_epi8(entries, codes.high)};
}

HANS_NPU_INLINE uint8_t* CompressEight(uint8_t* to, __m128i bytes, uint8_t mask) {
  const __m128i order = _mm_cvtsi64_si128(static_cast<int64_t>(kSetBits[mask]));
  _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_shuffle_epi8(bytes, order));
  return to + __builtin_popcount(mask);
}

HANS_NPU_INLINE void Compress(uint8_t* to, Group g, uint64_t mask) {
  const __m128i quarters[] = {_mm256_castsi256_si128(g.low), _mm256_extracti128_si256(g.low, 1),
                              _mm256_castsi256_si128(g.high), _mm256_extracti128_si256(g.high, 1)};
  for (const __m128i& quarter : quarters) {
    to = CompressEight(to, quarter, static_cast<uint8_t>(mask));
    to = CompressEight(to, _mm_srli_si128(quarter, 8), static_cast<uint8_t>(mask >> 8));
    mask >>= 16;
  }
}

// A running sum of the mask's -1s within each 16 bytes is the complement of the shuffle needed.
HANS_NPU_INLINE __m256i ExpandHalf(__m256i half, __m256i wide, uint32_t mask, const uint8_t* from) {
  constexpr int64_t kSeventh = 0x0707070707070707;
  __m256i sums = _mm256_add_epi8(wide, _mm256_slli_epi64(wide, 8));
  sums = _mm256_add_epi8(sums, _mm256_slli_epi64(sums, 16));
  sums = _mm256_add_epi8(sums, _mm256_slli_epi64(sums, 32));
  sums = _mm256_add_epi8(sums,
                         _mm256_shuffle_epi8(sums, _mm256_setr_epi64x(-1, kSeventh, -1, kSeventh)));
  const __m256i list = _mm256_loadu2_m128i(
      reinterpret_cast<const __m128i*>(from + __builtin_popcount(mask & 0xFFFF)),
      reinterpret_cast<const __m128i*>(from));
  return _mm256_blendv_epi8(half, _mm256_shuffle_epi8(list, ~sums), wide);
}

HANS_NPU_INLINE Group Expand(Group g, uint64_t mask, const uint8_t* from) {
  const Group wide = Widen(mask);
  const auto low = static_cast<uint32_t>(mask);
  return {ExpandHalf(g.low, wide.low, low, from),
          ExpandHalf(g.high, wide.high, mask >> 32, from + __builtin_popcount(low))};
}

}  // namespace hans_npu::cpu::dense::avx2
HANS_NPU_PATH_END
