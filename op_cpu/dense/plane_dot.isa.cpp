#include "op_cpu/dense/plane_dot.h"

#include "op_cpu/dense/floats.h"
#include "op_cpu/dense/plane_vectors.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::HANS_NPU_PATH {
namespace {

// A vector of each plane makes this many of fp32.
constexpr size_t kParts = sizeof(float);
// All of a block's rows take their turn at these columns, while their x and offsets stay in L1.
constexpr size_t kStripColumns = Lesser<size_t>(Offsets::kRun, kParts* kSumColumns);

// Words `begin` to `end` of the planes, all in one row.
template <typename Type, size_t kBatch>
HANS_NPU_INLINE void AddRun(const PlaneDots& dots, size_t begin, size_t end, const float* x,
                            float* totals, Upcoming& ahead) {
  // Several sums for each row of x, or every product would wait for the one before.
  constexpr size_t kChains = kSumRegisters / kBatch >= kParts ? kParts : kParts / 2;
  ConstPlanes planes;
  for (size_t p = 0; p < Type::kBytes; ++p) planes[p] = dots.planes[p] + begin;
  const uint16_t* offsets = dots.offsets.From(dots.first + begin);
  Floats sums[kBatch][kChains] = {};
  for (size_t group = 0; group < end - begin; group += kDotColumns) {
    ahead.Step(Type::kBytes / 2);
#pragma GCC unroll 4
    for (size_t step = 0; step < kDotColumns; step += kVectorBytes) {
      const size_t at = group + step;
      Vector words[Type::kBytes];
      JoinVectors<Arrangement::kWideFloat>(planes, offsets, at, words);
#pragma GCC unroll 4
      for (size_t part = 0; part < kParts; ++part) {
        const Floats weights = Type::Widen(
            reinterpret_cast<const uint8_t*>(words + part / 2 * Type::kBytes / 2), part % 2);
#pragma GCC unroll 4
        for (size_t b = 0; b < kBatch; ++b) {
          const auto values = LoadVector<Floats>(x + b * dots.columns + at + part * kLanes);
          sums[b][part % kChains] = Type::MultiplyAdd(weights, values, sums[b][part % kChains]);
        }
      }
    }
  }
#pragma GCC unroll 4
  for (size_t b = 0; b < kBatch; ++b) {
    Floats sum = sums[b][0] + sums[b][1];
    if constexpr (kChains == kParts) sum += sums[b][2] + sums[b][3];
    totals[b] += SumOfLanes<kVectorBytes>(sum);
  }
}

template <typename Type, size_t kBatch>
void AddOfBatch(const PlaneDots& dots, Upcoming& upcoming) {
  Upcoming ahead = upcoming;
  // Words are counted from the start of the first row.
  const size_t first = dots.first % dots.columns;
  const size_t last = first + dots.count;
  for (size_t strip = 0; strip < dots.columns; strip += kStripColumns) {
    const size_t width = Lesser(kStripColumns, dots.columns - strip);
    float* totals = dots.sums;
    for (size_t row = 0; row + strip < last; row += dots.columns, totals += kBatch) {
      const size_t begin = Greater(row + strip, first);
      const size_t end = Lesser(row + strip + width, last);
      if (begin >= end) continue;
      AddRun<Type, kBatch>(dots, begin - first, end - first, dots.x.widened.data() + (begin - row),
                           totals, ahead);
    }
  }
  upcoming = ahead;
}

template <typename Type>
void AddOfType(const PlaneDots& dots, Upcoming& upcoming) {
  static constexpr decltype(&AddOfType<Type>) kByBatch[kMostAtOnce] = {
      AddOfBatch<Type, 1>, AddOfBatch<Type, 2>, AddOfBatch<Type, 3>, AddOfBatch<Type, 4>};
  kByBatch[dots.x.batch - 1](dots, upcoming);
}

}  // namespace

void AddPlaneDots(const Layout& layout, const PlaneDots& dots, Upcoming& upcoming) {
  (layout.word_bytes == 2 ? AddOfType<Bfloat16> : AddOfType<Float32>)(dots, upcoming);
}

}  // namespace hans_npu::cpu::dense::HANS_NPU_PATH
HANS_NPU_PATH_END
