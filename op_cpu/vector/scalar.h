// The primitives as plain loops, for any processor. This file defines what they mean.
#pragma once

#include "op_cpu/vector/types.h"

namespace hans_npu::cpu::vector::scalar {

// Whether Lookup16 costs about as little as an addition.
constexpr bool kHasByteShuffle = false;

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
  uint8_t bytes[2 * kLanes];
  for (size_t lane = 0; lane < kLanes; ++lane) {
    bytes[2 * lane] = low[lane];
    bytes[2 * lane + 1] = high[lane];
  }
  return LoadWords(bytes);
}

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
    U8 found{};
    for (size_t lane = 0; lane < kLanes; ++lane) found[lane] = entries_[indices[lane]];
    return found;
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

// The most bits that any byte needs, and at least 1.
HANS_NPU_INLINE uint32_t BitWidth(U8 bytes) {
  uint32_t any = 1;
  for (size_t lane = 0; lane < kLanes; ++lane) any |= bytes[lane];
  return 32 - __builtin_clz(any);
}

HANS_NPU_INLINE bool AnyTopBit(U8 bytes) { return BitWidth(bytes) == 8; }

}  // namespace hans_npu::cpu::vector::scalar
