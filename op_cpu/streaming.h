// Streaming stores go past the caches, which suits outputs larger than they are.
#pragma once

#include <cstddef>

namespace hans_npu::cpu {

constexpr size_t kStreamingFromBytes = size_t{16} << 20;

// A thread calls this before another may read what it streamed.
inline void FinishStreaming() {
#if defined(__x86_64__)
  __builtin_ia32_sfence();
#endif
}

}  // namespace hans_npu::cpu
