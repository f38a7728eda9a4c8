// Two threads that fault on one huge page each clear a page for it, and one is thrown away.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "hans_npu/bytes.h"
#include "op_cpu/parallel.h"

namespace hans_npu::cpu {

constexpr size_t kHugePageBytes = size_t{2} << 20;

// For outputs that threads are about to fill in smaller pieces. It overwrites a few of their bytes.
inline void FaultIn(const std::vector<Bytes>& outputs, int threads) {
  if (threads <= 1) return;
  std::vector<volatile uint8_t*> pages;
  for (const Bytes& output : outputs) {
    const size_t first = -reinterpret_cast<uintptr_t>(output.data) % kHugePageBytes;
    for (size_t at = first; at < output.size; at += kHugePageBytes) {
      pages.push_back(output.data + at);
    }
  }
  ParallelFor(pages.size(), threads, [&](size_t page, int /*worker*/) { *pages[page] = 0; });
}

}  // namespace hans_npu::cpu
