// Blocks that list their changes.
#include <cstring>

#include "op_cpu/delta/block.h"
#include "op_cpu/per_path.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::delta::HANS_NPU_PATH {
namespace {

// Returns how many cells are marked.
HANS_NPU_INLINE uint32_t ListCells(const Marks& marks, uint16_t* cells) {
  // Most masks have fewer marks than this, so the loop's branch is predictable.
  constexpr uint32_t kAtOnce = 4;
  uint32_t count = 0;
  for (uint32_t first = 0; first < kBlockCells; first += 64) {
    auto mask = LoadUnaligned<uint64_t>(marks.rows + first / 32);
    uint16_t* to = cells + count;
    count += __builtin_popcountll(mask);
    do {
      for (uint32_t at = 0; at < kAtOnce; ++at, mask &= mask - 1) {
        *to++ = first + Bits::TrailingZeros(mask | uint64_t{1} << 63);
      }
    } while (mask != 0);
  }
  return count;
}

HANS_NPU_INLINE uint64_t CellAt(const uint8_t* words, uint32_t bytes, uint32_t at) {
  if (at + kCellBytes <= bytes) return LoadUnaligned<uint64_t>(words + at);
  uint64_t cell = 0;
  std::memcpy(&cell, words + at, bytes - at);
  return cell;
}

template <typename Word>
__attribute__((flatten)) uint32_t List(const Pair pair, EncodeScratch& scratch) {
  constexpr uint32_t kBits = 8 * sizeof(Word);
  const uint32_t most = MostListed(pair.bytes / sizeof(Word));
  const uint32_t cells = ListCells(scratch.marks, scratch.cells);
  if (cells == 0) return 0;

  uint32_t count = 0;
  uint32_t next = 0;
  uint32_t gap_lengths = 0;
  uint32_t step_lengths = 0;
  for (uint32_t c = 0; c < cells; ++c) {
    const uint32_t at = scratch.cells[c] * kCellBytes;
    const uint64_t old = CellAt(pair.old, pair.bytes, at);
    const uint64_t now = CellAt(pair.now, pair.bytes, at);
    for (uint64_t changed = old ^ now; changed != 0; ++count) {
      const uint32_t shift = RoundDown(Bits::TrailingZeros(changed), kBits);
      changed &= ~(Ones<uint64_t>(kBits) << shift);
      const uint32_t place = at / sizeof(Word) + shift / kBits;
      const uint64_t step = StepBetween(old >> shift, now >> shift, kBits);
      scratch.gaps[count] = place - next;
      scratch.steps[count] = step;
      gap_lengths += Bits::Length(place - next);
      step_lengths += Bits::Length(step | 1);
      next = place + 1;
    }
    if (count > most) return kTooMany;
  }
  // Only if another thread has undone the changes since they were marked.
  if (count == 0) return 0;

  const ListHead head = FitList(count, gap_lengths, step_lengths, kBits);
  BitWriter writer(scratch.coded);
  PutListHead(writer, head);
  for (uint32_t change = 0; change < count; ++change) {
    PutGolomb<Bits>(writer, scratch.gaps[change], head.gap_order);
    PutGolomb<Bits>(writer, scratch.steps[change], head.step_order);
  }
  return writer.bytes();
}

// The whole list is read first, so that the words' lines arrive meanwhile.
template <typename Word>
__attribute__((flatten)) void Apply(Bytes coded, Bytes words, ApplyScratch& scratch) {
  BitReader reader(coded.data, coded.size);
  const ListHead head = TakeListHead(reader);
  const uint64_t end = words.size / sizeof(Word);
  uint32_t count = 0;
  for (uint64_t next = 0; count < head.count; ++count) {
    const uint64_t gap = TakeGolomb<Bits>(reader, head.gap_order);
    if (gap >= end - next) break;
    next += gap;
    __builtin_prefetch(words.data + next * sizeof(Word), 0, 2);
    scratch.places[count] = next++;
    scratch.steps[count] = TakeGolomb<Bits>(reader, head.step_order);
  }
  for (uint32_t change = 0; change < count; ++change) {
    uint8_t* word = words.data + scratch.places[change] * sizeof(Word);
    StoreUnaligned<Word>(word, LoadUnaligned<Word>(word) + DifferenceOf(scratch.steps[change]));
  }
}

}  // namespace

uint32_t ListChanges(uint32_t word_bytes, const Pair& pair, EncodeScratch& scratch) {
  return HANS_NPU_FOR_WORD(word_bytes, List, pair, scratch);
}

void ApplyList(uint32_t word_bytes, Bytes coded, Bytes words, ApplyScratch& scratch) {
  HANS_NPU_FOR_WORD(word_bytes, Apply, coded, words, scratch);
}

}  // namespace hans_npu::cpu::delta::HANS_NPU_PATH
HANS_NPU_PATH_END
