// Finds where in the next tier's list each escape points.
//
// Entries go in pairs. A pair's rank is the number of escapes up to and including its first entry.
// That is the escapes up to the end of the pair's mask word, from a prefix sum over the words, less
// the word's later ones: at most 15, which a nibble holds. All this costs a lane for 16 entries.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/a2/batch.h"
#include "op_kernel/dense/a2/decode_map.h"
#include "op_kernel/dense/a2/sums.h"
#include "op_kernel/dense/a2/tile.h"

namespace hans_npu::dense::on_a2::decoding {

constexpr uint32_t kNibbleBits = 4;

// What ranking leaves for each mask word. Each array starts in the first bank group.
struct Ranks {
  Lanes even;  // A nibble for each of the pairs 0, 2, 4 and 6.
  Lanes odd;
  Lanes offsets;  // Where the word's escapes end in Pairs, in bytes.
};

class Ranker {
 public:
  __aicore__ inline Ranker(Memory& ub, Outlet& outlet) : ub_(ub), outlet_(outlet) {}

  // Ranks as many of the staged tiers before `end` as fit, and gives the first of them.
  __aicore__ inline uint32_t Rank(const Batch& batch, uint32_t end) {
    Choose(batch, end);
    FindEscapes(batch);
    RankWithinWords();
    SumLanes(ub_, first_words_ + deep_words_);
    AscendC::PipeBarrier<PIPE_V>();
    uint32_t earlier = 0;
    for (uint32_t t = first_; t < end_; ++t) {
      for (uint32_t s = 0; s < batch.Size(); ++s) {
        if (batch.Entries(t, s) == 0) continue;
        const uint32_t at = batch.Start(t, s) / kLaneBits;
        const auto shift = static_cast<int16_t>((batch.Start(t + 1, s) - earlier) << kPairShift);
        AscendC::Adds(Of(t).offsets[FirstWord(t) + at], ub_.Get<Spare>()[PlaceOf(t) + at], shift,
                      batch.Start(t, s + 1) / kLaneBits - at);
        earlier += batch.Entries(t + 1, s);
      }
    }
    AscendC::PipeBarrier<PIPE_V>();
    ranked_.Set();
    return first_;
  }

  // Follows each Rank. False if a tier has more or fewer escapes than it claims. Its ranks may be
  // used before that is known, since no offset can point outside Pairs.
  __aicore__ inline bool Check(const Batch& batch) const {
    ranked_.Wait();
    bool intact = true;
    for (uint32_t t = first_; t < end_; ++t) {
      for (uint32_t s = 0; s < batch.Size() && intact; ++s) {
        if (batch.Entries(t, s) == 0) continue;
        intact = Escapes(batch, t, s) == batch.Entries(t + 1, s);
      }
    }
    Fence<HardEvent::S_V>();
    return intact;
  }

  // The first tier has arrays of its own, and the deeper ones share theirs.
  __aicore__ inline Ranks Of(uint32_t t) const {
    if (t == 0) {
      return {ub_.Get<FirstEvenRanks>(), ub_.Get<FirstOddRanks>(), ub_.Get<FirstWordOffsets>()};
    }
    const Lanes deep = ub_.Get<Output>();
    return {deep, deep[kDeepWords], deep[2 * kDeepWords]};
  }
  __aicore__ inline uint32_t FirstWord(uint32_t t) const { return first_word_[t]; }
  __aicore__ inline uint32_t DeepWords() const { return deep_words_; }

 private:
  __aicore__ inline void Choose(const Batch& batch, uint32_t end) {
    deep_words_ = 0;
    first_ = end_ = end;
    while (first_ > 1 && deep_words_ + batch.Words(first_ - 1) <= kDeepWords) {
      deep_words_ += batch.Words(--first_);
    }
    for (uint32_t t = first_, at = 0; t < end; at += batch.Words(t++)) first_word_[t] = at;
    if (first_ == 1) first_ = 0;
    first_words_ = first_ == 0 ? batch.Words(0) : 0;
  }

  // Of section s in tier t, if all before it are as they claim. A whole block of escapes takes the
  // offsets round to where none would leave them, so the first word's are counted apart.
  __aicore__ inline uint32_t Escapes(const Batch& batch, uint32_t t, uint32_t s) const {
    const LocalTensor<uint16_t> offsets = As<uint16_t>(Of(t).offsets)[FirstWord(t)];
    const uint32_t start = batch.Start(t + 1, s) << kPairShift;
    const uint32_t first = offsets.GetValue(batch.Start(t, s) / kLaneBits);
    const uint32_t last = offsets.GetValue(batch.Start(t, s + 1) / kLaneBits - 1);
    return (static_cast<uint16_t>(first - start) + static_cast<uint16_t>(last - first)) >>
           kPairShift;
  }

