// How a band's sums become a product's results.
#pragma once

#include <cstring>

#include "op_cpu/flat/multiplier.h"
#include "op_cpu/flat/slab.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::flat::HANS_NPU_PATH {

constexpr size_t kFloatLanes = kLanes / sizeof(float);
using Bfloat16s = VectorOf<uint16_t, kLanes / 2>;

HANS_NPU_INLINE Bfloat16s RoundedToBfloat16(Floats values) {
  constexpr uint32_t kInfinity = 0x7F800000;
  constexpr uint32_t kNan = 0x7FC0;
  const auto bits = Bits(values);
  const Bits nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  return __builtin_convertvector((bits & 0x7FFFFFFF) > kInfinity ? kNan : nearest_even, Bfloat16s);
}

// A whole band's values move as a constant size, which needs no call.
HANS_NPU_INLINE void CopyValues(void* to, const void* from, uint64_t count) {
  if (count == kBandRows) {
    std::memcpy(to, from, kBandRows * kValueBytes);
  } else {
    std::memcpy(to, from, count * kValueBytes);
  }
}

// `sums` has a float for each of the band's 16 rows, of which only `rows` are wanted.
HANS_NPU_INLINE void StoreResults(const Product& product, uint64_t x_row, uint64_t band, Run rows,
                                  const void* sums) {
  const uint64_t first = band * kBandRows + rows.first;
  Bfloat16s values[kBandRows / kFloatLanes] = {};
  uint8_t* wanted = reinterpret_cast<uint8_t*>(values) + rows.first * kValueBytes;
  if (product.bias != nullptr) CopyValues(wanted, product.BiasAt(first), rows.end - rows.first);
  const auto* from = static_cast<const uint8_t*>(sums);
  for (Bfloat16s& value : values) {
    const auto bias = Floats(__builtin_convertvector(value, Bits) << 16);
    value = RoundedToBfloat16(Load<Floats>(from) + bias);
    from += kLanes;
  }
  CopyValues(product.OutAt(x_row, first), wanted, rows.end - rows.first);
}

}  // namespace hans_npu::cpu::flat::HANS_NPU_PATH
HANS_NPU_PATH_END
