// The primitives of scalar.h for AVX2, whose byte shuffles stay inside each half of a register.
#pragma once

#include "op_cpu/vector/types.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::vector::avx2 {

constexpr size_t kShuffleBytes = 16;

template <typename Vector>
HANS_NPU_INLINE void Put(uint8_t* to, Vector vector, bool streaming) {
  if (streaming) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to), __m256i(vector));
  } else {
    Store(to, vector);
  }
}

HANS_NPU_INLINE __m256i SwapMiddleQuarters(__m256i bytes) {
  return _mm256_permute4x64_epi64(bytes, _MM_SHUFFLE(3, 1, 2, 0));
}

HANS_NPU_INLINE U8 PackBytes(U16 first, U16 second) {
  return U8(SwapMiddleQuarters(_mm256_packus_epi16(__m256i(first), __m256i(second))));
}

HANS_NPU_INLINE U8 LowBytes(Words words) {
  return PackBytes(words.first & 0xFF, words.second & 0xFF);
}

HANS_NPU_INLINE U8 HighBytes(Words words) { return PackBytes(words.first >> 8, words.second >> 8); }

HANS_NPU_INLINE Words JoinBytes(U8 low, U8 high) {
  const __m256i even = SwapMiddleQuarters(__m256i(low));
  const __m256i odd = SwapMiddleQuarters(__m256i(high));
  return {U16(_mm256_unpacklo_epi8(even, odd)), U16(_mm256_unpackhi_epi8(even, odd))};
}

HANS_NPU_INLINE Words LoadWidened(const uint8_t* bytes) {
  const auto* halves = reinterpret_cast<const __m128i*>(bytes);
  return {U16(_mm256_cvtepu8_epi16(_mm_loadu_si128(halves))),
          U16(_mm256_cvtepu8_epi16(_mm_loadu_si128(halves + 1)))};
}

// Eight values make six dwords of low bytes and two of top bytes. SplitQuads and JoinQuads hold
// quarter k of the values rotated down by 2k dwords, where blends alone move the parts in and out.
template <int kQuarter>
HANS_NPU_INLINE __m256i SplitQuarter(const uint8_t* values) {
  const __m128i apart = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 3, 7, 11, 15);
  const __m256i halves = _mm256_shuffle_epi8(Load<__m256i>(values + kQuarter * kLanes),
                                             _mm256_broadcastsi128_si256(apart));
  static constexpr int32_t kTwice[] = {0, 1, 2, 4, 5, 6, 3, 7, 0, 1, 2, 4, 5, 6, 3, 7};
  return _mm256_permutevar8x32_epi32(halves, Load<__m256i>(kTwice + 2 * kQuarter));
}

template <int kQuarter>
HANS_NPU_INLINE void JoinQuarter(__m256i low, __m256i tops, uint8_t* values, bool streaming) {
  const __m256i parts = _mm256_blend_epi32(low, tops, 0xC0 >> 2 * kQuarter);
  const __m256i order =
      _mm256_sub_epi32(_mm256_setr_epi32(0, 1, 2, 6, 3, 4, 5, 7), _mm256_set1_epi32(2 * kQuarter));
  const __m128i together = _mm_setr_epi8(0, 1, 2, 12, 3, 4, 5, 13, 6, 7, 8, 14, 9, 10, 11, 15);
  const __m256i quads = _mm256_shuffle_epi8(_mm256_permutevar8x32_epi32(parts, order),
                                            _mm256_broadcastsi128_si256(together));
  Put(values + kQuarter * kLanes, quads, streaming);
}

HANS_NPU_INLINE __m256i ReverseQuarters(__m256i bytes) {
  return _mm256_permute4x64_epi64(bytes, _MM_SHUFFLE(0, 1, 2, 3));
}

HANS_NPU_INLINE U8 SplitQuads(const uint8_t* values, uint8_t* low, bool streaming) {
  const __m256i a = SplitQuarter<0>(values);
  const __m256i b = SplitQuarter<1>(values);
  const __m256i c = SplitQuarter<2>(values);
  const __m256i d = SplitQuarter<3>(values);
  Put(low, _mm256_blend_epi32(a, b, 0xC0), streaming);
  Put(low + kLanes, _mm256_blend_epi32(b, c, 0xF0), streaming);
  Put(low + 2 * kLanes, _mm256_blend_epi32(c, d, 0xFC), streaming);
  return U8(ReverseQuarters(
      _mm256_blend_epi32(_mm256_blend_epi32(d, c, 0x0C), _mm256_blend_epi32(b, a, 0xC0), 0xF0)));
}

HANS_NPU_INLINE void JoinQuads(const uint8_t* low, U8 top, uint8_t* values, bool streaming) {
  const __m256i tops = ReverseQuarters(__m256i(top));
  const auto a = Load<__m256i>(low);
  const auto b = Load<__m256i>(low + kLanes);
  const auto c = Load<__m256i>(low + 2 * kLanes);
  JoinQuarter<0>(a, tops, values, streaming);
  JoinQuarter<1>(_mm256_blend_epi32(b, a, 0xC0), tops, values, streaming);
  JoinQuarter<2>(_mm256_blend_epi32(c, b, 0xF0), tops, values, streaming);
  JoinQuarter<3>(c, tops, values, streaming);
}

HANS_NPU_INLINE U8 Lookup16(const uint8_t* entries, U8 indices) {
  const __m128i row = _mm_loadu_si128(reinterpret_cast<const __m128i*>(entries));
  return U8(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(row), __m256i(indices)));
}

// Each half of the table is eight rows of 16, each stored as its XOR with the row before. An index
// in row r, less 16 at every step, finds rows 0 to r and then turns negative and finds zeros.
class Table {
 public:
  explicit Table(const uint8_t* entries) {
    for (size_t half = 0; half < 256; half += 128) {
      std::memcpy(steps_ + half, entries + half, 16);
      for (size_t at = half + 16; at < half + 128; ++at)
        steps_[at] = entries[at] ^ entries[at - 16];
    }
  }

  HANS_NPU_INLINE U8 Lookup(U8 indices) const {
    U8 at = indices & 0x7F;
    U8 lower{};
    U8 upper{};
    for (size_t row = 0; row < 128; row += 16, at -= 16) {
      lower ^= Lookup16(steps_ + row, at);
      upper ^= Lookup16(steps_ + 128 + row, at);
    }
    return U8(_mm256_blendv_epi8(__m256i(lower), __m256i(upper), __m256i(indices)));
  }

 private:
  alignas(kLanes) uint8_t steps_[256];
};

HANS_NPU_INLINE bool AnyTopBit(U8 bytes) { return _mm256_movemask_epi8(__m256i(bytes)) != 0; }

}  // namespace hans_npu::cpu::vector::avx2
HANS_NPU_PATH_END
