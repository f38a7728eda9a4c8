// Dot products of decoded weight rows with a few rows of activations, summed in fp32.
#pragma once

#include <cstddef>
#include <cstdint>

#include "op_cpu/dense/planes.h"

namespace hans_npu::cpu::dense {

// Rows are padded with zeros to a multiple of kDotColumns, and come in multiples of kDotRows.
constexpr size_t kDotColumns = 32;
constexpr size_t kDotRows = 4;

struct Dots {
  const uint8_t* weights;
  size_t rows;
  size_t columns;
  const float* x;  // As WidenForDots leaves it, which is not in column order.
  size_t batch;
  float* out;  // batch × rows.
};

HANS_NPU_DECLARE_PER_PATH(void WidenForDots(const Layout& layout, const uint8_t* from, size_t count,
                                            float* to);
                          void ComputeDots(const Layout& layout, const Dots& dots);)

}  // namespace hans_npu::cpu::dense
