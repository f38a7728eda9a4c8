#include "op_cpu/repeat/copy.h"

#include <algorithm>
#include <cstring>

#include "op_cpu/vector/vector.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::repeat::HANS_NPU_PATH {
namespace {

using namespace vector::HANS_NPU_PATH;

HANS_NPU_INLINE void CopyLine(uint8_t* to, const uint8_t* from, bool streaming = false) {
  for (size_t at = 0; at < kLineBytes; at += kLanes) Put(to + at, Load(from + at), streaming);
}

}  // namespace

void StreamRun(uint8_t* to, const uint8_t* row, size_t row_bytes, size_t bytes) {
  const size_t ahead = std::max(row_bytes, 2 * kAheadBytes);  // In a row that comes later.
  for (; bytes >= row_bytes; bytes -= row_bytes, to += row_bytes) {
    for (size_t at = 0; at < row_bytes; at += kLineBytes) {
      __builtin_prefetch(row + at + ahead);
      CopyLine(to + at, row + at, true);
    }
  }
}

void Copy(uint8_t* to, const uint8_t* from, size_t bytes) {
#if defined(HANS_NPU_512_BITS) || defined(HANS_NPU_PATH_AVX2)
  if (bytes >= kLineBytes) {
    PrefetchOutput(to);
    CopyLine(to, from);
    const size_t last = bytes - kLineBytes;
    const size_t second = kLineBytes - reinterpret_cast<uintptr_t>(to) % kLineBytes;
    for (size_t at = second; at < last; at += kLineBytes) {
      PrefetchOutput(to + at);
      CopyLine(to + at, from + at);
    }
    CopyLine(to + last, from + last);
    return;
  }
#endif
  std::memcpy(to, from, bytes);
}

}  // namespace hans_npu::cpu::repeat::HANS_NPU_PATH
HANS_NPU_PATH_END
