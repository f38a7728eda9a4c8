// The encoding kernel. EncodePlan says how its rounds place the blocks. Each chip has a Coder of
// its own, which names its Dealer and its map of UB.
#pragma once

#include <cstdint>

#include "hans_npu/dense_plan.h"
#include "hans_npu/split.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/ledger.h"
#include "op_kernel/dense/pack.h"

namespace hans_npu::dense::encoding {

template <typename Coder>
class Encoder {
  using Memory = typename Coder::Memory;
  using Books = typename Coder::Books;

 public:
  __aicore__ inline Encoder(Memory& ub, GM_ADDR x, GM_ADDR table_bytes, GM_ADDR stream,
                            GM_ADDR workspace, const EncodePlan& plan, const Table& table)
      : ub_(ub),
        plan_(plan),
        table_(table),
        core_(AscendC::GetBlockIdx()),
        stream_(stream),
        workspace_(workspace),
        slab_(workspace + SlabAt(plan, core_)),
        dealer_(ub, x, plan, table_bytes, table),
        packer_(ub, table_bytes, table, plan.layout.word_bytes),
        relay_(ub.template Get<typename Coder::Relay>(), kRelayBytes) {}

  __aicore__ inline void WriteBlocks() {
    const uint64_t blocks = BlockCount(plan_.words);
    const uint64_t round_blocks = uint64_t{plan_.cores} * plan_.share_blocks;
    for (uint64_t first = 0, round = 0; first < blocks; first += round_blocks, ++round) {
      const Split split{Lesser(blocks - first, round_blocks), 1, plan_.cores, 1};
      const Share share = ShareOf(split, core_);
      const Share own{first + share.begin, first + share.end};
      const uint32_t bytes = FillSlab(own);
      Place(own, bytes, AgreeOnPlace(workspace_ + round % 2 * kSizeListBytes, bytes));
    }
  }

  // Follows WriteBlocks, on one core.
  __aicore__ inline void WriteFront(GM_ADDR table_bytes, GM_ADDR size) {
    const uint32_t table_end = kHeaderBytes + table_.bytes;
    ub_.template Get<typename Books::Header>().SetValue(
        0, Signature(plan_.layout, table_.alphabet_at != 0));
    ub_.template Get<typename Books::Header>().SetValue(1, plan_.words);
    ub_.template Get<typename Books::Padding>().SetValue(0, uint64_t{0});
    ub_.template Get<typename Books::StreamSize>().SetValue(
        0, BlocksAt(table_.bytes, plan_.words) + placed_);
    Fence<HardEvent::S_MTE3>();
    StoreBytes(stream_, ub_.template Get<typename Books::Header>(), kHeaderBytes);
    if (IndexAt(table_.bytes) > table_end) {
      StoreBytes(stream_ + table_end, ub_.template Get<typename Books::Padding>(),
                 IndexAt(table_.bytes) - table_end);
    }
    StoreBytes(size, ub_.template Get<typename Books::StreamSize>(), sizeof(uint64_t));
    Move(stream_ + kHeaderBytes, table_bytes, table_.bytes);
  }

 private:
  // Returns the bytes used. The entries' ends count from the start of the slab.
  __aicore__ inline uint32_t FillSlab(const Share& blocks) {
    dealer_.Start(blocks);
    uint32_t bytes = 0;
    for (uint64_t block = blocks.begin; block < blocks.end; ++block) {
      uint64_t modes = 0;
      for (uint32_t plane = 0; plane < plan_.layout.word_bytes; ++plane) {
        dealer_.Reach(block, plane);
        Section section;
        packer_.Pack(slab_ + bytes, dealer_, plane, WordsInBlock(plan_.words, block), section);
        bytes += section.bytes;
        modes |= ModeField(section.mode, plane);
      }
      entries_[block - blocks.begin] = modes | bytes;
    }
    return bytes;
  }

  // Where this core's slab belongs, counted from the first block. Every core calls it each round.
  __aicore__ inline uint64_t AgreeOnPlace(GM_ADDR size_list, uint64_t bytes) {
    ub_.template Get<typename Books::OwnSize>().SetValue(0, bytes);
    Fence<HardEvent::S_MTE3>();
    StoreBytes(size_list + core_ * sizeof(uint64_t), ub_.template Get<typename Books::OwnSize>(),
               sizeof(uint64_t));
    AscendC::SyncAll();
    const auto sizes = ub_.template Get<typename Books::SlabSizes>();
    LoadBytes(sizes, size_list, plan_.cores * sizeof(uint64_t));
    Fence<HardEvent::MTE2_S>();
    uint64_t place = 0;
    for (uint32_t core = 0; core < plan_.cores; ++core) {
      if (core == core_) place = placed_;
      placed_ += sizes.GetValue(core);
    }
    return place;
  }

  __aicore__ inline void Place(const Share& blocks, uint32_t bytes, uint64_t place) {
    const auto count = static_cast<uint32_t>(blocks.end - blocks.begin);
    if (count == 0) return;
    Move(stream_ + BlocksAt(table_.bytes, plan_.words) + place, slab_, bytes);
    const auto index = ub_.template Get<typename Books::IndexEntries>();
    for (uint32_t block = 0; block < count; ++block) index.SetValue(block, entries_[block] + place);
    Fence<HardEvent::S_MTE3>();
    StoreBytes(stream_ + IndexAt(table_.bytes) + blocks.begin * kEntryBytes, index,
               count * kEntryBytes);
    // Holds every pipe: the relay borrowed the vector unit's memory, and the S_MTE3 flag must be
    // clear before it is set again.
    Fence<HardEvent::MTE3_S>();
  }

  __aicore__ inline void Move(GM_ADDR to, GM_ADDR from, uint32_t bytes) {
    for (uint32_t at = 0; at < bytes; at += kRelayBytes) {
      const uint32_t count = Lesser(bytes - at, kRelayBytes);
      LoadBytes(relay_.BeginFill(), from + at, count);
      Store(relay_, to + at, count);
    }
  }

  Memory& ub_;
  const EncodePlan& plan_;
  const Table& table_;
  uint32_t core_;
  GM_ADDR stream_;
  GM_ADDR workspace_;
  GM_ADDR slab_;
  typename Coder::Dealer dealer_;
  Packer<Coder> packer_;
  RelayRing<uint8_t> relay_;
  uint64_t placed_ = 0;  // By all cores, in the rounds so far.
  uint64_t entries_[kMaxShareBlocks]{};
};

template <typename Coder>
__aicore__ inline void Run(GM_ADDR x, GM_ADDR table_bytes, GM_ADDR stream, GM_ADDR size,
                           GM_ADDR workspace, const EncodePlan& plan) {
  typename Coder::Memory ub;
  Table table;
  ParseTable(GlobalBytes(table_bytes), kTableBytes, plan.layout, table);
  if (AlphabetFollows(GlobalBytes(table_bytes), kTableBytes, plan.layout, table))
    AddAlphabet(table);
  Encoder<Coder> encoder(ub, x, table_bytes, stream, workspace, plan, table);
  encoder.WriteBlocks();
  // The last core never has more blocks than another.
  if (AscendC::GetBlockIdx() + 1 == plan.cores) encoder.WriteFront(table_bytes, size);
}

}  // namespace hans_npu::dense::encoding
