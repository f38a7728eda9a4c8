// The passes that read every byte: the fingerprint, alone or while marking changes.
#include <array>
#include <cstring>

#include "op_cpu/delta/block.h"
#include "op_cpu/vector/compare.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::delta::HANS_NPU_PATH {
namespace {

using namespace vector::HANS_NPU_PATH;
using fingerprint::kBlockRows;
using fingerprint::kRowBytes;
using fingerprint::kRowLanes;

using Lanes = uint32_t __attribute__((vector_size(kLanes)));
constexpr uint32_t kRowVectors = kRowBytes / kLanes;
constexpr uint32_t kLineBytes = 64;
// A processor's own prefetcher stops at the end of each page.
constexpr uintptr_t kAheadBytes = 4096;

struct Keys {
  uint32_t whole;
  uint32_t upper;
};

constexpr std::array<Keys, kBlockRows> kKeys = [] {
  std::array<Keys, kBlockRows> keys{};
  for (uint32_t row = 0; row < kBlockRows; ++row) {
    keys[row] = {fingerprint::WholeKey(row), fingerprint::UpperKey(row)};
  }
  return keys;
}();

HANS_NPU_INLINE void FetchAhead(const uint8_t* row) {
  const uintptr_t ahead = reinterpret_cast<uintptr_t>(row) + kAheadBytes;
  for (uint32_t line = 0; line < kRowBytes; line += kLineBytes) {
    __builtin_prefetch(reinterpret_cast<const void*>(ahead + line), 0, 2);
  }
}

// Returns a bit for each cell that differs, if kCompares.
template <bool kCompares>
HANS_NPU_INLINE uint32_t AddRow(const uint8_t* old, const uint8_t* now, Keys keys,
                                Lanes (&sums)[kRowVectors]) {
  uint32_t equal = 0;
#pragma GCC unroll 16
  for (uint32_t v = 0; v < kRowVectors; ++v) {
    const auto lanes = Load<Lanes>(old + v * kLanes);
    sums[v] += lanes * keys.whole + (lanes >> fingerprint::kHalfBits) * keys.upper;
    if constexpr (kCompares) {
      equal |= EqualLanes(U64(lanes), Load<U64>(now + v * kLanes)) << (v * kLanes / kCellBytes);
    }
  }
  return ~equal;
}

template <bool kCompares>
fingerprint::Sums Scan(const Pair pair, uint64_t block, uint32_t* marks) {
  Lanes sums[kRowVectors] = {};
  const uint32_t rows = pair.bytes / kRowBytes;
  for (uint32_t row = 0; row < rows; ++row) {
    const uint8_t* old = pair.old + row * kRowBytes;
    const uint8_t* now = pair.now + row * kRowBytes;
    FetchAhead(old);
    if constexpr (kCompares) FetchAhead(now);
    const uint32_t changed = AddRow<kCompares>(old, now, kKeys[row], sums);
    if constexpr (kCompares) marks[row] = changed;
  }
  if (const uint32_t rest = pair.bytes % kRowBytes) {
    uint8_t old[kRowBytes] = {};
    uint8_t now[kRowBytes] = {};
    std::memcpy(old, pair.old + rows * kRowBytes, rest);
    std::memcpy(now, pair.now + rows * kRowBytes, rest);
    const uint32_t changed = AddRow<kCompares>(old, now, kKeys[rows], sums);
    if constexpr (kCompares) marks[rows] = changed;
  }

  uint32_t lanes[kRowLanes];
#pragma GCC unroll 16
  for (uint32_t v = 0; v < kRowVectors; ++v) Store(lanes + v * kRowLanes / kRowVectors, sums[v]);
  fingerprint::Sums total{};
  for (uint32_t lane = 0; lane < kRowLanes; ++lane) {
    const uint32_t mixed = fingerprint::Mix(lanes[lane] + fingerprint::Salt(block, lane));
    total.plain += mixed;
    total.squared += mixed * mixed;
  }
  return total;
}

}  // namespace

fingerprint::Sums SumBlock(const uint8_t* from, uint32_t bytes, uint64_t block) {
  return Scan<false>({from, from, bytes}, block, nullptr);
}

fingerprint::Sums MarkChanges(const Pair& pair, uint64_t block, Marks& marks) {
  if (pair.bytes < kBlockBytes) marks = {};
  return Scan<true>(pair, block, marks.rows);
}

}  // namespace hans_npu::cpu::delta::HANS_NPU_PATH
HANS_NPU_PATH_END
