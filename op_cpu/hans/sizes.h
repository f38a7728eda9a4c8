// What the host can tell about a stream's buffers without their data, for every backend.
#pragma once

#include <cstdint>
#include <optional>

#include "hans_npu/bytes.h"

namespace hans_npu::cpu::hans {

struct Sizes {
  uint64_t mantissa;
  uint64_t fixed;
  uint64_t var;
};

// Enough for any values and any pdf; without `vector_cores`, on any chip. Without `fixed_bytes`,
// fixed gets the size at which the least spills.
Sizes WorstCaseSizes(uint64_t values, uint32_t item_bytes, bool reshuff,
                     std::optional<uint32_t> vector_cores, std::optional<uint64_t> fixed_bytes);

// These throw std::invalid_argument, naming the buffer and what it needs.
void CheckSizes(uint64_t values, uint32_t item_bytes, uint64_t mantissa_bytes,
                uint64_t fixed_bytes);
// Returns the stream's cores.
uint32_t CheckSplit(uint64_t values, uint32_t vector_cores, bool reshuff, uint64_t fixed_bytes);

}  // namespace hans_npu::cpu::hans
