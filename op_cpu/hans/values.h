// How values part into symbols and mantissa, and how the steps fetch them ahead of time.
#pragma once

#include "op_cpu/hans/steps.h"
#include "op_cpu/vector/vector.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::hans::HANS_NPU_PATH {

using namespace vector::HANS_NPU_PATH;

// Each function moves kLanes values.
template <size_t kItemBytes>
struct Value;

template <>
struct Value<2> {
  static HANS_NPU_INLINE U8 Symbols(const uint8_t* values) { return HighBytes(LoadWords(values)); }

  static HANS_NPU_INLINE U8 Split(const uint8_t* values, uint8_t* mantissa, bool streaming) {
    const Words words = LoadWords(values);
    Put(mantissa, LowBytes(words), streaming);
    return HighBytes(words);
  }

  static HANS_NPU_INLINE void Join(const uint8_t* mantissa, U8 symbols, uint8_t* values,
                                   bool streaming) {
    const Words words = JoinBytes(Load(mantissa), symbols);
    Put(values, words.first, streaming);
    Put(values + kLanes, words.second, streaming);
  }
};

template <>
struct Value<4> {
  static HANS_NPU_INLINE U8 Symbols(const uint8_t* values) {
    return HighBytes({U16(Value<2>::Symbols(values)), U16(Value<2>::Symbols(values + 2 * kLanes))});
  }

  static HANS_NPU_INLINE U8 Split(const uint8_t* values, uint8_t* mantissa, bool streaming) {
    return SplitQuads(values, mantissa, streaming);
  }

  static HANS_NPU_INLINE void Join(const uint8_t* mantissa, U8 symbols, uint8_t* values,
                                   bool streaming) {
    JoinQuads(mantissa, symbols, values, streaming);
  }
};

// Hardware prefetch stops at every page boundary, and is slower to follow a falling address.
constexpr std::ptrdiff_t kPrefetchBytes = 2048;
constexpr size_t kLineBytes = 64;

// The address may lie outside the buffer, which a prefetch allows and pointer arithmetic does not.
template <size_t kBytes>
HANS_NPU_INLINE void Prefetch(const uint8_t* from, std::ptrdiff_t offset) {
  for (size_t line = 0; line < kBytes; line += kLineBytes) {
    __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(from) + offset + line));
  }
}

}  // namespace hans_npu::cpu::hans::HANS_NPU_PATH
HANS_NPU_PATH_END
