// What the loaders of both chips share.
//
// An operand's side is its axis that is not k: m for A (m x k) and n for B (k x n). In L0A and L0B
// alike, a fractal holds 16 lines of the side with one block of k in each.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"

namespace hans_npu {

// How the operand itself, A as m x k or B as k x n, lies in L1.
enum class Layout {
  kNz,  // What Nd2Nz makes of the operand stored row by row.
  kZn,  // What Nd2Nz makes of its transpose.
};

template <typename T>
constexpr uint32_t kLineElements = a2::kBlockBytes / sizeof(T);
template <typename T>
constexpr uint32_t kFractalElements = a2::kFractalBytes / sizeof(T);

}  // namespace hans_npu
