// Decodes one section into lanes, from its last tier to its first.
//
// Gather is by far the slowest step, so each of its lanes fetches for two entries. A pair of rank r
// fetches entries r - 1 and r of the next tier's list: whichever of the two escape, they find their
// bytes there, in their own places. Selects then put symbols in the places of the others.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/a2/decode_map.h"
#include "op_kernel/dense/a2/ranks.h"
#include "op_kernel/dense/a2/shuffle.h"

namespace hans_npu::dense::on_a2::decoding {

using Halves = LocalTensor<half>;

__aicore__ inline half Biased(uint8_t byte) { return HalfOf(kBiasValue + byte); }

// Where a bit is set, the value that fills `block`; elsewhere `otherwise`.
__aicore__ inline void Choose(const Halves& to, const ByteTensor& bits, const Halves& block,
                              half otherwise, uint32_t count) {
  AscendC::Select(to, bits, block, otherwise, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE,
                  uint64_t{kLanesPerRepeat}, RepeatsFor(count),
                  {1, 0, 1, kRepeatBlocks, 0, kRepeatBlocks});
}

class Expander {
 public:
  __aicore__ inline Expander(Memory& ub, GM_ADDR table, uint32_t alphabet_at)
      : ub_(ub), table_(table), staging_(ub.Get<Staging>(), 0), has_alphabet_(alphabet_at != 0) {
    if (!has_alphabet_) return;
    const Halves alphabet = ub.Get<Alphabet>()[kBiasValue];
    const ByteTensor bytes = As<uint8_t>(ub.Get<Alphabet>());
    LoadBytes(bytes, table + alphabet_at, kAlphabetBytes);
    Fence<HardEvent::MTE2_V>();
    Convert(alphabet, bytes, kAlphabetBytes);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Adds(alphabet, alphabet, Biased(0), kAlphabetBytes);
  }

  // Takes a section that ParseSection passed, and decodes all its tiers but the first. False if it
  // is damaged. Close follows in either case.
  __aicore__ inline bool Open(GM_ADDR source, const Section& section, const PlaneCode& code,
                              uint32_t words) {
    Fetch(source, section, code, words);
    staging_.BeginUse();
    uint32_t ranked = tier_count_;
    for (uint32_t t = tier_count_; t-- > 0;) {
      if (t < ranked && !RankBefore(ranked)) return false;
      Prepare(t, code);
      if (t > 0) ExpandList(t, Greater(ranked, 1U));
    }
    return true;
  }

  // Leaves the plane's bytes from `at` in Tile, biased. That and `count`, at most a tile, are
  // multiples of kRowBlockEntries.
  __aicore__ inline void Read(uint32_t at, uint32_t count) {
    const Halves plane = As<half>(ub_.Get<Tile>());
    if (tier_count_ == 0) {
      ReadRest(plane, at, Lesser(count, low_bits_.entries - at));
    } else {
      if (!EscapesAlike(0)) Spread(tiers_[0].first_word + at / kLaneBits, count / kLaneBits);
      Expand(plane, 0, at, count, plane);
    }
    const Lanes bits = ub_.Get<Spare>();
    for (uint32_t bit = 0; bit < low_bits_.count; ++bit) {
      const Lanes value = ub_.Get<LowBitValues>()[bit * kLanesPerBlock];
      Choose(As<half>(bits), low_bits_.Row(bit)[at / kByteBits], As<half>(value), Biased(0), count);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Or(ub_.Get<Tile>(), ub_.Get<Tile>(), bits, count);
      AscendC::PipeBarrier<PIPE_V>();
    }
    if (holds_ranks_) {
      // Lanes past the last entry hold anything, which is no index.
      Translate(plane, ub_.Get<Alphabet>(), As<int32_t>(bits), kTileEntries / 2,
                Lesser(count, low_bits_.entries - at));
      AscendC::PipeBarrier<PIPE_V>();
    }
  }

  __aicore__ inline void Close() { staging_.EndUse(); }

 private:
  __aicore__ inline Halves List() const { return As<half>(ub_.Get<PaddedList>())[kLanesPerBlock]; }

  // A plain or constant section is a rest with no tiers. Empty tiers are left out.
  __aicore__ inline void Fetch(GM_ADDR source, const Section& section, const PlaneCode& code,
                               uint32_t words) {
    const bool tiered = IsTiered(section.mode);
    holds_ranks_ = tiered && has_alphabet_;
    low_bits_ = {staging_.BeginFill()[kStagedLowBitsAt], tiered ? code.low_bits : 0, words};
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
    staging_.EndFill();
  }

