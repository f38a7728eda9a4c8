#include "op_cpu/repeat/shuffle.h"

#include "op_cpu/per_path.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::repeat::HANS_NPU_PATH {
namespace {

HANS_NPU_INLINE void ShuffleVector(const uint8_t* from, const uint8_t* sources, uint8_t* to) {
#if defined(HANS_NPU_PATH_SCALAR)
  for (size_t lane = 0; lane < Shuffle::kVectorBytes; ++lane) to[lane] = from[sources[lane]];
#elif defined(HANS_NPU_PATH_NEON)
  vst1q_u8(to, vqtbl1q_u8(vld1q_u8(from), vld1q_u8(sources)));
#else
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm_shuffle_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)),
                                    _mm_loadu_si128(reinterpret_cast<const __m128i*>(sources))));
#endif
}

}  // namespace

void ShuffleSteps(const Shuffle& shuffle, const uint8_t* from, uint8_t* to, size_t steps) {
  const size_t bytes_in = shuffle.bytes_in;
  const size_t bytes_out = shuffle.bytes_out;
  for (; steps > 0; --steps, from += bytes_in, to += bytes_out) {
    for (size_t at = 0; at < bytes_out; at += Shuffle::kVectorBytes) {
      ShuffleVector(from, shuffle.sources + at, to + at);
    }
  }
}

}  // namespace hans_npu::cpu::repeat::HANS_NPU_PATH
HANS_NPU_PATH_END
