// The HANS codec for host memory. Buffers need no alignment, and must not overlap.
#pragma once

#include <cstdint>

#include "hans_npu/bytes.h"

namespace hans_npu::cpu::hans {

struct Stream {
  Bytes pdf;  // 256 int32.
  Bytes mantissa;
  Bytes fixed;
  Bytes var;
  bool reshuff;
};

// Throws std::invalid_argument for short buffers or negative counts, before it writes anything; or,
// after marking the header, if what spills does not fit in var.
void Encode(Bytes values, uint32_t item_bytes, const Stream& stream, bool statistic,
            uint32_t vector_cores, int threads);

// Throws CorruptData for a stream that does not add up, possibly after writing part of `values`.
void Decode(const Stream& stream, Bytes values, uint32_t item_bytes, int threads);

}  // namespace hans_npu::cpu::hans
