// Decodes one section into lanes, from its last tier to its first.
//
// Gather is by far the slowest step, so each of its lanes fetches for two entries. Lane r of Pairs
// holds entries r - 1 and r of the next tier's list: whichever entries of a pair of rank r escape,
// they find their bytes there, in their own places.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/decode_map.h"
#include "op_kernel/dense/ranks.h"
#include "op_kernel/dense/shuffle.h"

namespace hans_npu::dense::decoding {

// Where a bit is set, the value that fills `block`; elsewhere `otherwise`.
__aicore__ inline void Choose(const LocalTensor<half>& to, const ByteTensor& bits,
                              const LocalTensor<half>& block, half otherwise, uint32_t count) {
  AscendC::Select(to, bits, block, otherwise, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE,
                  uint64_t{kLanesPerRepeat}, RepeatsFor(count),
                  {1, 0, 1, kRepeatBlocks, 0, kRepeatBlocks});
}

class Expander {
 public:
  __aicore__ inline Expander(Memory& ub, GM_ADDR table)
      : ub_(ub), table_(table), sections_(ub.Get<Sections>(), kStagingBytes) {}

  // Takes a section that ParseSection passed, and decodes all its tiers but the first. False if it
  // is damaged. Close follows in either case.
  __aicore__ inline bool Open(GM_ADDR source, const Section& section, const PlaneCode& code,
                              uint32_t words) {
    Fetch(source, section, code, words);
    sections_.BeginUse();
    uint32_t ranked = tier_count_;
    for (uint32_t t = tier_count_; t-- > 0;) {
      if (t < ranked && !RankBefore(ranked)) return false;
      Prepare(t, code);
      if (t == 0) break;
      const uint32_t entries = RoundUp(tiers_[t].rows.entries, kRowBlockEntries);
      for (uint32_t at = 0; at < entries; at += kTileEntries) {
        ExpandTile(Entries()[at], t, at, Lesser(entries - at, kTileEntries));
      }
    }
    return true;
  }

  // The plane's bytes from `at`. That and `count`, at most a tile, are multiples of
  // kRowBlockEntries. They stay in the first half of the list until the next call.
  __aicore__ inline Lanes Tile(uint32_t at, uint32_t count) {
    const Lanes plane = Entries();
    if (tier_count_ > 0) {
      ExpandTile(plane, 0, at, count);
    } else {
      ReadRest(plane, at, Lesser(count, low_bits_.entries - at));
    }
    const Lanes bits = ub_.Get<Scratch>();
    for (uint32_t bit = 0; bit < low_bits_.count; ++bit) {
      const Lanes value = ub_.Get<LowBitValues>()[bit * kLanesPerBlock];
      Choose(As<half>(bits), low_bits_.Row(bit)[at / kByteBits], As<half>(value), HalfOf(0), count);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Or(plane, plane, bits, count);
      AscendC::PipeBarrier<PIPE_V>();
    }
    return plane;
  }

  __aicore__ inline void Close() { sections_.EndUse(); }

 private:
  __aicore__ inline Lanes Entries() const { return ub_.Get<List>()[kLanesPerBlock]; }

  // A plain or constant section is a rest with no tiers. Empty tiers are left out.
  __aicore__ inline void Fetch(GM_ADDR source, const Section& section, const PlaneCode& code,
                               uint32_t words) {
    const bool tiered = IsTiered(section.mode);
    low_bits_ = {sections_.BeginFill()[kStagedLowBitsAt], tiered ? code.low_bits : 0, words};
    rest_ = low_bits_.End();
    uint32_t rest_entries = words;
    tier_count_ = 0;
    if (tiered) {
      low_bits_.Load(source + section.low_bits_at);
      for (; tier_count_ < code.tiers && rest_entries > 0; ++tier_count_) {
        Tier& tier = tiers_[tier_count_];
        tier.rows = {rest_, code.width[tier_count_], rest_entries};
        tier.rows.Load(source + section.tier_at[tier_count_]);
        tier.escapes = section.entries[tier_count_ + 1];
        rest_ = tier.rows.End();
        rest_entries = tier.escapes;
      }
      source += section.tier_at[code.tiers];
    }
    const bool whole = section.mode == Mode::kPlain || section.mode == Mode::kTiered;
    constant_rest_ = !whole || rest_entries == 0;
    rest_byte_ = whole ? 0 : GlobalBytes(source)[0];
    if (!constant_rest_) LoadBytes(rest_, source, rest_entries);
    sections_.EndFill();
  }

  __aicore__ inline void ReadRest(const Lanes& to, uint32_t at, uint32_t count) const {
    if (constant_rest_) {
      AscendC::Duplicate(to, static_cast<int16_t>(rest_byte_), count);
    } else {
      Widen(to, rest_[at], count);
    }
    AscendC::PipeBarrier<PIPE_V>();
  }

  // Ranks as many of the tiers before `end` as fit, and lowers `end` to the first of them.
  __aicore__ inline bool RankBefore(uint32_t& end) {
    uint32_t first = end;
    uint32_t words = 0;
    while (first > 0 && words + tiers_[first - 1].rows.WordCount() <= kRankedWords) {
      words += tiers_[--first].rows.WordCount();
    }
    for (uint32_t t = first, at = 0; t < end; at += tiers_[t++].rows.WordCount()) {
      tiers_[t].first_word = at;
    }
    const uint32_t count = end - first;
    end = first;
    return Rank(ub_, tiers_ + first, count, words);
  }

