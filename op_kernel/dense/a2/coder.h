// The steps of a section on an Atlas A2 or A3. Compare writes its bit rows, and GatherMask passes
// the escapes on to the next tier. The list is in List, as halves.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/a2/deal.h"
#include "op_kernel/dense/a2/encode_map.h"

namespace hans_npu::dense::on_a2::encoding {

// The nth code, from 0, in which `bit` is clear.
__aicore__ inline uint32_t CodeWithout(uint32_t bit, uint32_t nth) {
  return nth + (nth >> bit << bit);
}

class Coder {
 public:
  using Memory = encoding::Memory;
  using Books = encoding::Books;
  using Relay = encoding::Relay;
  using Sections = encoding::Sections;
  using Dealer = encoding::Dealer;

  __aicore__ inline Coder(Memory& ub, GM_ADDR table_bytes, const Table& table, uint32_t planes)
      : ub_(ub), bytes_(table_bytes), table_(table) {
    AscendC::Duplicate(As<half>(ub.Get<Two>()), HalfOf(2), kLanesPerBlock);
    for (uint32_t plane = 0; plane < planes; ++plane) {
      const PlaneCode& code = table.planes[plane];
      for (uint32_t tier = 0; tier < code.tiers; ++tier) {
        repeated_[plane][tier] = FindRepeats(code.symbols_at[tier], SymbolsOf(code.width[tier]));
      }
    }
    // AllEqual orders these stores before any use.
    for (uint32_t rank = 0; table.alphabet_at != 0 && rank < kAlphabetBytes; ++rank) {
      ub.Get<Ranks>().SetValue(bytes_[table.alphabet_at + rank],
                               HalfOf(static_cast<int32_t>(rank)));
    }
  }

  __aicore__ static inline void Start(const Dealer& dealer, uint32_t plane, uint32_t words) {
    dealer.Deal(plane, words);
  }

