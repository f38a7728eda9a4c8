// Memory that will be read next.
#pragma once

#include <cstdint>

namespace hans_npu::cpu::dense {

// A block is coded in phases, and the processor's own prefetcher idles through those that only
// compute. So every loop takes a step through the next block at each group of 64 words.
struct Upcoming {
  uintptr_t next = 0;  // Not a pointer, since it may leave the buffer: a prefetch cannot fault.
  uintptr_t stride = 0;

  void Step() {
    __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);
    next += stride;
  }

  // For strides of up to `lines` cache lines.
  void Step(uint32_t lines) {
    for (uintptr_t line = 0; line < lines; ++line) {
      __builtin_prefetch(reinterpret_cast<const void*>(next + 64 * line), 0, 2);
    }
    next += stride;
  }
};

}  // namespace hans_npu::cpu::dense
