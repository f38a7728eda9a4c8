// memcpy, but with AVX-512 a plain loop, which fills a large output faster than the library does.
#pragma once

#include <cstddef>
#include <cstdint>

#include "op_cpu/path.h"

namespace hans_npu::cpu::repeat {

HANS_NPU_DECLARE_PER_PATH(void Copy(uint8_t* to, const uint8_t* from, size_t bytes);)

}  // namespace hans_npu::cpu::repeat
