// See group.h.
#pragma once

#include <cstdint>

#include "op_cpu/dense/set_bits.h"
#include "op_cpu/per_path.h"

namespace hans_npu::cpu::dense::neon {

using Group = uint8x16x4_t;
constexpr int kQuarters = 4;

HANS_NPU_INLINE Group Load(const uint8_t* from) { return vld1q_u8_x4(from); }
HANS_NPU_INLINE void Store(uint8_t* to, Group g) { vst1q_u8_x4(to, g); }

HANS_NPU_INLINE Group Splat(uint8_t byte) {
  const uint8x16_t quarter = vdupq_n_u8(byte);
  return {{quarter, quarter, quarter, quarter}};
}

HANS_NPU_INLINE Group And(Group a, Group b) {
  for (int q = 0; q < kQuarters; ++q) a.val[q] &= b.val[q];
  return a;
}

HANS_NPU_INLINE Group Or(Group a, Group b) {
  for (int q = 0; q < kQuarters; ++q) a.val[q] |= b.val[q];
  return a;
}

HANS_NPU_INLINE uint8x16_t BitOfEachByte() {
  return vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
}

HANS_NPU_INLINE uint64_t Equal(Group a, Group b) {
  for (int q = 0; q < kQuarters; ++q) a.val[q] = vceqq_u8(a.val[q], b.val[q]) & BitOfEachByte();
  const uint8x16_t sums = vpaddq_u8(vpaddq_u8(a.val[0], a.val[1]), vpaddq_u8(a.val[2], a.val[3]));
  return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

// A quarter's bits of the mask, each as a byte of all ones or all zeros.
HANS_NPU_INLINE uint8x16_t Widen(uint64_t mask, int quarter) {
  const uint8x16_t which = vcombine_u8(vdup_n_u8(2 * quarter), vdup_n_u8(2 * quarter + 1));
  return vtstq_u8(vqtbl1q_u8(vreinterpretq_u8_u64(vdupq_n_u64(mask)), which), BitOfEachByte());
}

HANS_NPU_INLINE Group Select(uint64_t mask, Group a, Group b) {
  for (int q = 0; q < kQuarters; ++q) a.val[q] = vbslq_u8(Widen(mask, q), a.val[q], b.val[q]);
  return a;
}

HANS_NPU_INLINE Group Lookup(const uint8_t* table, Group codes) {
  for (uint8x16_t& quarter : codes.val) quarter = vqtbl1q_u8(vld1q_u8(table), quarter);
  return codes;
}

HANS_NPU_INLINE uint8_t* CompressEight(uint8_t* to, uint8x8_t bytes, uint8_t mask) {
  vst1_u8(to, vtbl1_u8(bytes, vcreate_u8(kSetBits[mask])));
  return to + __builtin_popcount(mask);
}

HANS_NPU_INLINE void Compress(uint8_t* to, Group g, uint64_t mask) {
  for (const uint8x16_t& quarter : g.val) {
    to = CompressEight(to, vget_low_u8(quarter), static_cast<uint8_t>(mask));
    to = CompressEight(to, vget_high_u8(quarter), static_cast<uint8_t>(mask >> 8));
    mask >>= 16;
  }
}

// A running sum of the mask's -1s within each 16 bytes is the complement of the shuffle needed.
HANS_NPU_INLINE Group Expand(Group g, uint64_t mask, const uint8_t* from) {
  const uint8x16_t zero = vdupq_n_u8(0);
  for (int q = 0; q < kQuarters; ++q) {
    const uint8x16_t wide = Widen(mask, q);
    uint8x16_t sums = wide + vextq_u8(zero, wide, 15);
    sums += vextq_u8(zero, sums, 14);
    sums += vextq_u8(zero, sums, 12);
    sums += vextq_u8(zero, sums, 8);
    g.val[q] = vbslq_u8(wide, vqtbl1q_u8(vld1q_u8(from), ~sums), g.val[q]);
    from += __builtin_popcountll(mask >> (16 * q) & 0xFFFF);
  }
  return g;
}

}  // namespace hans_npu::cpu::dense::neon
