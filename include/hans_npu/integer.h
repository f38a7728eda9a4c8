// Integer helpers for host and kernel code alike; kernels have no standard library.
#pragma once

#include <cstdint>

#include "hans_npu/portable.h"

namespace hans_npu {

template <typename T, typename U>
HANS_NPU_SHARED T CeilDiv(T value, U divisor) {
  return static_cast<T>(value / divisor + (value % divisor != 0));
}

template <typename T, typename U>
HANS_NPU_SHARED T RoundUp(T value, U multiple) {
  return static_cast<T>(CeilDiv(value, multiple) * multiple);
}

template <typename T, typename U>
HANS_NPU_SHARED T RoundDown(T value, U multiple) {
  return static_cast<T>(value - value % multiple);
}

// Not Min and Max, which are vector instructions in AscendC.
template <typename T>
HANS_NPU_SHARED T Lesser(T a, T b) {
  return b < a ? b : a;
}

template <typename T>
HANS_NPU_SHARED T Greater(T a, T b) {
  return a < b ? b : a;
}

}  // namespace hans_npu
