// A vector that starts on a cache line, so that no SIMD load from it straddles two.
#pragma once

#include <cstddef>
#include <vector>

#include "hans_npu/integer.h"

namespace hans_npu::cpu {

constexpr int64_t kCacheLineBytes = 64;

template <typename T>
class Lines {
 public:
  Lines() = default;
  // All zero.
  explicit Lines(size_t count) : lines_(CeilDiv(count * sizeof(T), sizeof(Line))) {}

  T* data() { return reinterpret_cast<T*>(lines_.data()); }
  const T* data() const { return reinterpret_cast<const T*>(lines_.data()); }

 private:
  struct alignas(kCacheLineBytes) Line {
    T values[kCacheLineBytes / sizeof(T)];
  };
  std::vector<Line> lines_;
};

}  // namespace hans_npu::cpu
