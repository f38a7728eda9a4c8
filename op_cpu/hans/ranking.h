// The order of the symbols, which encoder and decoder must agree on.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>

#include "hans_npu/hans_format.h"

namespace hans_npu::cpu::hans {

using ByteMap = std::array<uint8_t, hans_npu::hans::kSymbols>;
using Pdf = std::array<int32_t, hans_npu::hans::kSymbols>;

inline bool HasNegativeCount(const Pdf& pdf) {
  return *std::min_element(pdf.begin(), pdf.end()) < 0;
}

// Falling count, ties by rising symbol.
template <typename Counts>
ByteMap SymbolsByRank(const Counts& counts) {
  ByteMap symbols;
  std::iota(symbols.begin(), symbols.end(), 0);
  // Most symbols never occur, and those need no sorting.
  const auto absent = std::stable_partition(symbols.begin(), symbols.end(),
                                            [&](uint8_t symbol) { return counts[symbol] != 0; });
  std::stable_sort(symbols.begin(), absent,
                   [&](uint8_t a, uint8_t b) { return counts[a] > counts[b]; });
  return symbols;
}

inline ByteMap Inverse(const ByteMap& map) {
  ByteMap inverse;
  for (size_t index = 0; index < map.size(); ++index) inverse[map[index]] = index;
  return inverse;
}

// A byte for each symbol, and where most symbols lie: `window` plus 0 to 15, of either sign.
struct SymbolMap {
  static constexpr size_t kWindow = 16;
  static constexpr size_t kSign = 0x80;

  template <typename Counts>
  SymbolMap(const ByteMap& bytes, const Counts& counts) : entries(bytes) {
    uint64_t inside = 0;
    uint64_t most = 0;
    for (size_t last = 0; last < kSign; ++last) {
      inside += uint64_t{0} + counts[last] + counts[kSign + last];
      if (last + 1 < kWindow) continue;
      const size_t first = last + 1 - kWindow;
      if (inside > most) window = first;
      most = std::max(most, inside);
      inside -= uint64_t{0} + counts[first] + counts[kSign + first];
    }
  }

  ByteMap entries;
  uint8_t window = 0;
};

}  // namespace hans_npu::cpu::hans
