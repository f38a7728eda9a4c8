// Every batch is expanded alike, so for narrow rows the counts are compiled once into byte
// shuffles.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "op_cpu/path.h"
#include "op_cpu/repeat/counts.h"

namespace hans_npu::cpu::repeat {

struct Shuffle {
  static constexpr size_t kBytesIn = 16;
  static constexpr size_t kBytesOut = 32;

  uint32_t from;
  uint32_t to;  // The next shuffle overwrites whatever this one has no use for.
  uint8_t sources[kBytesOut];
};

// Expands one or more whole batches.
struct Program {
  size_t bytes_in = 0;
  size_t bytes_out = 0;
  std::vector<Shuffle> shuffles;
};

// Has no shuffles if rows are too wide or batches too large or few for them to pay.
Program Compile(const Counts& counts, size_t row_bytes, size_t batches);

// May touch Shuffle::kBytesOut past the last run's input and output.
HANS_NPU_DECLARE_PER_PATH(void Run(const Program& program, const uint8_t* from, uint8_t* to,
                                   size_t runs);)

}  // namespace hans_npu::cpu::repeat
