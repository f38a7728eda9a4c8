// Decodes a tier of one or two bits on AVX2, which has no mask registers and no expand.
//
// Widening each bit to a byte would be most of the work. So this looks up the entries of 32 bytes
// of a bit row in place, a pair from each byte at a time, and only then puts the results in order.
#pragma once

#include <cstdint>

#include "hans_npu/bytes.h"
#include "op_cpu/dense/planes.h"
#include "op_cpu/dense/vector.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::avx2 {

using vector::avx2::Lookup16;

// Tables by a pair of entries: their low bits, then their high bits.
//
// An entry's pick is, if it escapes, how many escape before it among its 16. Otherwise the top bit
// is set, which makes a shuffle of the escaped list give 0, and the code stands below that.
struct PairTables {
  static constexpr uint8_t kEscape = SymbolsOf(2);
  static constexpr uint8_t kNamed = 0x80;
  uint8_t picks[2][16] = {};
  uint8_t escapes[16] = {};

  constexpr PairTables() {
    for (uint32_t pair = 0; pair < 16; ++pair) {
      for (uint32_t entry = 0; entry < 2; ++entry) {
        const uint32_t code = (pair >> entry & 1) | (pair >> (entry + 1) & 2);
        picks[entry][pair] = code == kEscape ? escapes[pair]++ : kNamed | code << 4;
      }
    }
  }
};

template <uint32_t kWidth>
class NarrowTierDecoder {
 public:
  static constexpr uint32_t kEntries = 8 * kVectorBytes;

  explicit NarrowTierDecoder(const uint8_t* symbols) {
    __builtin_memcpy(by_pick_ + (PairTables::kNamed >> 4), symbols, SymbolsOf(kWidth));
  }

  // Writes kEntries to `list`, and may read 16 bytes of `escaped` past those that it uses.
  HANS_NPU_INLINE void Decode(const uint8_t* rows, size_t row_bytes, const uint8_t*& escaped,
                              uint8_t* list) const {
    // A single row serves as both, which makes its codes 0 and kEscape.
    const uint8_t* high_row = rows + (kWidth - 1) * row_bytes;
    U8 picks[2][4];
    PickByPair(Dealt(rows), Dealt(high_row), picks);
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; ++half) {
      PutInOrder(picks[half]);
#pragma GCC unroll 4
      for (size_t quarter = 0; quarter < 4; ++quarter) {
        const size_t at = (4 * half + quarter) * sizeof(uint32_t);
        const uint32_t escapes =
            LoadUnaligned<uint32_t>(rows + at) & LoadUnaligned<uint32_t>(high_row + at);
        const __m256i next = _mm256_loadu2_m128i(
            reinterpret_cast<const __m128i*>(escaped + __builtin_popcount(escapes << 16)),
            reinterpret_cast<const __m128i*>(escaped));
        escaped += __builtin_popcount(escapes);
        const U8 pick = picks[half][quarter];
        Put(list + 8 * at,
            U8(_mm256_shuffle_epi8(next, __m256i(pick))) | Lookup16(by_pick_, pick >> 4), false);
      }
    }
  }

 private:
  using U8 = vector::avx2::U8;
  static constexpr PairTables kTables{};

  // Even sixteens of entries go to the low half and odd ones to the high, as unpacking needs.
  static HANS_NPU_INLINE Vector Dealt(const uint8_t* row) {
    constexpr uint8_t kEvenFirst[] = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    const __m256i order = _mm256_broadcastsi128_si256(LoadUnaligned<__m128i>(kEvenFirst));
    return Vector(
        vector::avx2::SwapMiddleQuarters(_mm256_shuffle_epi8(LoadVector<__m256i>(row), order)));
  }

  // picks[half][p] has pair p of every byte in that half of the row.
  static HANS_NPU_INLINE void PickByPair(Vector low, Vector high, U8 (&picks)[2][4]) {
    const auto even = U8((low & 0x3333) | (high & 0x3333) << 2);
    const auto odd = U8((low >> 2 & 0x3333) | (high & 0xCCCC));
    const U8 pairs[] = {even & 15, odd & 15, even >> 4, odd >> 4};
    U8 before[5] = {};
    for (size_t p = 0; p < 4; ++p) before[p + 1] = before[p] + Lookup16(kTables.escapes, pairs[p]);
    const auto in_byte_before = U8(Vector(before[4]) << 8);
    for (size_t p = 0; p < 4; ++p) {
      const U8 seen = in_byte_before + before[p];
      const auto first = __m256i(Lookup16(kTables.picks[0], pairs[p]) + seen);
      const auto second = __m256i(Lookup16(kTables.picks[1], pairs[p]) + seen);
      picks[0][p] = U8(_mm256_unpacklo_epi8(first, second));
      picks[1][p] = U8(_mm256_unpackhi_epi8(first, second));
    }
  }

  static HANS_NPU_INLINE void PutInOrder(U8 (&picks)[4]) {
    __m256i fours[2][2];
    for (size_t four = 0; four < 2; ++four) {
      const auto first = __m256i(picks[2 * four]);
      const auto second = __m256i(picks[2 * four + 1]);
      fours[0][four] = _mm256_unpacklo_epi16(first, second);
      fours[1][four] = _mm256_unpackhi_epi16(first, second);
    }
    for (size_t half = 0; half < 2; ++half) {
      picks[2 * half] = U8(_mm256_unpacklo_epi32(fours[half][0], fours[half][1]));
      picks[2 * half + 1] = U8(_mm256_unpackhi_epi32(fours[half][0], fours[half][1]));
    }
  }

  uint8_t by_pick_[16] = {};  // By a pick's top four bits: 0 for an escape.
};

}  // namespace hans_npu::cpu::dense::avx2
HANS_NPU_PATH_END
