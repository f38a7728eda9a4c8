// One row of a slab in registers. Its 64 values are in the order of its two lines of low bytes,
// and a part is as many of them as a vector has bytes.
#pragma once

#include <cstdint>

#include "op_cpu/flat/stream.h"
#include "op_cpu/vector/floats.h"
#include "op_cpu/vector/vector.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::flat::HANS_NPU_PATH {

using namespace vector::HANS_NPU_PATH;

constexpr size_t kParts = kSlabColumns / kLanes;
constexpr size_t kSlabValueBytes = kSlabColumns * kValueBytes;

struct Part {
  U8 low;
  U8 high;
};

// A part of the 64 bytes that two lines make.
HANS_NPU_INLINE U8 LoadLines(const uint8_t* first, const uint8_t* second,
                             [[maybe_unused]] size_t part) {
#if defined(HANS_NPU_512_BITS)
  return U8(_mm512_inserti64x4(
      _mm512_castsi256_si512(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(first))),
      _mm256_loadu_si256(reinterpret_cast<const __m256i*>(second)), 1));
#else
  return Load((part < kParts / 2 ? first : second) + part * kLanes % kLineBytes);
#endif
}

HANS_NPU_INLINE void StoreLines(uint8_t* first, uint8_t* second, [[maybe_unused]] size_t part,
                                U8 bytes) {
#if defined(HANS_NPU_512_BITS)
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(first), _mm512_castsi512_si256(__m512i(bytes)));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(second),
                      _mm512_extracti64x4_epi64(__m512i(bytes), 1));
#else
  Store((part < kParts / 2 ? first : second) + part * kLanes % kLineBytes, bytes);
#endif
}

// A part of the 64 nibbles in a line of codes or extras.
HANS_NPU_INLINE U8 LoadNibbles(const uint8_t* line, [[maybe_unused]] size_t part) {
#if defined(HANS_NPU_512_BITS)
  const __m512i twice =
      _mm512_broadcast_i64x4(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(line)));
  return U8(U64(twice) >> U64{0, 0, 0, 0, 4, 4, 4, 4}) & 0x0F;
#else
  const U8 bytes = Load(line + part * kLanes % kLineBytes);
  return part < kParts / 2 ? bytes & 0x0F : bytes >> 4;
#endif
}

HANS_NPU_INLINE void StoreNibbles(uint8_t* line, const U8 (&nibbles)[kParts]) {
#if defined(HANS_NPU_512_BITS)
  const __m256i upper = _mm512_extracti64x4_epi64(__m512i(nibbles[0]), 1);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(line),
                      _mm512_castsi512_si256(__m512i(nibbles[0])) | _mm256_slli_epi16(upper, 4));
#else
  for (size_t part = 0; part < kParts / 2; ++part) {
    Store(line + part * kLanes, U16(nibbles[part]) | U16(nibbles[kParts / 2 + part]) << 4);
  }
#endif
}

// Swaps the odd bytes of `a` with the even bytes of `b`, which turns two runs of 16 columns into
// their low and high bytes, and back.
HANS_NPU_INLINE Words Crossed(U8 a, U8 b) {
#if defined(HANS_NPU_PATH_NEON)
  return {U16(vtrn1q_u8(uint8x16_t(a), uint8x16_t(b))),
          U16(vtrn2q_u8(uint8x16_t(a), uint8x16_t(b)))};
#else
  return {(U16(a) & 0xFF) | U16(b) << 8, U16(a) >> 8 | (U16(b) & 0xFF00)};
#endif
}

// `values` is 64 bf16 values in the order of their columns.
HANS_NPU_INLINE Part LoadValues(const uint8_t* values, size_t part) {
  const uint8_t* later = values + 2 * kLineBytes;
  const Words bytes = Crossed(LoadLines(values, later, part),
                              LoadLines(values + kLineBytes, later + kLineBytes, part));
  return {U8(bytes.first), U8(bytes.second)};
}

HANS_NPU_INLINE void StoreValues(uint8_t* values, size_t part, Part bytes) {
  const Words runs = Crossed(bytes.low, bytes.high);
  uint8_t* later = values + 2 * kLineBytes;
  StoreLines(values, later, part, U8(runs.first));
  StoreLines(values + kLineBytes, later + kLineBytes, part, U8(runs.second));
}

// The values in whatever order is cheapest. A product passes x through here too.
HANS_NPU_INLINE Words InAnyOrder(Part bytes) {
#if defined(HANS_NPU_512_BITS)
  return {U16(_mm512_unpacklo_epi8(__m512i(bytes.low), __m512i(bytes.high))),
          U16(_mm512_unpackhi_epi8(__m512i(bytes.low), __m512i(bytes.high)))};
#elif defined(HANS_NPU_PATH_AVX2)
  return {U16(_mm256_unpacklo_epi8(__m256i(bytes.low), __m256i(bytes.high))),
          U16(_mm256_unpackhi_epi8(__m256i(bytes.low), __m256i(bytes.high)))};
#else
  return Crossed(bytes.low, bytes.high);
#endif
}

// A part of a slab of a plain row, with zeros past the row's end.
HANS_NPU_INLINE Part LoadPadded(const uint8_t* row, uint64_t columns, uint64_t slab, size_t part) {
  const uint8_t* values = row + slab * kSlabValueBytes;
  if (slab < columns / kSlabColumns) return LoadValues(values, part);
  uint8_t padded[kSlabValueBytes] = {};
  std::memcpy(padded, values, columns % kSlabColumns * kValueBytes);
  return LoadValues(padded, part);
}

}  // namespace hans_npu::cpu::flat::HANS_NPU_PATH
HANS_NPU_PATH_END
