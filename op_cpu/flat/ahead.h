// Asks for a stream's body some way ahead of its reader, which takes each tile out of order.
//
// It asks for a line of each of several strands in turn. A processor's own prefetcher works within
// a page, so this sets several of them going: one Xeon core then reads half as fast again.
#pragma once

#include <cstdint>

#include "op_cpu/flat/stream.h"
#include "op_cpu/lines.h"
#include "op_cpu/per_path.h"

namespace hans_npu::cpu::flat {

// A Zen 5 gains nothing from strands in separate pages, and loses an eighth by the distance.
inline int64_t StrandBytes() {
#if defined(__x86_64__)
  if (__builtin_cpu_is("amd")) return 1024;
#endif
  return 8192;
}

class Ahead {
 public:
  // Asks for nothing.
  Ahead() = default;

  Ahead(const Stream& stream, Run pieces)
      : next_(RoundDown(Address(stream, pieces.first), kCacheLineBytes)),
        end_(Address(stream, pieces.end)),
        most_lines_(StrandBytes() / kCacheLineBytes) {
    Advance(kStepBytes * most_lines_ + kTileBytes);
  }

  // The reader has taken so many more bytes.
  HANS_NPU_INLINE void Advance(int64_t bytes) {
    for (owed_ += bytes; owed_ > 0;) Step();
  }

  // For a reader that is busy with other work: asks now for some of what its next tile will.
  HANS_NPU_INLINE void Early() {
    if (owed_ > -kTileBytes) Step();
  }

 private:
  // So that a whole tile's row takes one step.
  static constexpr int64_t kStepBytes = int64_t{kTileSlabs} * kSlabRowBytes;
  static constexpr int64_t kStrands = kStepBytes / kCacheLineBytes;
  static constexpr int64_t kTileBytes = kBandRows * kStepBytes;
  static constexpr int kIntoL2 = 2;

  static uintptr_t Address(const Stream& stream, uint64_t piece) {
    return reinterpret_cast<uintptr_t>(stream.At(BodyAt(stream.layout(), piece)));
  }

  HANS_NPU_INLINE void Step() {
    owed_ -= kStepBytes;
    if (left_in_strand_ == 0) {
      next_ += (kStrands - 1) * strand_bytes_;
      strand_bytes_ = 0;
      if (next_ >= end_) return;
      left_in_strand_ = Lesser<int64_t>(CeilDiv(end_ - next_, kStepBytes), most_lines_);
      strand_bytes_ = left_in_strand_ * kCacheLineBytes;
    }
#pragma GCC unroll 6
    for (int64_t strand = 0; strand < kStrands; ++strand) {
      __builtin_prefetch(reinterpret_cast<const void*>(next_ + strand * strand_bytes_), 0, kIntoL2);
    }
    next_ += kCacheLineBytes;
    --left_in_strand_;
  }

  uintptr_t next_ = 0;
  uintptr_t end_ = 0;
  int64_t most_lines_ = 0;  // Of a strand.
  int64_t strand_bytes_ = 0;
  int64_t left_in_strand_ = 0;
  int64_t owed_ = 0;
};

}  // namespace hans_npu::cpu::flat
