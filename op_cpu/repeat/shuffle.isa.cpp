#include "op_cpu/repeat/shuffle.h"

#include "op_cpu/per_path.h"
#include "op_cpu/repeat/copy.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::repeat::HANS_NPU_PATH {
namespace {

HANS_NPU_INLINE void Apply(const uint8_t* from, const uint8_t* sources, uint8_t* to) {
#if defined(HANS_NPU_PATH_SCALAR)
  for (size_t lane = 0; lane < Shuffle::kBytesOut; ++lane) to[lane] = from[sources[lane]];
#elif defined(HANS_NPU_PATH_NEON)
  const uint8x16_t table = vld1q_u8(from);
  vst1q_u8(to, vqtbl1q_u8(table, vld1q_u8(sources)));
  vst1q_u8(to + sizeof(table), vqtbl1q_u8(table, vld1q_u8(sources + sizeof(table))));
#else
  const __m128i table = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  const __m256i lanes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(sources));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                      _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), lanes));
#endif
}

}  // namespace

void Run(const Program& program, const uint8_t* from, uint8_t* to, size_t runs) {
  const Shuffle* const begin = program.shuffles.data();
  const Shuffle* const end = begin + program.shuffles.size();
  for (; runs > 0; --runs, from += program.bytes_in, to += program.bytes_out) {
    for (const Shuffle* shuffle = begin; shuffle != end; ++shuffle) {
      PrefetchOutput(to + shuffle->to);
      Apply(from + shuffle->from, shuffle->sources, to + shuffle->to);
    }
  }
}

}  // namespace hans_npu::cpu::repeat::HANS_NPU_PATH
HANS_NPU_PATH_END
