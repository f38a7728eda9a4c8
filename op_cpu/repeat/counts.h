// The counts of a repeat_interleave, checked and indexed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "hans_npu/bytes.h"

namespace hans_npu::cpu::repeat {

// A row of the input, and how many of its copies come before some place in the output.
struct Place {
  size_t row;
  uint64_t copies_before;
};

class Counts {
 public:
  // `values` are int32 or int64, `width` bytes each, and must outlive this. Throws
  // std::invalid_argument if one is negative or their sum does not fit int64.
  Counts(Bytes values, size_t width, int threads);

  size_t rows() const { return rows_; }
  size_t width() const { return width_; }
  const uint8_t* data() const { return data_; }
  uint64_t total() const { return starts_.back(); }

  int64_t operator[](size_t row) const {
    const uint8_t* at = data_ + row * width_;
    return width_ == sizeof(int32_t) ? LoadUnaligned<int32_t>(at) : LoadUnaligned<int64_t>(at);
  }

  // Where output row `position`, which is below total(), comes from.
  Place Find(uint64_t position) const;

 private:
  uint64_t SumGroup(size_t group) const;
  uint64_t SumChecked(size_t begin, size_t end) const;

  const uint8_t* data_;
  size_t width_;
  size_t rows_;
  std::vector<uint64_t> starts_;  // The first output row of each group of counts, then the total.
};

}  // namespace hans_npu::cpu::repeat
