// The scalar unit's view of UB: words of any size, and bits as hans_npu/delta_codes.h asks.
#pragma once

#include <cstdint>

#include "hans_npu/delta_codes.h"
#include "kernel_operator.h"
#include "op_kernel/common/lanes.h"

namespace hans_npu::delta {

using Room = LocalTensor<uint8_t>;

struct Bits {
  static __aicore__ inline uint32_t Length(uint64_t value) {
    return static_cast<uint32_t>(64 - AscendC::ScalarCountLeadingZero(value));
  }
  static __aicore__ inline uint32_t TrailingZeros(uint64_t value) {
    return static_cast<uint32_t>(AscendC::ScalarGetSFFValue<1>(value));
  }
};

class Words {
 public:
  __aicore__ inline Words(const Room& room, uint32_t word_bytes)
      : room_(room), word_bytes_(word_bytes) {}

  __aicore__ inline uint64_t Get(uint32_t at) const {
    if (word_bytes_ == 2) return As<uint16_t>(room_).GetValue(at);
    if (word_bytes_ == 4) return As<uint32_t>(room_).GetValue(at);
    return word_bytes_ == 1 ? room_.GetValue(at) : As<uint64_t>(room_).GetValue(at);
  }

  __aicore__ inline void Set(uint32_t at, uint64_t word) const {
    if (word_bytes_ == 1) room_.SetValue(at, static_cast<uint8_t>(word));
    if (word_bytes_ == 2) As<uint16_t>(room_).SetValue(at, static_cast<uint16_t>(word));
    if (word_bytes_ == 4) As<uint32_t>(room_).SetValue(at, static_cast<uint32_t>(word));
    if (word_bytes_ == 8) As<uint64_t>(room_).SetValue(at, word);
  }

 private:
  Room room_;
  uint32_t word_bytes_;
};

// Counts every bit, and stores those that fit in `capacity` bytes from `first`. Both are multiples
// of eight.
class BitWriter {
 public:
  __aicore__ inline BitWriter(const Room& room, uint32_t first, uint32_t capacity)
      : cells_(As<uint64_t>(room)), first_(first / 8), capacity_(capacity / 8) {}

  __aicore__ inline void Put(uint64_t value, uint32_t bits) {
    const uint32_t used = count_ % 64;
    held_ |= value << used;
    if (used + bits >= 64) {
      Flush();
      held_ = value >> (64 - used);
    }
    count_ += bits;
  }

  // Returns the bytes that all the bits take.
  __aicore__ inline uint32_t Finish() {
    Flush();
    return CeilDiv(count_, 8);
  }

 private:
  __aicore__ inline void Flush() {
    if (count_ / 64 < capacity_) cells_.SetValue(first_ + count_ / 64, held_);
  }

  LocalTensor<uint64_t> cells_;
  uint32_t first_;
  uint32_t capacity_;
  uint32_t count_ = 0;
  uint64_t held_ = 0;
};

// Reads the bytes [begin, end), and then zeros.
class BitReader {
 public:
  __aicore__ inline BitReader(const Room& room, uint32_t begin, uint32_t end)
      : room_(room), end_(end), at_(8 * begin), low_(Cell(begin / 8)), high_(Cell(begin / 8 + 1)) {}

  __aicore__ inline uint64_t Peek() const {
    return low_ >> at_ % 64 | high_ << 1 << (63 - at_ % 64);
  }

  __aicore__ inline void Skip(uint32_t bits) {
    const bool leaves = at_ % 64 + bits >= 64;
    at_ += bits;
    if (!leaves) return;
    low_ = high_;
    high_ = Cell(at_ / 64 + 1);
  }

 private:
  __aicore__ inline uint64_t Cell(uint32_t number) const {
    if (8 * number + 8 <= end_) return As<uint64_t>(room_).GetValue(number);
    uint64_t cell = 0;
    for (uint32_t byte = end_; byte > 8 * number; --byte)
      cell = cell << 8 | room_.GetValue(byte - 1);
    return cell;
  }

  Room room_;
  uint32_t end_;
  uint32_t at_;
  uint64_t low_;
  uint64_t high_;
};

}  // namespace hans_npu::delta
