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

// Where shuffles are narrow, two of them serve the window and only other symbols pay for the table.
class SymbolTable {
 public:
  explicit SymbolTable(const SymbolMap& map)
      : table_(map.entries.data()), window_(U8{} + map.window), inside_(&map.entries[map.window]) {}

  HANS_NPU_INLINE U8 Lookup(U8 symbols) const {
    if constexpr (kShuffleBytes == SymbolMap::kWindow) {
      constexpr uint8_t kSign = SymbolMap::kSign;
      constexpr uint8_t kOutside = kSign - SymbolMap::kWindow;
      const U8 at = symbols - window_;
      if (!AnyTopBit((at & kOutside) + kOutside)) {
        return Lookup16(inside_, at) | Lookup16(inside_ + kSign, at ^ kSign);
      }
    }
    return table_.Lookup(symbols);
  }

 private:
  Table table_;
  U8 window_;
  const uint8_t* inside_;
};

// Hardware prefetch stops at every page boundary, and is slower to follow a falling address.
constexpr std::ptrdiff_t kPrefetchBytes = 2048;
constexpr size_t kLineBytes = 64;

// L2 can have more lines on their way from memory at once.
enum class Cache : uint8_t { kL2 = 2, kL1 = 3 };

// The address may lie outside the buffer, which a prefetch allows and pointer arithmetic does not.
template <size_t kBytes, Cache kCache>
HANS_NPU_INLINE void Prefetch(const uint8_t* from, std::ptrdiff_t offset) {
  for (size_t line = 0; line < kBytes; line += kLineBytes) {
    __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(from) + offset + line),
                       0, static_cast<int>(kCache));
  }
}

}  // namespace hans_npu::cpu::hans::HANS_NPU_PATH
HANS_NPU_PATH_END
