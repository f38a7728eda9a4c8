// Loads a core's blocks, and deals their words into planes.
#pragma once

#include <cstdint>

#include "hans_npu/dense_plan.h"
#include "hans_npu/split.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/a2/encode_map.h"
#include "op_kernel/dense/a2/offsets.h"

namespace hans_npu::dense::on_a2::encoding {

// A part is 16 bits of a word, so two planes, or all of a one-byte word. UB cannot hold a block of
// wide words, so it is read once for each part.
class Dealer {
 public:
  __aicore__ inline Dealer(Memory& ub, GM_ADDR x, const EncodePlan& plan, GM_ADDR table_bytes,
                           const Table& table)
      : ub_(ub),
        x_(x),
        layout_(plan.layout),
        words_(plan.words),
        parts_(CeilDiv(plan.layout.word_bytes, 2)),
        offsets_(ub.Get<ColumnOffsets>(), As<uint8_t>(ub.Get<Scratch>()), table_bytes, table,
                 plan.layout.arrangement, -1),
        input_(ub.Get<Input>(), kTileBytes) {
    FillBlock(ub.Get<SecondPlaneMask>(), 0x807F);
    FillBlock(ub.Get<HalfTopPlaneMask>(), 0x7C07);
  }

  // Every plane of these blocks must then be reached, in order.
  __aicore__ inline void Start(const Share& blocks) {
    next_block_ = blocks.begin;
    end_block_ = blocks.end;
    FetchNext();
    FetchNext();
  }

  __aicore__ inline void Reach(uint64_t block, uint32_t plane) {
    if (plane % 2 != 0) return;
    const uint32_t part = plane / 2;
    const uint32_t words = WordsInBlock(words_, block);
    const Lanes parts = ub_.Get<PartsAndBeyond>();
    for (uint32_t at = 0; at < words; at += TileWords()) {
      const uint32_t count = Lesser(words - at, TileWords());
      const ByteTensor tile = input_.BeginUse();
      if (layout_.word_bytes == 1) {
        Widen(parts[at], tile, ub_.Get<Scratch>()[at], count);
      } else if (parts_ == 1) {
        offsets_.Apply(parts[at], As<int16_t>(tile), block * kBlockWords + at, count);
      } else {
        PickPart(parts[at], As<int16_t>(tile), part, count);
        AscendC::PipeBarrier<PIPE_V>();
      }
      input_.EndUse();
      FetchNext();
    }
    if (parts_ > 1 && IsHead(part)) offsets_.Apply(parts, parts, block * kBlockWords, words);
    AscendC::PipeBarrier<PIPE_V>();
  }

  // Puts a plane of the part last read in List, as halves. Each is the high byte of a product.
  __aicore__ inline void Deal(uint32_t plane, uint32_t words) const {
    const Lanes list = ub_.Get<List>();
    const Lanes scratch = ub_.Get<Scratch>();
    Lanes from = ub_.Get<Parts>();
    const bool is_half = layout_.arrangement == Arrangement::kHalf;
    const bool upper = plane % 2 == 1;
    int16_t factor = upper ? 0x0001 : 0x0100;
    if (layout_.arrangement == Arrangement::kMiniFloat) factor = 0x0202;
    if (IsHead(plane / 2)) {
      if (is_half && !upper) {
        // Arithmetic, so the sign stays, and the mantissa's top seven bits lie as a wide float's
        // do.
        AscendC::ShiftRight(list, from, int16_t{3}, static_cast<int32_t>(words));
        AscendC::PipeBarrier<PIPE_V>();
        from = list;
      }
      if (is_half || !upper) {
        KeepBits(scratch, from, upper ? ub_.Get<HalfTopPlaneMask>() : ub_.Get<SecondPlaneMask>(),
                 words);
        AscendC::PipeBarrier<PIPE_V>();
        from = scratch;
        factor = upper ? 0x0102 : 0x0101;
      } else {
        factor = 0x0002;
      }
    }
    if (factor != 1) {
      AscendC::Muls(list, from, factor, words);
      AscendC::PipeBarrier<PIPE_V>();
      from = list;
    }
    ShiftDown(scratch, from, kByteBits, words);
    AscendC::PipeBarrier<PIPE_V>();
    Convert(As<half>(list), scratch, words);
  }

 private:
  __aicore__ inline uint32_t TileWords() const { return kTileBytes / layout_.word_bytes; }

  __aicore__ inline bool IsHead(uint32_t part) const {
    return HasOffsets(layout_.arrangement) && part + 1 == parts_;
  }

  __aicore__ inline void PickPart(const Lanes& to, const Lanes& words, uint32_t part,
                                  uint32_t count) const {
    // GatherMask's own patterns: 1 and 2 keep one lane of every two, and 3 to 6 one of every four.
    const auto pattern = static_cast<uint8_t>(parts_ - 1 + part);
    uint64_t kept = 0;
    AscendC::GatherMask(to, words, pattern, false, 0,
                        {1, RepeatsFor(count * parts_), kRepeatBlocks, 0}, kept);
  }

  __aicore__ inline void FetchNext() {
    if (next_block_ == end_block_) return;
    const uint32_t words = WordsInBlock(words_, next_block_);
    const uint32_t count = Lesser(words - next_at_, TileWords());
    Load(input_, x_ + (next_block_ * kBlockWords + next_at_) * layout_.word_bytes,
         count * layout_.word_bytes);
    next_at_ += count;
    if (next_at_ < words) return;
    next_at_ = 0;
    next_part_ = (next_part_ + 1) % parts_;
    if (next_part_ == 0) ++next_block_;
  }

  Memory& ub_;
  GM_ADDR x_;
  Layout layout_;
  uint64_t words_;
  uint32_t parts_;
  Offsets offsets_;
  InputRing<uint8_t> input_;
  // The tile to fetch next, two ahead of the one being read.
  uint64_t next_block_ = 0;
  uint64_t end_block_ = 0;
  uint32_t next_part_ = 0;
  uint32_t next_at_ = 0;
};

}  // namespace hans_npu::dense::on_a2::encoding
