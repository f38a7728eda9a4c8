// Every batch is expanded alike, so for narrow rows the counts are compiled once into byte
// shuffles, which make the output a whole cache line at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "op_cpu/path.h"
#include "op_cpu/repeat/copy.h"
#include "op_cpu/repeat/counts.h"

namespace hans_npu::cpu::repeat {

// What a few neighbouring bytes of the input give to one line.
struct Shuffle {
  static constexpr size_t kBytesIn = 16;
  static constexpr uint8_t kNone = 0x80;

  uint8_t sources[kLineBytes];
  uint32_t from;
  bool ends_line;
};

// Expands one or more whole batches.
struct Program {
  size_t bytes_in = 0;
  size_t bytes_out = 0;
  std::vector<Shuffle> shuffles;
};

// Has no shuffles if rows are too wide or batches too large or few for them to pay.
Program Compile(const Counts& counts, size_t row_bytes, size_t batches);

// May touch a line past the last run's input and output. To stream, each run must start a line.
HANS_NPU_DECLARE_PER_PATH(void Run(const Program& program, const uint8_t* from, uint8_t* to,
                                   size_t runs, bool streaming);)

}  // namespace hans_npu::cpu::repeat
