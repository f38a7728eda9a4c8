// A grouped product's weight is one matrix for each group, and x is the groups' rows in order.
// `sizes` has an int64 for each group, and is empty for a product that has only one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "hans_npu/bytes.h"

namespace hans_npu::cpu {

struct Group {
  uint64_t number;
  uint64_t first_x_row;
  uint64_t batch;
};

// The rows of all the matrices together.
inline uint64_t RowsOfGroups(Bytes sizes, uint64_t width) {
  uint64_t rows = 0;
  if (__builtin_mul_overflow(std::max<uint64_t>(sizes.size / sizeof(int64_t), 1), width, &rows)) {
    throw std::invalid_argument("the weight has too many rows");
  }
  return rows;
}

// The groups that have rows of x. Throws std::invalid_argument if x has too few.
inline std::vector<Group> ChosenGroups(Bytes sizes, uint64_t batch) {
  if (sizes.size == 0) return {{0, 0, batch}};
  std::vector<Group> groups;
  uint64_t taken = 0;
  for (uint64_t number = 0; number < sizes.size / sizeof(int64_t); ++number) {
    const auto size = LoadUnaligned<uint64_t>(sizes.data + number * sizeof(int64_t));
    if (size > batch - taken) {
      throw std::invalid_argument("group_sizes must not be negative, nor add up to more than the " +
                                  std::to_string(batch) + " rows of x");
    }
    if (size != 0) groups.push_back({number, taken, size});
    taken += size;
  }
  return groups;
}

// Rows of x past the last group are padding, and give zeros.
inline void ZeroPadding(const std::vector<Group>& groups, uint64_t row_bytes, Bytes out) {
  const uint64_t taken = groups.empty() ? 0 : groups.back().first_x_row + groups.back().batch;
  std::fill(out.data + taken * row_bytes, out.data + out.size, 0);
}

}  // namespace hans_npu::cpu
