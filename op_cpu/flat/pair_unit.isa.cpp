// The product with AVX-512's dot product of bf16 pairs, which does two fp32 multiply-adds' work.
// It serves both registers.h, for a few rows of x, and pairs.h.
#define HANS_NPU_MORE_FEATURES ",avx512bf16"

#include "op_cpu/flat/multiplier.h"
#include "op_cpu/per_path.h"

#if defined(HANS_NPU_BFLOAT16_UNITS)
#include "op_cpu/flat/pairs.h"
#include "op_cpu/flat/registers.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::flat::avx512::pairs {
namespace {

// Enough independent sums to keep two pipes busy.
constexpr size_t kSums = 16;

struct Dots {
  static constexpr size_t kPartVectors = kValueBytes;
  // It is slow enough to take x from L3.
  static constexpr uint64_t kMostBlocks = 16;

  static HANS_NPU_INLINE Floats Operand(const Words& values, size_t vector) {
    return Floats(vector == 0 ? values.first : values.second);
  }

  static HANS_NPU_INLINE Floats MultiplyAdd(Floats a, Floats b, Floats sums) {
    return _mm512_dpbf16_ps(sums, __m512bh(a), __m512bh(b));
  }

  template <bool kTwoBlocks>
  static HANS_NPU_INLINE void AddProducts(const Decoded& decoded, const uint8_t* x,
                                          size_t /*pairs_bytes*/, size_t block_bytes, Block* sums,
                                          Ahead (&ahead)[2]) {
    constexpr size_t kBlocks = kTwoBlocks ? 2 : 1;
    constexpr size_t kRows = kSums / kBlocks;
    for (size_t first = 0; first < size_t{2} * kBandRows; first += kRows) {
      const size_t band = first / kBandRows;
      const size_t top = first % kBandRows;
      Floats held[kSums];
#pragma GCC unroll 16
      for (size_t at = 0; at < kSums; ++at) {
        held[at] = Load<Floats>(sums[2 * (at / kRows) + band].rows[top + at % kRows]);
      }
      const uint8_t* from = x;
      const size_t next_blocks = (kBlocks + band) * block_bytes;
      for (size_t step = 0; step < decoded.steps; ++step) {
        const auto* weights = &decoded.bands[band][step].rows[top];
        for (size_t ask = 0; ask < 2 / kBlocks; ++ask) ahead[band].Early();
#pragma GCC unroll 2
        for (size_t pair = 0; pair < amx::kRows; ++pair, from += sizeof(Floats)) {
          if (kTwoBlocks) __builtin_prefetch(from + next_blocks, 0, 2);
          Floats xs[kBlocks];
          for (size_t block = 0; block < kBlocks; ++block) {
            xs[block] = Load<Floats>(from + block * block_bytes);
          }
#pragma GCC unroll 16
          for (size_t row = 0; row < kRows; ++row) {
            const auto weight = Floats(
                _mm512_set1_epi32(LoadUnaligned<int32_t>(weights[row] + pair * sizeof(int32_t))));
            for (size_t block = 0; block < kBlocks; ++block) {
              Floats& sum = held[block * kRows + row];
              sum = MultiplyAdd(xs[block], weight, sum);
            }
          }
        }
      }
#pragma GCC unroll 16
      for (size_t at = 0; at < kSums; ++at) {
        Store(sums[2 * (at / kRows) + band].rows[top + at % kRows], held[at]);
      }
    }
  }
};

}  // namespace
}  // namespace hans_npu::cpu::flat::avx512::pairs
HANS_NPU_PATH_END

const hans_npu::cpu::flat::Multiplier* hans_npu::cpu::flat::PairUnit(uint64_t batch) {
  using namespace avx512::pairs;
  if (ActivePath() != Path::kAvx512 || !__builtin_cpu_supports("avx512bf16")) return nullptr;
  if (batch <= avx512::registers::kBlockRows) return &avx512::registers::kMultiplier<Dots>;
  static_assert(PairsBytes(avx512::registers::kBlockRows + 1) == sizeof(avx512::Floats));
  static constexpr Multiplier kUnit = {amx::kRows, SlabBytes, Prepare, Multiply<Dots>};
  return &kUnit;
}

#elif defined(HANS_NPU_PATH_AVX512) || defined(HANS_NPU_PATH_SCALAR) && !defined(__x86_64__)

const hans_npu::cpu::flat::Multiplier* hans_npu::cpu::flat::PairUnit(uint64_t /*batch*/) {
  return nullptr;
}

#endif
