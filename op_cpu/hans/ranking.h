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

}  // namespace hans_npu::cpu::hans
