#include "op_cpu/repeat/copy.h"

#include <cstring>

#include "op_cpu/per_path.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::repeat::HANS_NPU_PATH {

void Copy(uint8_t* to, const uint8_t* from, size_t bytes) {
#if defined(HANS_NPU_512_BITS)
  constexpr size_t kLine = sizeof(__m512i);
  if (bytes >= kLine) {
    _mm512_storeu_si512(to, _mm512_loadu_si512(from));
    const size_t last = bytes - kLine;
    for (size_t at = kLine - reinterpret_cast<uintptr_t>(to) % kLine; at < last; at += kLine) {
      _mm512_store_si512(to + at, _mm512_loadu_si512(from + at));
    }
    _mm512_storeu_si512(to + last, _mm512_loadu_si512(from + last));
    return;
  }
#endif
  std::memcpy(to, from, bytes);
}

}  // namespace hans_npu::cpu::repeat::HANS_NPU_PATH
HANS_NPU_PATH_END
