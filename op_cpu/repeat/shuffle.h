// Batches so small that a byte shuffle expands several at once.
#pragma once

#include <cstddef>
#include <cstdint>

#include "op_cpu/path.h"

namespace hans_npu::cpu::repeat {

struct Shuffle {
  static constexpr size_t kVectorBytes = 16;
  static constexpr size_t kMaxBytesOut = 256;

  size_t bytes_in = 0;  // Per step; at most one vector.
  size_t bytes_out = 0;
  uint8_t sources[kMaxBytesOut] = {};  // For each byte of a step's output, which input byte it is.
};

// Reads and writes whole vectors, so up to a vector past the last step's input and output.
HANS_NPU_DECLARE_PER_PATH(void ShuffleSteps(const Shuffle& shuffle, const uint8_t* from,
                                            uint8_t* to, size_t steps);)

}  // namespace hans_npu::cpu::repeat
