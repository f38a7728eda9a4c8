// A 64-bit digest of any bytes, from wrapping 32-bit sums that threads and cores add in any order.
// docs/delta-format.md specifies it.
#pragma once

#include <cstdint>

#include "hans_npu/portable.h"

namespace hans_npu::fingerprint {

// A block is rows of 32-bit lanes. Each lane is summed over the rows, and then mixed.
constexpr uint32_t kRowLanes = 64;
constexpr uint32_t kRowBytes = kRowLanes * sizeof(uint32_t);
constexpr uint32_t kBlockRows = 128;
constexpr uint32_t kBlockBytes = kBlockRows * kRowBytes;

// The finaliser of MurmurHash3.
constexpr uint32_t kMixOuterShift = 16;
constexpr uint32_t kMixInnerShift = 13;
constexpr uint32_t kMixFirstFactor = 0x85EBCA6B;
constexpr uint32_t kMixSecondFactor = 0xC2B2AE35;

HANS_NPU_SHARED uint32_t Mix(uint32_t x) {
  x = (x ^ x >> kMixOuterShift) * kMixFirstFactor;
  x = (x ^ x >> kMixInnerShift) * kMixSecondFactor;
  return x ^ x >> kMixOuterShift;
}

// A lane counts twice: whole, and by its upper half, whose top bits a product would else lose.
constexpr uint32_t kHalfBits = 16;
constexpr uint32_t kFirstKey = 256;

HANS_NPU_SHARED uint32_t WholeKey(uint32_t row) { return Mix(kFirstKey + 2 * row) | 1; }
HANS_NPU_SHARED uint32_t UpperKey(uint32_t row) { return Mix(kFirstKey + 2 * row + 1) | 1; }

// Added to a lane's sum before it is mixed, so that it fits in no other place.
HANS_NPU_SHARED uint32_t Salt(uint64_t block, uint32_t lane) {
  return static_cast<uint32_t>(block * kRowLanes + lane + 1) * 0x9E3779B1;
}

// Of the mixed lanes, and of their squares.
struct Sums {
  uint32_t plain;
  uint32_t squared;
};

HANS_NPU_SHARED Sums Add(const Sums& a, const Sums& b) {
  return {a.plain + b.plain, a.squared + b.squared};
}

HANS_NPU_SHARED uint64_t ValueOf(const Sums& sums) {
  return uint64_t{sums.squared} << 32 | sums.plain;
}

}  // namespace hans_npu::fingerprint
