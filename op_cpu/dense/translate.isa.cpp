#include "op_cpu/dense/translate.h"

#include "op_cpu/dense/group.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::HANS_NPU_PATH {

#if defined(HANS_NPU_PATH_AVX512)

void Translate(const uint8_t* table, const uint8_t* from, uint32_t count, uint8_t* to) {
  const Group quarters[] = {Load(table), Load(table + 64), Load(table + 128), Load(table + 192)};
  for (uint32_t at = 0; at < count; at += kGroupBytes) {
    const Group bytes = Load(from + at);
    Store(to + at, Select(_mm512_movepi8_mask(bytes),
                          _mm512_permutex2var_epi8(quarters[2], bytes, quarters[3]),
                          _mm512_permutex2var_epi8(quarters[0], bytes, quarters[1])));
  }
}

#elif defined(HANS_NPU_PATH_AVX512BW)

// Each nibble of the table's index is a step: the low one shuffles a row, and the high one picks
// it.
void Translate(const uint8_t* table, const uint8_t* from, uint32_t count, uint8_t* to) {
  for (uint32_t at = 0; at < count; at += kGroupBytes) {
    const Group bytes = Load(from + at);
    Group rows[16];
    for (size_t row = 0; row < 16; ++row)
      rows[row] = Lookup(table + 16 * row, And(bytes, Splat(15)));
#pragma GCC unroll 4
    for (uint32_t step = 1; step < 16; step *= 2) {
      const uint64_t upper = _mm512_test_epi8_mask(bytes, Splat(16 * step));
      for (uint32_t row = 0; row < 16; row += 2 * step) {
        rows[row] = Select(upper, rows[row + step], rows[row]);
      }
    }
    Store(to + at, rows[0]);
  }
}

#elif defined(HANS_NPU_PATH_AVX2)

// A shuffle reads a row of 16 entries, and gives 0 for a negative index. So in each half of the
// table, an entry is the XOR of the differences between all rows up to its own.
void Translate(const uint8_t* table, const uint8_t* from, uint32_t count, uint8_t* to) {
  constexpr size_t kHalfRows = 8;
  __m256i changes[2 * kHalfRows];
  for (size_t row = 0; row < 2 * kHalfRows; ++row) {
    const auto* rows = reinterpret_cast<const __m128i*>(table) + row;
    const __m128i before = row % kHalfRows == 0 ? _mm_setzero_si128() : _mm_loadu_si128(rows - 1);
    changes[row] = _mm256_broadcastsi128_si256(_mm_loadu_si128(rows) ^ before);
  }
  for (uint32_t at = 0; at < count; at += sizeof(__m256i)) {
    const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + at));
    __m256i index = bytes & _mm256_set1_epi8(0x7F);
    __m256i lower = _mm256_setzero_si256();
    __m256i upper = lower;
    for (size_t row = 0; row < kHalfRows; ++row) {
      lower ^= _mm256_shuffle_epi8(changes[row], index);
      upper ^= _mm256_shuffle_epi8(changes[kHalfRows + row], index);
      index = _mm256_subs_epi8(index, _mm256_set1_epi8(16));
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + at),
                        _mm256_blendv_epi8(lower, upper, bytes));
  }
}

#elif defined(HANS_NPU_PATH_NEON)

// A look-up reads 64 entries, and leaves its lane alone for an index beyond them.
void Translate(const uint8_t* table, const uint8_t* from, uint32_t count, uint8_t* to) {
  const Group quarters[] = {Load(table), Load(table + 64), Load(table + 128), Load(table + 192)};
  for (uint32_t at = 0; at < count; at += sizeof(uint8x16_t)) {
    uint8x16_t index = vld1q_u8(from + at);
    uint8x16_t entries = vqtbl4q_u8(quarters[0], index);
    for (int q = 1; q < kQuarters; ++q) {
      index = vsubq_u8(index, vdupq_n_u8(64));
      entries = vqtbx4q_u8(entries, quarters[q], index);
    }
    vst1q_u8(to + at, entries);
  }
}

#else

void Translate(const uint8_t* table, const uint8_t* from, uint32_t count, uint8_t* to) {
  for (uint32_t at = 0; at < count; ++at) to[at] = table[from[at]];
}

#endif

}  // namespace hans_npu::cpu::dense::HANS_NPU_PATH
HANS_NPU_PATH_END