  // Among all the words that are ranked together.
  __aicore__ inline uint32_t PlaceOf(uint32_t t) const {
    return t == 0 ? 0 : first_words_ + FirstWord(t);
  }

  // Lays the tiers' escape masks end to end in Left, with the rows' spare bits cleared.
  __aicore__ inline void FindEscapes(const Batch& batch) const {
    const Lanes escapes = ub_.Get<Left>();
    const Lanes inner = ub_.Get<Right>();
    for (uint32_t t = first_; t < end_; ++t) {
      const BitRows rows = batch.Staged(ub_, t);
      AscendC::And(escapes[PlaceOf(t)], rows.Words(0), rows.Words(rows.count - 1), batch.Words(t));
      if (rows.count > 2) {
        AscendC::And(inner[PlaceOf(t)], rows.Words(1), rows.Words(rows.count - 2), batch.Words(t));
      }
      for (uint32_t s = 0; s < batch.Size(); ++s) {
        const uint32_t entries = batch.Entries(t, s);
        if (entries % kByteBits != 0)
          FillBlock(LastWordMask(t, s), (1U << entries % kLaneBits) - 1);
      }
    }
    AscendC::PipeBarrier<PIPE_V>();
    for (uint32_t t = first_; t < end_; ++t) {
      if (batch.Code().width[t] > 2) {
        AscendC::And(escapes[PlaceOf(t)], escapes[PlaceOf(t)], inner[PlaceOf(t)], batch.Words(t));
        AscendC::PipeBarrier<PIPE_V>();
      }
      for (uint32_t s = 0; s < batch.Size(); ++s) {
        if (batch.Entries(t, s) % kByteBits == 0) continue;
        const uint32_t last = PlaceOf(t) + (batch.Start(t, s) + batch.Entries(t, s)) / kLaneBits;
        const Lanes block = escapes[RoundDown(last, kLanesPerBlock)];
        uint64_t lane[2] = {uint64_t{1} << last % kLanesPerBlock, 0};
        AscendC::And(block, block, LastWordMask(t, s), lane, 1, SameEveryRepeat());
      }
    }
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline Lanes LastWordMask(uint32_t t, uint32_t s) const {
    return ub_.Get<LastWordMasks>()[(t * kBatchPieces + s) * kLanesPerBlock];
  }

  // Fills in the nibbles, and leaves in SecondRight the bytes of Pairs that each word takes.
  __aicore__ inline void RankWithinWords() const {
    constexpr int16_t kEveryNibble = 0x1111;
    const uint32_t words = first_words_ + deep_words_;
    const Lanes left = ub_.Get<Left>();
    const Lanes right = ub_.Get<Right>();
    const Lanes spare = ub_.Get<Spare>();
    const Lanes odd_steps = ub_.Get<SecondLeft>();
    const Lanes counts = ub_.Get<SecondRight>();

    // Two bits for each pair say how far its rank exceeds the one before.
    ShiftUp(right, left, 1, words);
    KeepManyBits(ub_, spare, left, kEvenBits, words);
    ShiftDown(counts, left, kLaneBits - 1, words);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Sub(left, right, spare, words);
    AscendC::PipeBarrier<PIPE_V>();
    KeepManyBits(ub_, RightSpare(ub_), left, kEvenBitPairs, words);
    ShiftDown(right, left, 2, words);
    AscendC::PipeBarrier<PIPE_V>();
    KeepManyBits(ub_, odd_steps, right, kEvenBitPairs, words);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Add(right, RightSpare(ub_), odd_steps, words);
    AscendC::PipeBarrier<PIPE_V>();
    // Adds each nibble to all those above it, which gives the odd pairs' ranks within the word.
    AscendC::Muls(left, right, kEveryNibble, words);
    AscendC::PipeBarrier<PIPE_V>();
    ShiftDown(spare, left, kLaneBits - kNibbleBits, words);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Add(spare, spare, counts, words);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Muls(right, spare, kEveryNibble, words);
    ShiftUp(counts, spare, kPairShift, words);
    AscendC::PipeBarrier<PIPE_V>();
    const Ranks first = Of(0);
    const Ranks deep = Of(1);
    outlet_.Take();
    AscendC::Sub(first.odd, right, left, first_words_);
    AscendC::Sub(deep.odd, right[first_words_], left[first_words_], deep_words_);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Add(first.even, first.odd, odd_steps, first_words_);
    AscendC::Add(deep.even, deep.odd, odd_steps[first_words_], deep_words_);
  }

  Memory& ub_;
  Outlet& outlet_;
  Event<HardEvent::V_S> ranked_;
  uint32_t first_ = 0;
  uint32_t end_ = 0;
  uint32_t first_words_ = 0;
  uint32_t deep_words_ = 0;
  uint32_t first_word_[kMaxTiers]{};
};

}  // namespace hans_npu::dense::on_a2::decoding
