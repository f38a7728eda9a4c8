// Dot products of decoded weight rows with a few rows of activations, summed in fp32.
#pragma once

#include <cstddef>
#include <cstdint>

#include "op_cpu/dense/planes.h"

namespace hans_npu::cpu::dense {

// Rows are padded with zeros to a multiple of kDotColumns.
constexpr size_t kDotColumns = 64;

// The rows of x whose sums fit in registers together.
constexpr size_t kMostAtOnce = 4;

// The rows read at a time. Four share each load of x. A single row of x gains more from two, which
// stay in L1 and pause the prefetching of the weight for less long.
constexpr size_t DotRows(size_t batch) { return batch == 1 ? 2 : 4; }

// Padded rows of activations, in the forms that the products read.
struct DotInput {
  size_t batch;
  Lines<uint8_t> words;
  Lines<float> widened{};  // Not in column order.
  // The fastest bf16 instruction drops subnormals, which cannot show in a sum at least this large.
  // 0 if it is not to be used.
  float least_trusted = 0;
};

struct Dots {
  const uint8_t* weights;
  size_t rows;
  size_t columns;
  const DotInput& x;
  float* out;  // batch × rows.
};

// PrepareInput completes an input whose batch and words are set.
HANS_NPU_DECLARE_PER_PATH(void PrepareInput(const Layout& layout, size_t columns, DotInput& x);
                          void ComputeDots(const Layout& layout, const Dots& dots);)

}  // namespace hans_npu::cpu::dense