  __aicore__ static inline void StartAgain(const Dealer& dealer, uint32_t plane, uint32_t words) {
    dealer.Deal(plane, words);
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline bool AllEqual(uint32_t count) const {
    // A few entries nearly always settle it.
    constexpr uint32_t kProbes = 4;
    const Lanes list = ub_.Get<List>();
    Fence<HardEvent::V_S>();
    const int16_t first = list.GetValue(0);
    uint32_t probe = 1;
    while (probe <= kProbes && list.GetValue((count - 1) * probe / kProbes) == first) ++probe;
    if (probe > kProbes) MarkOthers(ub_.Get<Kept>(), Entries(), Entries().GetValue(0), count);
    Fence<HardEvent::S_V>();
    if (probe <= kProbes) return false;
    AscendC::PipeBarrier<PIPE_V>();
    const uint32_t others = Compress(ub_.Get<Scratch>(), list, ub_.Get<Kept>(), count);
    AscendC::PipeBarrier<PIPE_V>();
    return others == 0;
  }

  __aicore__ inline void TakeLowBits(const BitRows& rows) const {
    if (table_.alphabet_at != 0) {
      Translate(Entries(), ub_.Get<Ranks>(), As<int32_t>(ub_.Get<Scratch>()), kBlockWords / 2,
                rows.entries);
      AscendC::PipeBarrier<PIPE_V>();
    }
    if (rows.count > 0) SplitOff(rows);
  }

  __aicore__ inline uint32_t TakeTier(const BitRows& rows, uint32_t plane, uint32_t tier) const {
    const uint32_t symbols_at = table_.planes[plane].symbols_at[tier];
    const uint32_t repeats = repeated_[plane][tier];
    const uint32_t width = rows.count;
    const uint32_t words = rows.WordCount();
    PadEntries(rows.entries, HalfOf(bytes_[symbols_at]));
    // Row c marks the entries whose code is not c.
    const BitRows others{width == 1 ? rows.first : As<uint8_t>(ub_.Get<Scratch>()),
                         SymbolsOf(width), rows.entries};
    for (uint32_t code = 0; code < others.count; ++code) {
      const int32_t symbol = (repeats >> code & 1) != 0 ? -1 : bytes_[symbols_at + code];
      MarkOthers(others.Row(code), Entries(), HalfOf(symbol), rows.entries);
    }
    AscendC::PipeBarrier<PIPE_V>();
    // A code has a bit unless it is one of those that lack it.
    for (uint32_t nth = 1; nth < 1U << (width - 1); ++nth) {
      for (uint32_t bit = 0; bit < width; ++bit) {
        AscendC::And(rows.Words(bit), nth == 1 ? others.Words(0) : rows.Words(bit),
                     others.Words(CodeWithout(bit, nth)), words);
      }
      AscendC::PipeBarrier<PIPE_V>();
    }
    Lanes escapes = rows.Words(0);
    for (uint32_t bit = 1; bit < width; ++bit) {
      AscendC::And(As<int16_t>(ub_.Get<Kept>()), escapes, rows.Words(bit), words);
      AscendC::PipeBarrier<PIPE_V>();
      escapes = As<int16_t>(ub_.Get<Kept>());
    }
    const uint32_t kept = Compress(ub_.Get<List>(), ub_.Get<List>(), escapes, rows.entries);
    AscendC::PipeBarrier<PIPE_V>();
    return kept;
  }

  __aicore__ static inline void PutCount(const ByteTensor& counts, uint32_t tier, uint32_t count) {
    FillLanes(As<int16_t>(counts), static_cast<int16_t>(count), 1U << tier);
  }

  __aicore__ inline void TakeRest(const ByteTensor& to, uint32_t count) const {
    if (count > 0) Convert(to, Entries(), count);
    AscendC::PipeBarrier<PIPE_V>();
  }

 private:
  __aicore__ inline LocalTensor<half> Entries() const { return As<half>(ub_.Get<List>()); }

  // A bit for each code that no entry gets, because a lower one has the same symbol.
  __aicore__ inline uint16_t FindRepeats(uint32_t symbols_at, uint32_t symbols) const {
    uint16_t repeats = 0;
    for (uint32_t code = 1; code < symbols; ++code) {
      const uint8_t symbol = bytes_[symbols_at + code];
      for (uint32_t lower = 0; lower < code; ++lower) {
        if (bytes_[symbols_at + lower] == symbol) repeats |= 1U << code;
      }
    }
    return repeats;
  }

  // Runs on to the end of the last repeat, since Compare drops a part of one.
  __aicore__ static inline void MarkOthers(const ByteTensor& bits, const LocalTensor<half>& values,
                                           half value, uint32_t count) {
    AscendC::CompareScalar(bits, values, value, AscendC::CMPMODE::NE,
                           RoundUp(count, kLanesPerRepeat));
  }

  // Follows the last entry with a value that makes the rows' spare bits 0.
  __aicore__ inline void PadEntries(uint32_t count, half value) const {
    if (count % kByteBits == 0) return;
    const uint32_t used = count % kLanesPerBlock;
    FillLanes(Entries()[count - used], value, 0xFFFFU >> used << used);
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline void SplitOff(const BitRows& rows) const {
    // Compare takes no 16-bit integers, so each bit moves to the one that is set in a half of 2.
    constexpr uint32_t kBitOfTwo = 14;
    const Lanes bytes = ub_.Get<Scratch>();
    const Lanes moved = ub_.Get<List>();
    const uint32_t count = RoundUp(rows.entries, kByteBits);
    PadEntries(rows.entries, HalfOf(0));
    Convert(bytes, Entries(), count);
    for (uint32_t bit = 0; bit < rows.count; ++bit) {
      AscendC::PipeBarrier<PIPE_V>();
      ShiftUp(moved, bytes, kBitOfTwo - bit, count);
      AscendC::PipeBarrier<PIPE_V>();
      KeepBits(moved, moved, ub_.Get<Two>(), count);
      AscendC::PipeBarrier<PIPE_V>();
      MarkOthers(rows.Row(bit), As<half>(moved), HalfOf(0), count);
    }
    AscendC::PipeBarrier<PIPE_V>();
    ShiftDown(moved, bytes, rows.count, count);
    AscendC::PipeBarrier<PIPE_V>();
    ShiftUp(bytes, moved, rows.count, count);
    AscendC::PipeBarrier<PIPE_V>();
    Convert(Entries(), bytes, count);
    AscendC::PipeBarrier<PIPE_V>();
  }

  Memory& ub_;
  GlobalBytes bytes_;
  const Table& table_;
  uint16_t repeated_[kMaxPlanes][kMaxTiers]{};
};

}  // namespace hans_npu::dense::on_a2::encoding
