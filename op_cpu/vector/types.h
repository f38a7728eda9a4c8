// The active path's register as compiler vectors, which bring + & | << >> with them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "op_cpu/per_path.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::vector::HANS_NPU_PATH {

#if defined(HANS_NPU_512_BITS)
constexpr size_t kLanes = 64;
#elif defined(HANS_NPU_PATH_AVX2)
constexpr size_t kLanes = 32;
#else
constexpr size_t kLanes = 16;
#endif

using U8 = uint8_t __attribute__((vector_size(kLanes)));
using U16 = uint16_t __attribute__((vector_size(kLanes)));
using U64 = uint64_t __attribute__((vector_size(kLanes)));

// As many 16-bit words as a U8 has bytes.
struct Words {
  U16 first;
  U16 second;
};

// Not memcpy, which GCC splits into halves that pass through the stack.
using Unaligned __attribute__((aligned(1), may_alias)) = U8;

template <typename Vector = U8>
HANS_NPU_INLINE Vector Load(const void* from) {
  return Vector(*static_cast<const Unaligned*>(from));
}

template <typename Vector>
HANS_NPU_INLINE void Store(void* to, Vector vector) {
  *static_cast<Unaligned*>(to) = U8(vector);
}

HANS_NPU_INLINE Words LoadWords(const uint8_t* from) {
  return {Load<U16>(from), Load<U16>(from + kLanes)};
}

}  // namespace hans_npu::cpu::vector::HANS_NPU_PATH
HANS_NPU_PATH_END
