// The primitives of scalar.h for AVX-512 without VBMI, where bytes move only inside each 16.
#pragma once

#include "op_cpu/vector/avx512_common.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::vector::avx512bw {

constexpr size_t kShuffleBytes = 16;
constexpr uint32_t kDwords = kLanes / sizeof(uint32_t);

HANS_NPU_INLINE U8 PackBytes(U16 first, U16 second) {
  return U8(_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
                                     _mm512_packus_epi16(__m512i(first), __m512i(second))));
}

HANS_NPU_INLINE U8 LowBytes(Words words) {
  return PackBytes(words.first & 0xFF, words.second & 0xFF);
}

HANS_NPU_INLINE U8 HighBytes(Words words) { return PackBytes(words.first >> 8, words.second >> 8); }

HANS_NPU_INLINE Words JoinBytes(U8 low, U8 high) {
  const __m512i order = _mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7);
  const __m512i even = _mm512_permutexvar_epi64(order, __m512i(low));
  const __m512i odd = _mm512_permutexvar_epi64(order, __m512i(high));
  return {U16(_mm512_unpacklo_epi8(even, odd)), U16(_mm512_unpackhi_epi8(even, odd))};
}

template <uint32_t (*kSource)(uint32_t)>
constexpr std::array<uint32_t, kDwords> Tabulate() {
  std::array<uint32_t, kDwords> sources{};
  for (uint32_t lane = 0; lane < kDwords; ++lane) sources[lane] = kSource(lane);
  return sources;
}

// Dword i gets dword kSource(i) of the 32 in `a` and `b`.
template <uint32_t (*kSource)(uint32_t), typename Vector>
HANS_NPU_INLINE __m512i PickDwords(Vector a, Vector b) {
  static constexpr std::array<uint32_t, kDwords> kSources = Tabulate<kSource>();
  return _mm512_permutex2var_epi32(__m512i(a), Load<__m512i>(&kSources), __m512i(b));
}

// Four values stand apart as three dwords of low bytes and one of top bytes. Third k of the low
// dwords comes from vectors k and k + 1 of those.
template <uint32_t kThird>
constexpr uint32_t LowOfQuads(uint32_t lane) {
  const uint32_t low = kThird * kDwords + lane;
  return low / 3 * 4 + low % 3 - kThird * kDwords;
}

// Quarter k of the values, apart, from low dwords loaded kSkip early, and the top dwords.
template <uint32_t kQuarter, uint32_t kSkip>
constexpr uint32_t QuadsOf(uint32_t lane) {
  return lane % 4 == 3 ? kDwords + kQuarter * 4 + lane / 4 : kSkip + lane / 4 * 3 + lane % 4;
}

HANS_NPU_INLINE __m512i Apart(U16 quads) {
  const __m128i order = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 3, 7, 11, 15);
  return _mm512_shuffle_epi8(__m512i(quads), _mm512_broadcast_i32x4(order));
}

HANS_NPU_INLINE __m512i Together(__m512i parts) {
  const __m128i order = _mm_setr_epi8(0, 1, 2, 12, 3, 4, 5, 13, 6, 7, 8, 14, 9, 10, 11, 15);
  return _mm512_shuffle_epi8(parts, _mm512_broadcast_i32x4(order));
}

HANS_NPU_INLINE U8 SplitQuads(const uint8_t* values, uint8_t* low, bool streaming) {
  const Words front = LoadWords(values);
  const Words back = LoadWords(values + 2 * kLanes);
  Put(low, PickDwords<LowOfQuads<0>>(Apart(front.first), Apart(front.second)), streaming);
  Put(low + kLanes, PickDwords<LowOfQuads<1>>(Apart(front.second), Apart(back.first)), streaming);
  Put(low + 2 * kLanes, PickDwords<LowOfQuads<2>>(Apart(back.first), Apart(back.second)),
      streaming);
  return HighBytes({U16(HighBytes(front)), U16(HighBytes(back))});
}

HANS_NPU_INLINE void JoinQuads(const uint8_t* low, U8 top, uint8_t* values, bool streaming) {
  Put(values, Together(PickDwords<QuadsOf<0, 0>>(Load(low), top)), streaming);
  Put(values + kLanes, Together(PickDwords<QuadsOf<1, 0>>(Load(low + 48), top)), streaming);
  Put(values + 2 * kLanes, Together(PickDwords<QuadsOf<2, 0>>(Load(low + 96), top)), streaming);
  Put(values + 3 * kLanes, Together(PickDwords<QuadsOf<3, 4>>(Load(low + 128), top)), streaming);
}

// Looks up pairs of entries, since words can cross the register.
class Table {
 public:
  explicit Table(const uint8_t* entries) {
    for (size_t quarter = 0; quarter < 4; ++quarter) {
      quarters_[quarter] = Load<__m512i>(entries + kLanes * quarter);
    }
  }

  HANS_NPU_INLINE U8 Lookup(U8 indices) const {
    return U8((OfLowBytes(U16(indices)) & 0xFF) | OfLowBytes(U16(indices) >> 8) << 8);
  }

 private:
  HANS_NPU_INLINE U16 OfLowBytes(U16 indices) const {
    const auto pair = __m512i(indices >> 1);
    const __m512i pairs =
        _mm512_mask_blend_epi16(_mm512_test_epi16_mask(__m512i(indices), _mm512_set1_epi16(0x80)),
                                _mm512_permutex2var_epi16(quarters_[0], pair, quarters_[1]),
                                _mm512_permutex2var_epi16(quarters_[2], pair, quarters_[3]));
    return U16(pairs) >> ((indices & 1) << 3);
  }

  __m512i quarters_[4];
};

}  // namespace hans_npu::cpu::vector::avx512bw
HANS_NPU_PATH_END
