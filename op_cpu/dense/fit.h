// Fits a table to a sample of a tensor. hans_npu.reference.dense_table makes the same choices.
#pragma once

#include <cstdint>
#include <vector>

#include "hans_npu/bytes.h"
#include "op_cpu/dense/planes.h"

namespace hans_npu::cpu::dense {

// The part of a tensor that fitting reads: these of its pieces of `unit_words`, or all of a tensor
// shorter than one.
struct Sample {
  uint32_t unit_words;
  bool by_column;  // A unit is a whole period, so that each column can get its own offset.
  std::vector<uint64_t> units;
};

Sample SampleOf(const Layout& layout, uint64_t words, uint64_t row_words);

// `source` holds all of the tensor's `words`, or only its sample's units, one after another.
std::vector<uint8_t> FitTable(const Layout& layout, Bytes source, uint64_t words,
                              uint64_t row_words);

}  // namespace hans_npu::cpu::dense
