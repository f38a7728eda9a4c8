// The steps on one block of a delta, compiled for each path.
#pragma once

#include <cstdint>

#include "hans_npu/delta_words.h"
#include "op_cpu/delta/bits.h"
#include "op_cpu/path.h"

namespace hans_npu::cpu::delta {

using namespace ::hans_npu::delta;

// Words are compared eight bytes, a cell, at a time.
constexpr uint32_t kCellBytes = sizeof(uint64_t);
constexpr uint32_t kBlockCells = kBlockBytes / kCellBytes;

// A bit for each cell that changed.
struct Marks {
  uint32_t rows[fingerprint::kBlockRows];
};

// No code of a word, listed or not, is longer than this many times the word.
constexpr uint32_t kWorstGrowth = 5;

struct EncodeScratch {
  Marks marks;
  uint16_t cells[kBlockCells + 64];
  uint16_t gaps[kMostChanges + kCellBytes];
  uint64_t steps[kMostChanges + kCellBytes];
  uint8_t lows[2 * kBlockBytes];
  uint8_t dropped[2 * kBlockBytes];
  uint8_t coded[kWorstGrowth * kBlockBytes];
};

struct ApplyScratch {
  uint16_t places[kMostChanges];
  uint64_t steps[kMostChanges];
  uint8_t runs[kBlockBytes + 64];
};

struct Pair {
  const uint8_t* old;
  const uint8_t* now;
  uint32_t bytes;
};

// ListChanges's answer when a block has more changes than a list takes.
constexpr uint32_t kTooMany = ~0U;

HANS_NPU_DECLARE_PER_PATH(
    fingerprint::Sums SumBlock(const uint8_t* from, uint32_t bytes, uint64_t block);
    // Returns the sums of the old words.
    fingerprint::Sums MarkChanges(const Pair& pair, uint64_t block, Marks& marks);
    // These two write scratch.coded and return its size. The first starts from scratch.marks.
    uint32_t ListChanges(uint32_t word_bytes, const Pair& pair, EncodeScratch& scratch);
    uint32_t CodeEveryWord(const Layout& layout, const Pair& pair, EncodeScratch& scratch);
    // Whatever `coded` holds, these stay inside it and the words. `now` may be `old`.
    void ApplyList(uint32_t word_bytes, Bytes coded, Bytes words, ApplyScratch& scratch);
    void ApplyEveryWord(const Layout& layout, Bytes coded, const uint8_t* old, Bytes now,
                        ApplyScratch& scratch);)

}  // namespace hans_npu::cpu::delta

// Calls function<Word>(...) for the unsigned type of that size.
#define HANS_NPU_FOR_WORD(word_bytes, function, ...)     \
  ((word_bytes) == 1   ? function<uint8_t>(__VA_ARGS__)  \
   : (word_bytes) == 2 ? function<uint16_t>(__VA_ARGS__) \
   : (word_bytes) == 4 ? function<uint32_t>(__VA_ARGS__) \
                       : function<uint64_t>(__VA_ARGS__))
