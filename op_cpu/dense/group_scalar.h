// See group.h. Eight bytes at a time, in ordinary integers.
#pragma once

#include <array>
#include <cstdint>

#include "hans_npu/bytes.h"
#include "op_cpu/per_path.h"

namespace hans_npu::cpu::dense::scalar {

using Group = std::array<uint64_t, 8>;
constexpr uint64_t kEach = 0x0101010101010101;
constexpr uint64_t kLowSeven = 0x7F * kEach;

inline Group Load(const uint8_t* from) { return LoadUnaligned<Group>(from); }
inline void Store(uint8_t* to, const Group& g) { StoreUnaligned(to, g); }
inline uint8_t* BytesOf(Group& g) { return reinterpret_cast<uint8_t*>(g.data()); }

inline Group Splat(uint8_t byte) {
  Group g;
  g.fill(byte * kEach);
  return g;
}

inline Group And(Group a, const Group& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] &= b[i];
  return a;
}

inline Group Or(Group a, const Group& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] |= b[i];
  return a;
}

// 1 in each byte that is not zero.
inline uint64_t NonZeroBytes(uint64_t bytes) {
  return (((bytes & kLowSeven) + kLowSeven) | bytes) >> 7 & kEach;
}

inline uint64_t Equal(const Group& a, const Group& b) {
  constexpr uint64_t kBytesToBits = 0x0102040810204080;
  uint64_t differs = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    differs |= NonZeroBytes(a[i] ^ b[i]) * kBytesToBits >> 56 << (8 * i);
  }
  return ~differs;
}

inline Group Select(uint64_t mask, const Group& a, Group b) {
  constexpr uint64_t kBitOfEachByte = 0x8040201008040201;
  for (size_t i = 0; i < a.size(); ++i) {
    const uint64_t wide = NonZeroBytes((mask >> (8 * i) & 0xFF) * kEach & kBitOfEachByte) * 0xFF;
    b[i] ^= (a[i] ^ b[i]) & wide;
  }
  return b;
}

inline Group Lookup(const uint8_t* table, Group codes) {
  for (size_t i = 0; i < sizeof(Group); ++i) BytesOf(codes)[i] = table[BytesOf(codes)[i]];
  return codes;
}

inline void Compress(uint8_t* to, Group g, uint64_t mask) {
  for (; mask != 0; mask &= mask - 1) *to++ = BytesOf(g)[__builtin_ctzll(mask)];
}

inline Group Expand(Group g, uint64_t mask, const uint8_t* from) {
  for (; mask != 0; mask &= mask - 1) BytesOf(g)[__builtin_ctzll(mask)] = *from++;
  return g;
}

}  // namespace hans_npu::cpu::dense::scalar
