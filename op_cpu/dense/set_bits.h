// The shuffle that compresses eight bytes, for paths with no instruction to do so.
#pragma once

#include <array>
#include <cstdint>

namespace hans_npu::cpu::dense {

// For each mask of eight bits, the positions of those set, a byte each, lowest first.
inline constexpr std::array<uint64_t, 256> kSetBits = [] {
  std::array<uint64_t, 256> table{};
  for (uint32_t mask = 0; mask < table.size(); ++mask) {
    for (uint32_t bit = 8; bit-- > 0;) {
      if ((mask >> bit & 1) != 0) table[mask] = table[mask] << 8 | bit;
    }
  }
  return table;
}();

}  // namespace hans_npu::cpu::dense
