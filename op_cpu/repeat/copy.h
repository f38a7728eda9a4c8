// memcpy, but on x86 a plain loop, which fills a large output faster than the library does.
#pragma once

#include <cstddef>
#include <cstdint>

#include "op_cpu/path.h"

namespace hans_npu::cpu::repeat {

constexpr size_t kLineBytes = 64;
constexpr size_t kAheadBytes = 2048;

// A store waits for its line to arrive, and few can wait at once. So writers ask for lines early.
inline void PrefetchOutput(const uint8_t* to) { __builtin_prefetch(to + kAheadBytes, 1); }

HANS_NPU_DECLARE_PER_PATH(void Copy(uint8_t* to, const uint8_t* from, size_t bytes);)

// Fills `bytes` with whole copies of a row, past the caches. Each copy starts and ends a line.
HANS_NPU_DECLARE_PER_PATH(void StreamRun(uint8_t* to, const uint8_t* row, size_t row_bytes,
                                         size_t bytes);)

}  // namespace hans_npu::cpu::repeat
