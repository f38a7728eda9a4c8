// The dense codec's vector layer. A Group is 64 bytes, and bit i of a mask goes with its byte i.
//
//   Load, Store, Splat, And, Or
//   Equal(a, b)             the mask of bytes that match
//   Select(mask, a, b)      a where the mask is set, b elsewhere
//   Lookup(table, codes)    table[code] for codes below 16
//   Compress(to, g, mask)   stores the masked bytes densely, and may write 64
//   Expand(g, mask, from)   fills the masked bytes from a dense list, and may read 64
#pragma once

#include <cstdint>

#include "op_cpu/per_path.h"

#if defined(HANS_NPU_512_BITS)
#include "op_cpu/dense/group_avx512.h"
#elif defined(HANS_NPU_PATH_AVX2)
#include "op_cpu/dense/group_avx2.h"
#elif defined(HANS_NPU_PATH_NEON)
#include "op_cpu/dense/group_neon.h"
#else
#include "op_cpu/dense/group_scalar.h"
#endif

namespace hans_npu::cpu::dense {

constexpr uint32_t kGroupBytes = 64;

// The mask of a group's first `count` bytes, for a count below 64.
inline uint64_t FirstOfGroup(uint32_t count) { return (uint64_t{1} << count) - 1; }

}  // namespace hans_npu::cpu::dense