  __aicore__ inline void ReadRest(const Halves& to, uint32_t at, uint32_t count) const {
    if (constant_rest_) {
      AscendC::Duplicate(to, Biased(rest_byte_), count);
    } else {
      const Halves values = As<half>(ub_.Get<ShiftedList>());
      Convert(values, rest_[at], count);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Adds(to, values, Biased(0), count);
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
    spread_from_ = words;
    return Rank(ub_, tiers_ + first, count, words);
  }

  // Whether a tier's escapes all stand for one byte, which is then just another symbol.
  __aicore__ inline bool EscapesAlike(uint32_t t) const {
    return t + 1 == tier_count_ && constant_rest_;
  }

  __aicore__ inline half Symbol(uint32_t code) const { return Biased(table_[symbols_at_ + code]); }

  // Readies a tier's symbols, and both copies of the list that its escapes draw on.
  __aicore__ inline void Prepare(uint32_t t, const PlaneCode& code) {
    symbols_at_ = code.symbols_at[t];
    const uint32_t escape = SymbolsOf(code.width[t]);
    const bool alike = EscapesAlike(t);
    for (uint32_t odd = 1; odd < escape + (alike ? 1 : 0); odd += 2) {
      AscendC::Duplicate(ub_.Get<OddSymbols>()[odd / 2 * kLanesPerBlock],
                         odd == escape ? Biased(rest_byte_) : Symbol(odd), kLanesPerBlock);
    }
    if (!alike) {
      if (t + 1 == tier_count_) ReadRest(List(), 0, tiers_[t].escapes);
      DropLanes(ub_, ub_.Get<ShiftedList>(), ub_.Get<PaddedList>(),
                kLanesPerBlock + tiers_[t].escapes);
    }
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline void Spread(uint32_t first_word, uint32_t words) {
    SpreadRanks(ub_, first_word, words);
    AscendC::PipeBarrier<PIPE_V>();
    spread_from_ = first_word;
  }

  // Replaces the list with tier t's. No escape points beyond its own place, so going backwards
  // never overwrites an entry that is still wanted. Tiers from `lowest` may share one SpreadRanks.
  __aicore__ inline void ExpandList(uint32_t t, uint32_t lowest) {
    const uint32_t first = tiers_[t].first_word;
    for (uint32_t end = first + tiers_[t].rows.WordCount(); end > first;) {
      const uint32_t begin = end - Lesser(end - first, kTileMaskWords);
      if (begin < spread_from_) {
        uint32_t from = begin;
        for (uint32_t u = t; u-- > lowest && end - tiers_[u].first_word <= kTileMaskWords;) {
          from = tiers_[u].first_word;
        }
        Spread(from, end - from);
      }
      const uint32_t at = (begin - first) * kLaneBits;
      Expand(List()[at], t, at, (end - begin) * kLaneBits,
             As<half>(ub_.Get<Tile>())[(begin - spread_from_) * kLaneBits]);
      end = begin;
    }
  }

  // Decodes entries of tier t from `at`. `offsets` has their pairs', and is used up.
  __aicore__ inline void Expand(const Halves& to, uint32_t t, uint32_t at, uint32_t count,
                                const Halves& offsets) const {
    // Spare must hold a run for each bit of a code but one.
    const BitRows& rows = tiers_[t].rows;
    const uint32_t run = rows.count > 2 ? kTileEntries / kMaxWidth : kTileEntries;
    for (uint32_t end = count; end > 0;) {
      const uint32_t begin = end - Lesser(end, run);
      if (!EscapesAlike(t)) {
        LookUp(As<int32_t>(ub_.Get<Spare>()), ub_.Get<BothLists>(), As<int32_t>(offsets[begin]),
               (end - begin) / 2);
        AscendC::PipeBarrier<PIPE_V>();
      }
      SelectSymbols(to[begin], t, at + begin, end - begin, offsets[begin]);
      end = begin;
    }
  }

  // Merges the escapes' bytes, in Spare, with the symbols, by a tree of Selects that has a level
  // for each bit row. It goes from the highest code down, and keeps unfinished branches on a stack.
  __aicore__ inline void SelectSymbols(const Halves& to, uint32_t t, uint32_t at, uint32_t count,
                                       const Halves& bottom) const {
    const BitRows& rows = tiers_[t].rows;
    const Halves spare = As<half>(ub_.Get<Spare>());
    Halves stack[kMaxWidth];
    stack[0] = rows.count == 1 ? to : bottom;
    for (uint32_t depth = 1; depth < rows.count; ++depth) stack[depth] = spare[(depth - 1) * count];
    const uint32_t byte = at / kByteBits;
    uint32_t depth = 0;
    for (uint32_t leaf = 1U << (rows.count - 1); leaf-- > 0; ++depth) {
      if (depth == 0 && !EscapesAlike(t)) {
        AscendC::Select(stack[0], rows.Row(0)[byte], spare, Symbol(2 * leaf),
                        AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
      } else {
        Choose(stack[depth], rows.Row(0)[byte], ub_.Get<OddSymbols>()[leaf * kLanesPerBlock],
               Symbol(2 * leaf), count);
      }
      AscendC::PipeBarrier<PIPE_V>();
      for (uint32_t bit = 1; bit < rows.count && leaf % (1U << bit) == 0; ++bit, --depth) {
        AscendC::Select(bit + 1 == rows.count ? to : stack[depth - 1], rows.Row(bit)[byte],
                        stack[depth - 1], stack[depth], AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE,
                        count);
        AscendC::PipeBarrier<PIPE_V>();
      }
    }
  }

  Memory& ub_;
  GlobalBytes table_;
  InputRing<uint8_t, 1> staging_;  // The next section loads while the last tile is joined.
  bool has_alphabet_;
  bool holds_ranks_ = false;
  BitRows low_bits_{};
  Tier tiers_[kMaxTiers]{};
  uint32_t tier_count_ = 0;
  uint32_t symbols_at_ = 0;
  uint32_t spread_from_ = 0;  // The ranked word whose offsets start Tile.
  ByteTensor rest_;
  bool constant_rest_ = false;
  uint8_t rest_byte_ = 0;
};

}  // namespace hans_npu::dense::on_a2::decoding