  // Whether a tier's escapes all stand for one byte, which is then just another symbol.
  __aicore__ inline bool EscapesAlike(uint32_t t) const {
    return t + 1 == tier_count_ && constant_rest_;
  }

  __aicore__ inline half Symbol(uint32_t code) const { return HalfOf(table_[symbols_at_ + code]); }

  // Readies a tier's symbols, and turns the list of the tier after it into Pairs.
  __aicore__ inline void Prepare(uint32_t t, const PlaneCode& code) {
    symbols_at_ = code.symbols_at[t];
    const uint32_t escape = SymbolsOf(code.width[t]);
    const bool alike = EscapesAlike(t);
    for (uint32_t odd = 1; odd < escape + (alike ? 1 : 0); odd += 2) {
      AscendC::Duplicate(ub_.Get<OddSymbols>()[odd / 2 * kLanesPerBlock],
                         odd == escape ? HalfOf(rest_byte_) : Symbol(odd), kLanesPerBlock);
    }
    if (!alike) {
      const uint32_t entries = tiers_[t].escapes;
      if (t + 1 == tier_count_) ReadRest(Entries(), 0, entries);
      const Lanes list = ub_.Get<List>();
      const Lanes pairs = ub_.Get<Pairs>();
      FillBlock(list, 0);
      SetLanesToDrop(ub_, kLanesPerBlock - 1);
      ShiftUp(pairs, Entries(), kByteBits, entries + 1);
      AscendC::PipeBarrier<PIPE_V>();
      DropLanes(ub_, list, list, kLanesPerBlock + entries);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Or(pairs, pairs, list, entries + 1);
    }
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline void ExpandTile(const Lanes& to, uint32_t t, uint32_t at, uint32_t count) {
    const Tier& tier = tiers_[t];
    const LocalTensor<half> values = As<half>(to);
    const bool alike = EscapesAlike(t);
    if (!alike) {
      SpreadRanks(ub_, tier.first_word + at / kLaneBits, count / kLaneBits);
      AscendC::PipeBarrier<PIPE_V>();
      LookUp(ub_.Get<Fetched>(), ub_.Get<Pairs>(), ub_.Get<PairOffsets>(), count / 2);
      AscendC::PipeBarrier<PIPE_V>();
      Convert(values, As<uint8_t>(ub_.Get<Fetched>()), count);
      AscendC::PipeBarrier<PIPE_V>();
    }
    // Scratch must hold a run for each bit of a code but one.
    const uint32_t run = tier.rows.count > 2 ? kTileEntries / kMaxWidth : kTileEntries;
    for (uint32_t done = 0; done < count; done += run) {
      SelectSymbols(values[done], tier.rows, at + done, Lesser(count - done, run), alike);
    }
    Convert(to, values, count);
    AscendC::PipeBarrier<PIPE_V>();
  }

  // Replaces all of `values` but the escapes with symbols, by a tree of Selects with a level for
  // each bit row. It goes from the highest code down, and keeps unfinished branches on a stack.
  __aicore__ inline void SelectSymbols(const LocalTensor<half>& values, const BitRows& rows,
                                       uint32_t at, uint32_t count, bool alike) const {
    const uint32_t leaves = 1U << (rows.count - 1);
    const uint32_t byte = at / kByteBits;
    uint32_t depth = 0;
    for (uint32_t leaf = leaves; leaf-- > 0; ++depth) {
      if (depth == 0 && !alike) {
        AscendC::Select(values, rows.Row(0)[byte], values, Symbol(2 * leaf),
                        AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
      } else {
        Choose(Branch(values, depth, count), rows.Row(0)[byte],
               ub_.Get<OddSymbols>()[leaf * kLanesPerBlock], Symbol(2 * leaf), count);
      }
      AscendC::PipeBarrier<PIPE_V>();
      for (uint32_t bit = 1; bit < rows.count && leaf % (1U << bit) == 0; ++bit, --depth) {
        const LocalTensor<half> higher = Branch(values, depth - 1, count);
        AscendC::Select(higher, rows.Row(bit)[byte], higher, Branch(values, depth, count),
                        AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE, count);
        AscendC::PipeBarrier<PIPE_V>();
      }
    }
  }

  __aicore__ inline LocalTensor<half> Branch(const LocalTensor<half>& root, uint32_t depth,
                                             uint32_t count) const {
    return depth == 0 ? root : As<half>(ub_.Get<Scratch>())[(depth - 1) * count];
  }

  Memory& ub_;
  GlobalBytes table_;
  InputRing<uint8_t> sections_;
  BitRows low_bits_{};
  Tier tiers_[kMaxTiers]{};
  uint32_t tier_count_ = 0;
  uint32_t symbols_at_ = 0;
  ByteTensor rest_;
  bool constant_rest_ = false;
  uint8_t rest_byte_ = 0;
};

}  // namespace hans_npu::dense::decoding
