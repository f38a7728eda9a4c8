// The primitives as plain loops, for any processor. This file defines what they mean.
#pragma once

#include "op_cpu/vector/types.h"

namespace hans_npu::cpu::vector::scalar {

// The largest table that one quick instruction looks up.
constexpr size_t kShuffleBytes = 0;

// A store that may bypass the cache if `streaming`, in which case `to` is aligned like a vector.
template <typename Vector>
HANS_NPU_INLINE void Put(uint8_t* to, Vector vector, bool /*streaming*/) {
  Store(to, vector);
}

HANS_NPU_INLINE U8 LowBytes(Words words) {
  uint16_t all[kLanes];
  std::memcpy(all, &words, sizeof all);
  uint8_t low[kLanes];
  for (size_t lane = 0; lane < kLanes; ++lane) low[lane] = static_cast<uint8_t>(all[lane]);
  return Load(low);
}

HANS_NPU_INLINE U8 HighBytes(Words words) {
  return LowBytes({words.first >> 8, words.second >> 8});
}

HANS_NPU_INLINE Words JoinBytes(U8 low, U8 high) {
  uint8_t lows[kLanes];
  uint8_t highs[kLanes];
  Store(lows, low);
  Store(highs, high);
  uint8_t both[2 * kLanes];
  for (size_t lane = 0; lane < kLanes; ++lane) {
    both[2 * lane] = lows[lane];
    both[2 * lane + 1] = highs[lane];
  }
  return LoadWords(both);
}

HANS_NPU_INLINE Words LoadWidened(const uint8_t* bytes) { return JoinBytes(Load(bytes), U8{}); }

// Puts the low three bytes of kLanes 4-byte values at `low`, and returns their top bytes.
HANS_NPU_INLINE U8 SplitQuads(const uint8_t* values, uint8_t* low, bool /*streaming*/) {
  U8 top{};
  for (size_t lane = 0; lane < kLanes; ++lane) {
    std::memcpy(low + 3 * lane, values + 4 * lane, 3);
    top[lane] = values[4 * lane + 3];
  }
  return top;
}

HANS_NPU_INLINE void JoinQuads(const uint8_t* low, U8 top, uint8_t* values, bool /*streaming*/) {
  for (size_t lane = 0; lane < kLanes; ++lane) {
    std::memcpy(values + 4 * lane, low + 3 * lane, 3);
    values[4 * lane + 3] = top[lane];
  }
}

// 256 entries, which must outlive it.
class Table {
 public:
  explicit Table(const uint8_t* entries) : entries_(entries) {}

  HANS_NPU_INLINE U8 Lookup(U8 indices) const {
    // Built in integers: writing a vector lane by lane goes through memory.
    U64 found{};
    for (size_t half = 0; half < 2; ++half) {
      uint64_t eight = 0;
      for (size_t bit = 0; bit < 64; bit += 8) {
        eight |= uint64_t{entries_[U64(indices)[half] >> bit & 0xFF]} << bit;
      }
      found[half] = eight;
    }
    return U8(found);
  }

 private:
  const uint8_t* entries_;
};

// Each index is below 16, or else 128 or more and gives 0.
HANS_NPU_INLINE U8 Lookup16(const uint8_t* entries, U8 indices) {
  U8 found{};
  for (size_t lane = 0; lane < kLanes; ++lane) {
    found[lane] = indices[lane] < 16 ? entries[indices[lane]] : 0;
  }
  return found;
}

HANS_NPU_INLINE bool AnyTopBit(U8 bytes) {
  const U64 tops = U64(bytes & 0x80);
  return (tops[0] | tops[1]) != 0;
}

}  // namespace hans_npu::cpu::vector::scalar
