// The primitives of scalar.h for AVX-512 with VBMI.
#pragma once

#include "op_cpu/vector/avx512_common.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::vector::avx512 {

constexpr size_t kShuffleBytes = 128;

template <size_t (*kSource)(size_t)>
constexpr std::array<uint8_t, kLanes> Tabulate() {
  std::array<uint8_t, kLanes> sources{};
  for (size_t lane = 0; lane < kLanes; ++lane) sources[lane] = static_cast<uint8_t>(kSource(lane));
  return sources;
}

// Lane i gets byte kSource(i) of the 128 in `a` and `b`.
template <size_t (*kSource)(size_t), typename Vector>
HANS_NPU_INLINE U8 Pick(Vector a, Vector b) {
  static constexpr std::array<uint8_t, kLanes> kSources = Tabulate<kSource>();
  return U8(_mm512_permutex2var_epi8(__m512i(a), Load<__m512i>(&kSources), __m512i(b)));
}

template <size_t kByte>
constexpr size_t ByteOfWord(size_t lane) {
  return 2 * lane + kByte;
}

template <size_t kHalf>
constexpr size_t Zipped(size_t lane) {
  return kHalf * kLanes / 2 + lane / 2 + lane % 2 * kLanes;
}

// Third k of the low bytes comes from vectors k and k + 1 of the values.
template <size_t kThird>
constexpr size_t LowOfQuads(size_t lane) {
  const size_t low = kThird * kLanes + lane;
  return low / 3 * 4 + low % 3 - kThird * kLanes;
}

// Quarter k of the values, from low bytes loaded kSkip bytes early, and the top bytes.
template <size_t kQuarter, size_t kSkip>
constexpr size_t QuadsOf(size_t lane) {
  return lane % 4 == 3 ? kLanes + kQuarter * 16 + lane / 4 : kSkip + lane / 4 * 3 + lane % 4;
}

HANS_NPU_INLINE U8 LowBytes(Words words) { return Pick<ByteOfWord<0>>(words.first, words.second); }

HANS_NPU_INLINE U8 HighBytes(Words words) { return Pick<ByteOfWord<1>>(words.first, words.second); }

HANS_NPU_INLINE Words JoinBytes(U8 low, U8 high) {
  return {U16(Pick<Zipped<0>>(low, high)), U16(Pick<Zipped<1>>(low, high))};
}

HANS_NPU_INLINE U8 SplitQuads(const uint8_t* values, uint8_t* low, bool streaming) {
  const Words front = LoadWords(values);
  const Words back = LoadWords(values + 2 * kLanes);
  Put(low, Pick<LowOfQuads<0>>(front.first, front.second), streaming);
  Put(low + kLanes, Pick<LowOfQuads<1>>(front.second, back.first), streaming);
  Put(low + 2 * kLanes, Pick<LowOfQuads<2>>(back.first, back.second), streaming);
  return HighBytes({U16(HighBytes(front)), U16(HighBytes(back))});
}

HANS_NPU_INLINE void JoinQuads(const uint8_t* low, U8 top, uint8_t* values, bool streaming) {
  Put(values, Pick<QuadsOf<0, 0>>(Load(low), top), streaming);
  Put(values + kLanes, Pick<QuadsOf<1, 0>>(Load(low + 48), top), streaming);
  Put(values + 2 * kLanes, Pick<QuadsOf<2, 0>>(Load(low + 96), top), streaming);
  Put(values + 3 * kLanes, Pick<QuadsOf<3, 16>>(Load(low + 128), top), streaming);
}

class Table {
 public:
  explicit Table(const uint8_t* entries) {
    for (size_t quarter = 0; quarter < 4; ++quarter) {
      quarters_[quarter] = Load<__m512i>(entries + kLanes * quarter);
    }
  }

  HANS_NPU_INLINE U8 Lookup(U8 indices) const {
    const auto at = __m512i(indices);
    return U8(_mm512_mask_blend_epi8(_mm512_movepi8_mask(at),
                                     _mm512_permutex2var_epi8(quarters_[0], at, quarters_[1]),
                                     _mm512_permutex2var_epi8(quarters_[2], at, quarters_[3])));
  }

 private:
  __m512i quarters_[4];
};

}  // namespace hans_npu::cpu::vector::avx512
HANS_NPU_PATH_END
