// Words and tables for the dense codec's native tests.
#pragma once

#include <algorithm>
#include <numeric>

#include "op_cpu/dense/codec.h"
#include "tests/native/check.h"

namespace hans_npu::testing {

inline constexpr dense::Layout kDenseLayouts[] = {
    {1, dense::Arrangement::kBytes},     {2, dense::Arrangement::kBytes},
    {4, dense::Arrangement::kBytes},     {8, dense::Arrangement::kBytes},
    {1, dense::Arrangement::kMiniFloat}, {2, dense::Arrangement::kHalf},
    {2, dense::Arrangement::kWideFloat}, {4, dense::Arrangement::kWideFloat},
    {8, dense::Arrangement::kWideFloat}};

// Each byte of a word has its own skew, from constant to noise, and its own noisy low bits.
inline Buffer SkewedWords(Random& random, const dense::Layout& layout, size_t count) {
  Buffer words(count * layout.word_bytes);
  for (size_t byte = 0; byte < layout.word_bytes; ++byte) {
    const uint64_t base = random() % 2 == 0 ? 0 : random();
    const uint32_t spread = random() % 5;
    const uint32_t low_bits = random() % 2 == 0 ? 0 : random() % 9;
    for (size_t at = byte; at < words.size(); at += layout.word_bytes) {
      const uint64_t draw = random();
      const uint32_t rank = __builtin_ctzll(draw >> 16 | uint64_t{1} << 40) * spread / 2;
      const uint32_t symbol = rank + (spread > 2 ? draw >> 8 & 1 : 0);
      words[at] = (base + symbol) << low_bits | (draw & ((1U << low_bits) - 1));
    }
  }
  return words;
}

// Small bytes, so that its symbols meet the data's and repeat within a tier.
inline Buffer ArbitraryTable(Random& random) {
  Buffer table(dense::kTableBytes);
  for (uint8_t& byte : table) byte = random() % 4 == 0 ? random() : random() % 8;
  if (random() % 2 == 0) {  // Any 256 bytes in a row are then an alphabet, wherever the codes end.
    std::iota(table.begin(), table.begin() + dense::kAlphabetBytes, 0);
    std::shuffle(table.begin(), table.begin() + dense::kAlphabetBytes, random);
    for (size_t at = dense::kAlphabetBytes; at < table.size(); ++at) {
      table[at] = table[at - dense::kAlphabetBytes];
    }
  }
  return table;
}

inline void Damage(Random& random, Buffer& stream) {
  for (uint64_t wounds = 1 + random() % 3; wounds > 0 && !stream.empty(); --wounds) {
    // The header, table, index and first counts steer everything else.
    const size_t reach = random() % 3 == 0 ? stream.size() : Lesser<size_t>(stream.size(), 160);
    const size_t at = random() % reach;
    switch (random() % 8) {
      case 0:
        stream = Buffer(stream.begin(), stream.begin() + static_cast<ptrdiff_t>(at));
        break;
      case 1:
        std::fill_n(&stream[at], Lesser<size_t>(stream.size() - at, random() % 64), 0xFF);
        break;
      case 2:
        stream[at] = random();
        break;
      default:
        stream[at] ^= 1U << random() % 8;
    }
  }
}

// Cut to its size. An empty table means a fitted one.
inline Buffer DenseStream(const dense::Layout& layout, Buffer& words, uint64_t row_words,
                          Buffer& table, int threads) {
  Buffer stream(dense::StreamBound(layout, words.size() / layout.word_bytes));
  const uint64_t size =
      cpu::dense::Encode({{layout, Span(words), row_words, Span(table), Span(stream)}}, threads)[0];
  return {stream.begin(), stream.begin() + static_cast<ptrdiff_t>(size)};
}

}  // namespace hans_npu::testing
