#include "op_cpu/repeat/copy.h"

#include <cstring>

#include "op_cpu/per_path.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::repeat::HANS_NPU_PATH {

#if defined(HANS_NPU_512_BITS)
HANS_NPU_INLINE void CopyLine(uint8_t* to, const uint8_t* from) {
  _mm512_storeu_si512(to, _mm512_loadu_si512(from));
}
#elif defined(HANS_NPU_PATH_AVX2)
HANS_NPU_INLINE void CopyLine(uint8_t* to, const uint8_t* from) {
  for (size_t half = 0; half < 2; ++half) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to) + half,
                        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from) + half));
  }
}
#endif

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
