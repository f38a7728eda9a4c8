// memcpy, but on x86 a plain loop, which fills a large output faster than the library does.
#pragma once

#include <cstddef>
#include <cstdint>

#include "op_cpu/path.h"

namespace hans_npu::cpu::repeat {

constexpr size_t kLineBytes = 64;

// A store waits for its line to arrive, and few can wait at once. So writers ask for lines early.
inline void PrefetchOutput(const uint8_t* to) { __builtin_prefetch(to + 2048, 1); }

HANS_NPU_DECLARE_PER_PATH(void Copy(uint8_t* to, const uint8_t* from, size_t bytes);)

}  // namespace hans_npu::cpu::repeat
