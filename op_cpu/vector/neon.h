// The primitives of scalar.h for 64-bit Arm.
#pragma once

#include "op_cpu/vector/types.h"

namespace hans_npu::cpu::vector::neon {

constexpr size_t kShuffleBytes = 16;

// Arm's cores notice a run of whole-line writes and stop fetching the lines by themselves.
template <typename Vector>
HANS_NPU_INLINE void Put(uint8_t* to, Vector vector, bool /*streaming*/) {
  Store(to, vector);
}

HANS_NPU_INLINE U8 LowBytes(Words words) {
  return U8(vuzp1q_u8(uint8x16_t(words.first), uint8x16_t(words.second)));
}

HANS_NPU_INLINE U8 HighBytes(Words words) {
  return U8(vuzp2q_u8(uint8x16_t(words.first), uint8x16_t(words.second)));
}

HANS_NPU_INLINE Words JoinBytes(U8 low, U8 high) {
  const uint8x16x2_t zipped = vzipq_u8(uint8x16_t(low), uint8x16_t(high));
  return {U16(zipped.val[0]), U16(zipped.val[1])};
}

HANS_NPU_INLINE Words LoadWidened(const uint8_t* bytes) { return JoinBytes(Load(bytes), U8{}); }

HANS_NPU_INLINE U8 SplitQuads(const uint8_t* values, uint8_t* low, bool /*streaming*/) {
  const uint8x16x4_t planes = vld4q_u8(values);
  const uint8x16x3_t low_planes = {{planes.val[0], planes.val[1], planes.val[2]}};
  vst3q_u8(low, low_planes);
  return U8(planes.val[3]);
}

HANS_NPU_INLINE void JoinQuads(const uint8_t* low, U8 top, uint8_t* values, bool /*streaming*/) {
  const uint8x16x3_t planes = vld3q_u8(low);
  const uint8x16x4_t all = {{planes.val[0], planes.val[1], planes.val[2], uint8x16_t(top)}};
  vst4q_u8(values, all);
}

class Table {
 public:
  explicit Table(const uint8_t* entries) {
    for (size_t quarter = 0; quarter < 4; ++quarter) {
      quarters_[quarter] = vld1q_u8_x4(entries + 64 * quarter);
    }
  }

  // An index outside a quarter leaves its lane as it was.
  HANS_NPU_INLINE U8 Lookup(U8 indices) const {
    uint8x16_t found = vqtbl4q_u8(quarters_[0], uint8x16_t(indices));
    found = vqtbx4q_u8(found, quarters_[1], uint8x16_t(indices - 64));
    found = vqtbx4q_u8(found, quarters_[2], uint8x16_t(indices - 128));
    return U8(vqtbx4q_u8(found, quarters_[3], uint8x16_t(indices - 192)));
  }

 private:
  uint8x16x4_t quarters_[4];
};

HANS_NPU_INLINE U8 Lookup16(const uint8_t* entries, U8 indices) {
  return U8(vqtbl1q_u8(vld1q_u8(entries), uint8x16_t(indices)));
}

HANS_NPU_INLINE bool AnyTopBit(U8 bytes) { return vmaxvq_u8(uint8x16_t(bytes)) >= 128; }

}  // namespace hans_npu::cpu::vector::neon
