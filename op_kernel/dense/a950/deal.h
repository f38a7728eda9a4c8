// The encoder's map of UB, and the step that loads a core's blocks and deals them into planes.
#pragma once

#include <cstdint>

#include "hans_npu/dense_plan.h"
#include "hans_npu/split.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/dense/a950/table.h"
#include "op_kernel/dense/a950/words.h"
#include "op_kernel/dense/ledger.h"

namespace hans_npu::dense::on_a950::encoding {

using Planes = Region<uint8_t, kMaxPlanes * kBlockWords, UbStart>;
// Each step reads one of the two, or a plane, and writes the other.
using Lists = Region<uint8_t, 2 * kBlockWords, Planes>;
using TableBytes = Region<uint8_t, TableInUb::kBytes, Lists>;
using Ranks = Region<uint8_t, kAlphabetBytes, TableBytes>;  // Of each byte.
using Input = Region<uint8_t, 2 * kTileBytes, Ranks>;
using Sections = Region<uint8_t, 2 * kStagingBytes, Input>;
using Difference = Region<uint16_t, 1, Sections>;
using Books = Ledger<Difference>;

// Between rounds, when the vector unit is idle.
using Relay = Region<uint8_t, 2 * kRelayBytes, UbStart>;
static_assert(Relay::kEnd <= Planes::kEnd);

using Memory = Ub<Books::StreamSize, a950::kUbBudget>;

class Dealer {
 public:
  __aicore__ inline Dealer(Memory& ub, GM_ADDR x, const EncodePlan& plan, GM_ADDR table_bytes,
                           const Table& table)
      : planes_(Pointer<uint8_t>(ub.Get<Planes>())),
        x_(x),
        layout_(plan.layout),
        words_(plan.words),
        table_(ub.Get<TableBytes>(), table_bytes, table, plan.layout.arrangement),
        input_(ub.Get<Input>(), kTileBytes) {}

  // Every plane of these blocks must then be reached, in order.
  __aicore__ inline void Start(const Share& blocks) {
    next_word_ = blocks.begin * kBlockWords;
    end_word_ = Lesser(blocks.end * kBlockWords, words_);
    FetchNext();
    FetchNext();
  }

  // All of a block's planes are dealt with its first.
  __aicore__ inline void Reach(uint64_t block, uint32_t plane) {
    if (plane != 0) return;
    const uint32_t words = WordsInBlock(words_, block);
    for (uint32_t at = 0; at < words; at += TileWords()) {
      CallFor<DealWords>(layout_, Pointer<uint8_t>(input_.BeginUse()), planes_ + at,
                         table_.Offsets(block * kBlockWords + at),
                         RegistersFor(Lesser(words - at, TileWords())));
      input_.EndUse();
      FetchNext();
    }
  }

  __aicore__ inline BytePointer Plane(uint32_t plane) const {
    return planes_ + plane * kBlockWords;
  }

 private:
  __aicore__ inline uint32_t TileWords() const { return kTileBytes / layout_.word_bytes; }

  __aicore__ inline void FetchNext() {
    if (next_word_ >= end_word_) return;
    const auto count = static_cast<uint32_t>(Lesser<uint64_t>(end_word_ - next_word_, TileWords()));
    Load(input_, x_ + next_word_ * layout_.word_bytes, count * layout_.word_bytes);
    next_word_ += count;
  }

  BytePointer planes_;
  GM_ADDR x_;
  Layout layout_;
  uint64_t words_;
  TableInUb table_;
  InputRing<uint8_t> input_;
  // What is still to fetch, two tiles ahead of the one being dealt.
  uint64_t next_word_ = 0;
  uint64_t end_word_ = 0;
};

}  // namespace hans_npu::dense::on_a950::encoding
