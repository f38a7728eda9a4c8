// Rows of a tile are read out of order, which the processor's own prefetcher cannot follow.
#pragma once

#include <cstdint>

#include "op_cpu/flat/stream.h"
#include "op_cpu/per_path.h"

namespace hans_npu::cpu::flat {

// Asks for a stream's body in order, some way ahead of its reader.
class Ahead {
 public:
  Ahead() = default;
  Ahead(const Stream& stream, Run pieces)
      : next_(stream.At(BodyAt(stream.layout(), pieces.first))),
        left_(stream.At(BodyAt(stream.layout(), pieces.end)) - next_) {
    Advance(kDistanceBytes);
  }

  HANS_NPU_INLINE void Advance(int64_t bytes) {
    if (left_ < bytes) bytes = left_;
#pragma GCC unroll 6
    for (int64_t at = 0; at < bytes; at += kCacheLineBytes)
      __builtin_prefetch(next_ + at, 0, kIntoL2);
    next_ += bytes;
    left_ -= bytes;
  }

 private:
  static constexpr int64_t kCacheLineBytes = 64;
  static constexpr int64_t kDistanceBytes = int64_t{12} * 1024;
  static constexpr int kIntoL2 = 2;

  const uint8_t* next_ = nullptr;
  int64_t left_ = 0;
};

}  // namespace hans_npu::cpu::flat
