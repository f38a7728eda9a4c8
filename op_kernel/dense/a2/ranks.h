// Finds where in the next tier's list each escape points.
//
// Entries go in pairs. A pair's rank is the number of escapes up to and including its first entry.
// It is the escapes before the pair's mask word, from a prefix sum over the words, plus at most 15
// within the word, which a nibble holds. All this costs a lane for 16 entries.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/a2/decode_map.h"
#include "op_kernel/dense/a2/shuffle.h"

namespace hans_npu::dense::on_a2::decoding {

struct Tier {
  BitRows rows;
  uint32_t escapes;     // As the stream claims.
  uint32_t first_word;  // Among the words ranked together.
};

constexpr uint32_t kNibbleBits = 4;

// Lays the tiers' escape masks end to end, with the rows' spare bits cleared.
__aicore__ inline void FindEscapes(Memory& ub, const Tier* tiers, uint32_t count) {
  const Lanes escapes = ub.Get<Escapes>();
  const Lanes inner = ub.Get<Spare>();
  const Lanes last_masks = ub.Get<LastWordMasks>();
  for (uint32_t t = 0; t < count; ++t) {
    const BitRows& rows = tiers[t].rows;
    const uint32_t at = tiers[t].first_word;
    AscendC::And(escapes[at], rows.Words(0), rows.Words(rows.count - 1), rows.WordCount());
    if (rows.count > 2) {
      AscendC::And(inner[at], rows.Words(1), rows.Words(rows.count - 2), rows.WordCount());
    }
    FillBlock(last_masks[t * kLanesPerBlock], (1U << rows.entries % kLaneBits) - 1);
  }
  AscendC::PipeBarrier<PIPE_V>();
  for (uint32_t t = 0; t < count; ++t) {
    const BitRows& rows = tiers[t].rows;
    const uint32_t at = tiers[t].first_word;
    if (rows.count > 2) {
      AscendC::And(escapes[at], escapes[at], inner[at], rows.WordCount());
      AscendC::PipeBarrier<PIPE_V>();
    }
    if (rows.entries % kByteBits != 0) {
      const uint32_t last = at + rows.entries / kLaneBits;
      const Lanes block = escapes[RoundDown(last, kLanesPerBlock)];
      uint64_t lane[2] = {uint64_t{1} << last % kLanesPerBlock, 0};
      AscendC::And(block, block, last_masks[t * kLanesPerBlock], lane, 1, SameEveryRepeat());
    }
  }
  AscendC::PipeBarrier<PIPE_V>();
}

// Leaves the ranks within each word of its even and its odd pairs, and its number of escapes.
__aicore__ inline void RankWithinWords(Memory& ub, uint32_t words) {
  const Lanes escapes = ub.Get<Escapes>();
  const Lanes even = ub.Get<EvenRanks>();
  const Lanes odd = ub.Get<OddRanks>();
  const Lanes counts = ub.Get<Counts>();
  const Lanes steps = ub.Get<Spare>();
  const Lanes odd_steps = ub.Get<WordOffsets>();

  // Two bits for each pair say how far its rank exceeds the one before.
  ShiftUp(steps, escapes, 1, words);
  KeepBits(even, escapes, MaskOf(ub, kEvenBits), words);
  ShiftDown(counts, escapes, kLaneBits - 1, words);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Sub(steps, steps, even, words);
  AscendC::PipeBarrier<PIPE_V>();
  KeepBits(even, steps, MaskOf(ub, kEvenBitPairs), words);
  ShiftDown(odd_steps, steps, 2, words);
  AscendC::PipeBarrier<PIPE_V>();
  KeepBits(odd_steps, odd_steps, MaskOf(ub, kEvenBitPairs), words);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Add(odd, even, odd_steps, words);
  AscendC::PipeBarrier<PIPE_V>();
  // Adds each nibble to all those above it.
  AscendC::Muls(odd, odd, int16_t{0x1111}, words);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Sub(even, odd, odd_steps, words);
  ShiftDown(steps, odd, kLaneBits - kNibbleBits, words);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Add(counts, counts, steps, words);
}

// The running totals of Counts, modulo 2^16, in doubling steps. `words` fills whole blocks.
__aicore__ inline Lanes SumWords(Memory& ub, uint32_t words) {
  const Lanes padded = ub.Get<PaddedSums>();
  Lanes sums = padded[kLanesPerBlock];
  Lanes other = ub.Get<Spare>();
  AscendC::PipeBarrier<PIPE_V>();
  FillBlock(padded, 0);
  CopyLanes(sums, ub.Get<Counts>(), words);
  for (uint32_t step = 1; step < kLanesPerBlock; step *= 2) {
    SetLanesToDrop(ub, kLanesPerBlock - step);
    AscendC::PipeBarrier<PIPE_V>();
    DropLanes(ub, other, padded, kLanesPerBlock + words);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Add(sums, sums, other, words);
  }
  for (uint32_t step = kLanesPerBlock; step < words; step *= 2) {
    AscendC::PipeBarrier<PIPE_V>();
    CopyLanes(other, sums, step);
    AscendC::Add(other[step], sums[step], sums, words - step);
    const Lanes summed = other;
    other = sums;
    sums = summed;
  }
  return sums;
}

// Ranks tiers that have `words` in all. False if one has more or fewer escapes than it claims.
// Leaves DropLanes ready to shift a padded list up by one entry.
__aicore__ inline bool Rank(Memory& ub, const Tier* tiers, uint32_t count, uint32_t words) {
  FindEscapes(ub, tiers, count);
  RankWithinWords(ub, words);
  const Lanes sums = SumWords(ub, words);
  Fence<HardEvent::V_S>();
  const Lanes offsets = ub.Get<WordOffsets>();
  uint32_t earlier = 0;
  bool intact = true;
  for (uint32_t t = 0; t < count; ++t) {
    const uint32_t at = tiers[t].first_word;
    const uint32_t own = tiers[t].rows.WordCount();
    AscendC::Adds(offsets[at], sums[at], static_cast<int16_t>(0U - earlier), own);
    earlier += tiers[t].escapes;
    intact = intact && sums.GetValue(at + own - 1) == static_cast<int16_t>(earlier);
  }
  Fence<HardEvent::S_V>();
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Sub(offsets, offsets, ub.Get<Counts>(), words);
  AscendC::PipeBarrier<PIPE_V>();
  ShiftUp(offsets, offsets, 1, words);
  SetLanesToDrop(ub, kLanesPerBlock - 1);
  AscendC::PipeBarrier<PIPE_V>();
  return intact;
}

// Fills Tile with a 32-bit offset into BothLists for each pair of some ranked words, whole blocks
// of them. A pair of rank r wants entries r - 1 and r of the list, which are an aligned 32 bits of
// the list itself if r is odd, and of the shifted list if r is even.
__aicore__ inline void SpreadRanks(Memory& ub, uint32_t first_word, uint32_t words) {
  // Row k has pair k of every word. An odd number of blocks keeps the rows in different banks.
  const Lanes tile = ub.Get<Tile>();
  const Lanes spare = ub.Get<Spare>();
  const uint32_t pitch = words | kLanesPerBlock;
  const uint32_t lanes = kPairsPerWord * pitch;
  for (uint32_t pair = 0; pair < kPairsPerWord; ++pair) {
    const Lanes ranks = (pair % 2 == 0 ? ub.Get<EvenRanks>() : ub.Get<OddRanks>())[first_word];
    if (pair < 2) {
      ShiftUp(tile[pair * pitch], ranks, 1, words);
    } else {
      ShiftDown(tile[pair * pitch], ranks, pair / 2 * kNibbleBits - 1, words);
    }
  }
  AscendC::PipeBarrier<PIPE_V>();
  KeepBits(spare, tile, MaskOf(ub, kDoubledNibble), lanes);
  AscendC::PipeBarrier<PIPE_V>();
  const auto stride = static_cast<uint8_t>(pitch / kLanesPerBlock);
  for (uint32_t at = 0; at < words; at += kLanesPerRepeat) {
    const uint64_t run = Lesser(words - at, kLanesPerRepeat);
    AscendC::Add(tile[at], spare[at], ub.Get<WordOffsets>()[first_word + at], run, kPairsPerWord,
                 {1, 1, 1, stride, stride, 0});
  }
  AscendC::PipeBarrier<PIPE_V>();
  // The offsets' lower halves, then their upper ones. Transposing joins them and puts them in
  // order.
  KeepBits(spare, tile, MaskOf(ub, kWholePairs), lanes);
  KeepBits(spare[lanes], tile, MaskOf(ub, kDoubledParity), lanes);
  AscendC::PipeBarrier<PIPE_V>();
  Square source;
  Square target;
  for (uint32_t row = 0; row < kLanesPerBlock; ++row) {
    source[row] = AddressOf(spare[row % 2 * lanes + row / 2 * pitch]);
  }
  PointAt(target, tile, 1);
  TransposeSquares(target, kLanesPerBlock, source, 1, words / kLanesPerBlock);
}

}  // namespace hans_npu::dense::on_a2::decoding
