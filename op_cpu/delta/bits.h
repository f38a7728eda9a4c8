// Streams of bits in host memory, least significant first, as hans_npu/delta_codes.h asks.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hans_npu/bytes.h"
#include "hans_npu/integer.h"

namespace hans_npu::cpu::delta {

struct Bits {
  static uint32_t Length(uint64_t value) { return 64 - __builtin_clzll(value | 1) - (value == 0); }
  static uint32_t TrailingZeros(uint64_t value) { return __builtin_ctzll(value); }
};

// For loops over lanes. Few instruction sets count a vector's leading zeros, but all make floats.
struct LaneBits {
  static uint64_t Length(uint64_t value) { return Bits::Length(value); }
  // For values below 2^24.
  static uint32_t Length(uint32_t value) {
    const auto converted = static_cast<float>(static_cast<int32_t>(value));
    return Greater(LoadUnaligned<uint32_t>(&converted) >> 23, 126U) - 126;
  }
};

// Writes up to eight bytes past its end, and checks nothing.
class BitWriter {
 public:
  explicit BitWriter(uint8_t* to) : start_(to), to_(to) {}

  void Put(uint64_t value, uint32_t bits) {
    held_ |= value << count_;
    count_ += bits;
    StoreUnaligned(to_, held_);
    to_ += count_ / 8;
    held_ >>= count_ & ~7U;
    count_ %= 8;
  }

  uint32_t bytes() const { return static_cast<uint32_t>(to_ - start_) + (count_ != 0); }

 private:
  uint8_t* start_;
  uint8_t* to_;
  uint64_t held_ = 0;
  uint32_t count_ = 0;
};

// Reads zeros past its end.
class BitReader {
 public:
  BitReader(const uint8_t* from, size_t size) : from_(from), size_(size) {}

  uint64_t Peek() const {
    if (__builtin_expect(FarFromEnd(), 1)) return PeekFarFromEnd();
    uint64_t ahead = 0;
    for (size_t byte = size_; byte > at_ / 8; --byte) ahead = ahead << 8 | from_[byte - 1];
    return ahead >> at_ % 8;
  }

  bool FarFromEnd() const { return at_ / 8 + sizeof(uint64_t) <= size_; }
  uint64_t PeekFarFromEnd() const { return LoadUnaligned<uint64_t>(from_ + at_ / 8) >> at_ % 8; }
  void Skip(uint32_t bits) { at_ += bits; }

 private:
  const uint8_t* from_;
  size_t size_;
  size_t at_ = 0;
};

}  // namespace hans_npu::cpu::delta
