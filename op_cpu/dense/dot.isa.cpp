#include "op_cpu/dense/dot.h"

#include "hans_npu/bytes.h"
#include "op_cpu/dense/floats.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::HANS_NPU_PATH {
namespace {

#if defined(HANS_NPU_PATH_AVX512)
// Two bf16 in each lane, at twice the rate. In assembly, since not every such processor has it.
struct Bfloat16Pairs : Float32 {
  static HANS_NPU_INLINE Floats MultiplyAdd(Floats a, Floats b, Floats c) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
    return c;
  }
};

// Each of a sum's terms and steps loses less than 2^-126 times the larger of 1 and its x, unless
// that x is subnormal itself.
float LeastTrusted(const uint8_t* words, size_t count, size_t columns) {
  uint16_t largest = 0;
  uint16_t below_least = UINT16_MAX;  // Zeros wrap around, and so do not count.
  for (size_t at = 0; at < count; ++at) {
    const uint16_t magnitude = LoadUnaligned<uint16_t>(words + 2 * at) & 0x7FFF;
    const uint16_t below = magnitude - 1;
    largest = magnitude > largest ? magnitude : largest;
    below_least = below < below_least ? below : below_least;
  }
  const uint32_t bits = uint32_t{largest} << 16;
  const float scale = Greater(1.0F, LoadUnaligned<float>(&bits));
  const bool subnormal = below_least < 0x7F;
  return subnormal ? 0 : scale * 0x1p-96F * static_cast<float>(columns);
}
#endif

template <typename Type, size_t kBatch>
void DotsOfBatch(const Dots& dots, size_t columns, const float* x, float* out) {
  constexpr size_t kRows = Lesser(DotRows(kBatch), kSumRegisters / kBatch / 2 * 2);
  for (size_t row = 0; row < dots.rows; row += kRows) {
    const uint8_t* weights = dots.weights + row * columns * Type::kBytes;
    Floats totals[kRows][kBatch] = {};
    for (size_t at = 0; at < columns;) {
      Floats sums[kRows][kBatch] = {};
      for (const size_t end = Lesser(at + kSumColumns, columns); at < end; at += 2 * kLanes) {
#pragma GCC unroll 2
        for (size_t half = 0; half < 2; ++half) {
          Floats widened[kRows];
          for (size_t r = 0; r < kRows; ++r) {
            widened[r] = Type::Widen(weights + (r * columns + at) * Type::kBytes, half);
          }
#pragma GCC unroll 4
          for (size_t b = 0; b < kBatch; ++b) {
            const auto values = LoadVector<Floats>(x + b * columns + at + half * kLanes);
            for (size_t r = 0; r < kRows; ++r)
              sums[r][b] = Type::MultiplyAdd(widened[r], values, sums[r][b]);
          }
        }
      }
      for (size_t r = 0; r < kRows; ++r) {
        for (size_t b = 0; b < kBatch; ++b) totals[r][b] += sums[r][b];
      }
    }
    for (size_t r = 0; r < kRows; ++r) {
      for (size_t b = 0; b < kBatch && row + r < dots.rows; ++b) {
        out[b * dots.rows + row + r] = SumOfLanes<kVectorBytes>(totals[r][b]);
      }
    }
  }
}

template <typename Type>
void DotsOfType(const Dots& dots, size_t columns, const float* x) {
  static constexpr decltype(&DotsOfBatch<Type, 1>) kByBatch[kMostAtOnce] = {
      DotsOfBatch<Type, 1>, DotsOfBatch<Type, 2>, DotsOfBatch<Type, 3>, DotsOfBatch<Type, 4>};
  for (size_t first = 0; first < dots.x.batch; first += kMostAtOnce) {
    kByBatch[Lesser(kMostAtOnce, dots.x.batch - first) - 1](dots, columns, x + first * columns,
                                                            dots.out + first * dots.rows);
  }
}

template <typename Type>
void WidenType(const uint8_t* from, size_t count, float* to) {
  for (size_t at = 0; at < count; at += 2 * kLanes) {
    vector::HANS_NPU_PATH::Store(to + at, Type::Widen(from + at * Type::kBytes, 0));
    vector::HANS_NPU_PATH::Store(to + at + kLanes, Type::Widen(from + at * Type::kBytes, 1));
  }
}

}  // namespace

void PrepareInput(const Layout& layout, size_t columns, DotInput& x) {
  const size_t count = x.batch * columns;
  const bool half = layout.arrangement == Arrangement::kHalf;
  const auto widen = half                     ? WidenType<Float16>
                     : layout.word_bytes == 2 ? WidenType<Bfloat16>
                                              : WidenType<Float32>;
  x.widened = Lines<float>(count);
  widen(x.words.data(), count, x.widened.data());
#if defined(HANS_NPU_PATH_AVX512)
  if (widen == WidenType<Bfloat16>) x.least_trusted = LeastTrusted(x.words.data(), count, columns);
#endif
}

void ComputeDots(const Layout& layout, const Dots& dots) {
#if defined(HANS_NPU_PATH_AVX512)
  if (dots.x.least_trusted > 0 && __builtin_cpu_supports("avx512bf16")) {
    DotsOfType<Bfloat16Pairs>(dots, dots.columns / 2,
                              reinterpret_cast<const float*>(dots.x.words.data()));
    bool trusted = true;
    for (size_t at = 0; at < dots.x.batch * dots.rows; ++at) {
      trusted &= __builtin_fabsf(dots.out[at]) >= dots.x.least_trusted;
    }
    if (trusted) return;
  }
#endif
  const bool half = layout.arrangement == Arrangement::kHalf;
  const auto multiply = half                     ? DotsOfType<Float16>
                        : layout.word_bytes == 2 ? DotsOfType<Bfloat16>
                                                 : DotsOfType<Float32>;
  multiply(dots, dots.columns, dots.x.widened.data());
}

}  // namespace hans_npu::cpu::dense::HANS_NPU_PATH
HANS_NPU_PATH_END
