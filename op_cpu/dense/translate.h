// Replaces each byte with its entry in a table of 256.
#pragma once

#include <cstdint>

#include "op_cpu/path.h"

namespace hans_npu::cpu::dense {

// Runs on to the next multiple of 64. `to` may be `from`.
HANS_NPU_DECLARE_PER_PATH(void Translate(const uint8_t* table, const uint8_t* from, uint32_t count,
                                         uint8_t* to);)

}  // namespace hans_npu::cpu::dense
