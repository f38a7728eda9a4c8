// The encoding kernel. EncodePlan says how its rounds place the blocks.
//
// `Steps` has a chip's Finder and Summer, and the Memory that holds them after `Shared`.
#pragma once

#include <cstdint>

#include "hans_npu/delta_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/delta/blocks.h"
#include "op_kernel/delta/every_word.h"
#include "op_kernel/delta/meeting.h"

namespace hans_npu::delta::encoding {

// A slot holds a block's old words and, in the other bank groups, its new ones.
constexpr uint32_t kNowAt = kBlockBytes + a2::kRepeatBytes;
constexpr uint32_t kSlotBytes = kNowAt + kBlockBytes;
using Slots = Region<uint8_t, 2 * kSlotBytes, UbStart>;
// Each of three sections starts on a block of UB.
using Coded = Region<uint8_t, kBlockBytes + 3 * a2::kBlockBytes, Slots>;
using Entries = Region<Entry, kMaxShareBlocks, Coded>;
using Reports = Region<uint64_t, Meeting::kFields, Entries>;
// The header, then the stream's size and the floor under a dense stream's.
using Results = Region<uint64_t, 6, Reports>;
using Shared = Results;

template <typename Steps>
class Encoder {
  using Memory = typename Steps::Memory;

 public:
  __aicore__ inline Encoder(Memory& ub, GM_ADDR x, GM_ADDR base, GM_ADDR stream, GM_ADDR workspace,
                            const EncodePlan& plan)
      : ub_(ub),
        plan_(plan),
        shape_(ShapeOf(plan.layout)),
        core_(AscendC::GetBlockIdx()),
        x_(x),
        base_(base),
        stream_(stream),
        slab_(workspace + SlabAt(plan, core_)),
        coded_(ub.template Get<Coded>()),
        slots_(ub.template Get<Slots>(), kSlotBytes),
        finder_(ub, plan.layout.word_bytes),
        summer_(ub),
        meeting_(ub.template Get<Reports>(), workspace, plan.cores),
        size_(BlocksAt(plan.bytes)) {}

  __aicore__ inline void WriteBody() {
    const uint64_t blocks = BlockCount(plan_.bytes);
    const uint64_t round_blocks = uint64_t{plan_.cores} * plan_.share_blocks;
    for (uint64_t first = 0; first < blocks; first += round_blocks) {
      const Share share = BlocksOfCore(Lesser(blocks - first, round_blocks), plan_.cores);
      const uint32_t bytes = FillSlab(first + share.begin, first + share.end);
      meeting_.Tell(Report::kBytes, bytes);
      meeting_.Meet();
      size_ += meeting_.Sum(Report::kBytes, 0, core_);
      MoveSlab(stream_ + size_, bytes);
      size_ += meeting_.Sum(Report::kBytes, core_, plan_.cores);
    }
  }

  // The checksum reads the body back, once every core has placed its part.
  __aicore__ inline void WriteHeader(GM_ADDR sizes) {
    meeting_.Tell(Report::kDenseFloor, dense_floor_);
    meeting_.Tell(Report::kBase, summer_.Take());
    AscendC::SyncAll();
    AddShare(summer_, slots_, stream_ + kHeaderBytes, size_ - kHeaderBytes, plan_.cores);
    meeting_.Tell(Report::kBody, summer_.Take());
    meeting_.Meet();
    if (core_ != 0) return;
    const uint64_t words = plan_.bytes / plan_.layout.word_bytes;
    const Header header =
        MakeHeader(plan_.layout, Form::kChanges, words, meeting_.Fingerprint(Report::kBase),
                   meeting_.Fingerprint(Report::kBody), size_ - kHeaderBytes);
    const auto results = ub_.template Get<Results>();
    results.SetValue(0, header.signature);
    results.SetValue(1, header.words);
    results.SetValue(2, header.base);
    results.SetValue(3, header.checksum);
    results.SetValue(4, size_);
    results.SetValue(5, DenseFloor(words) + meeting_.Sum(Report::kDenseFloor, 0, plan_.cores));
    Fence<HardEvent::S_MTE3>();
    StoreBytes(stream_, results, kHeaderBytes);
    StoreBytes(sizes, results[4], 2 * sizeof(uint64_t));
  }

 private:
  // Also writes these blocks' part of the index. Returns the bytes used.
  __aicore__ inline uint32_t FillSlab(uint64_t begin, uint64_t end) {
    if (begin == end) return 0;
    const auto entries = ub_.template Get<Entries>();
    uint32_t used = 0;
    Fetch(begin);
    for (uint64_t block = begin; block < end; ++block) {
      if (block + 1 < end) Fetch(block + 1);
      const uint32_t size = EncodeBlock(block, slab_ + used);
      entries.SetValue(block - begin, static_cast<Entry>(size));
      used += size;
    }
    Fence<HardEvent::MTE3_S>();
    Fence<HardEvent::S_MTE3>();
    StoreBytes(stream_ + kHeaderBytes + begin * sizeof(Entry), entries,
               (end - begin) * sizeof(Entry));
    Fence<HardEvent::MTE3_S>();
    return used;
  }

  __aicore__ inline void Fetch(uint64_t block) {
    const Room slot = slots_.BeginFill();
    LoadBytes(slot, base_ + block * kBlockBytes, BytesInBlock(plan_.bytes, block));
    LoadBytes(slot[kNowAt], x_ + block * kBlockBytes, BytesInBlock(plan_.bytes, block));
    slots_.EndFill();
  }

  __aicore__ inline uint32_t EncodeBlock(uint64_t block, GM_ADDR to) {
    const uint32_t bytes = BytesInBlock(plan_.bytes, block);
    const Room old = slots_.BeginUse();
    const Room now = old[kNowAt];
    finder_.Start(old, now, bytes);
    // The scalar unit codes the changes while the vector unit sums the base.
    marked_.Set();
    summer_.Add(old, bytes, block);
    marked_.Wait();
    if (bytes >= kProbeBytes) {
      const auto cells = As<uint64_t>(now);
      dense_floor_ += DenseFloorOfBlock(plan_.layout, bytes, cells.GetValue(0), cells.GetValue(1));
    }
    const uint32_t size = Lesser(Code(old, now, bytes, to), bytes);
    if (size == bytes) {
      StoreBytes(to, now, bytes);
      Fence<HardEvent::MTE3_S>();
    }
    Fence<HardEvent::S_V>();
    slots_.EndUse();
    return size;
  }

  // Returns the code's size, and stores it if that is below `bytes`.
  __aicore__ inline uint32_t Code(const Room& old, const Room& now, uint32_t bytes, GM_ADDR to) {
    const Survey found = finder_.Measure();
    if (found.count == 0) return 0;
    Fence<HardEvent::MTE3_S>();
    if (found.count > MostListed(bytes / plan_.layout.word_bytes)) {
      return CodeEveryWord(old, now, bytes, to);
    }

    const ListHead head = FitList(found.count, found.gap_lengths, found.step_lengths, shape_.bits);
    BitWriter writer(coded_, 0, kBlockBytes);
    PutListHead(writer, head);
    uint32_t gap = 0;
    uint64_t step = 0;
    for (auto changes = finder_.Follow(); changes.Next(gap, step);) {
      PutGolomb<Bits>(writer, gap, head.gap_order);
      PutGolomb<Bits>(writer, step, head.step_order);
    }
    const uint32_t size = writer.Finish();
    if (size >= bytes) return size;
    Fence<HardEvent::S_MTE3>();
    StoreBytes(to, coded_, size);
    return size;
  }

  // A first pass stores nothing, and finds where the sections go.
  __aicore__ inline uint32_t CodeEveryWord(const Room& old, const Room& now, uint32_t bytes,
                                           GM_ADDR to) {
    uint32_t at[4] = {0, 0, 0, 0};
    uint32_t sizes[3] = {0, 0, 0};
    for (uint32_t pass = 0; pass < 2; ++pass) {
      SectionWriters writers = {BitWriter(coded_, at[0], at[1] - at[0]),
                                BitWriter(coded_, at[1], at[2] - at[1]),
                                BitWriter(coded_, at[2], at[3] - at[2])};
      writers.runs.Put(SectionsHead(Greater(sizes[0], kSectionsAt) - kSectionsAt, sizes[1]),
                       8 * kSectionsAt);
      const Words olds(old, plan_.layout.word_bytes);
      const Words nows(now, plan_.layout.word_bytes);
      const uint32_t count = bytes / plan_.layout.word_bytes;
      if (shape_.mantissa == 0) {
        PutEveryWord<IntegerLine<uint64_t>>(shape_, olds, nows, count, writers);
      } else {
        PutEveryWord<FloatLine<uint64_t>>(shape_, olds, nows, count, writers);
      }
      sizes[0] = writers.runs.Finish();
      sizes[1] = writers.lows.Finish();
      sizes[2] = writers.dropped.Finish();
      if (sizes[0] + sizes[1] + sizes[2] >= bytes) return bytes;
      for (uint32_t s = 0; s < 3; ++s) at[s + 1] = at[s] + RoundUp(sizes[s], a2::kBlockBytes);
    }
    Fence<HardEvent::S_MTE3>();
    uint32_t size = 0;
    for (uint32_t s = 0; s < 3 && sizes[s] != 0; size += sizes[s++]) {
      StoreBytes(to + size, coded_[at[s]], sizes[s]);
    }
    return size;
  }

  __aicore__ inline void MoveSlab(GM_ADDR to, uint32_t bytes) {
    for (uint32_t at = 0; at < bytes; at += kBlockBytes) {
      const uint32_t count = Lesser(bytes - at, kBlockBytes);
      LoadBytes(coded_, slab_ + at, count);
      Fence<HardEvent::MTE2_MTE3>();
      StoreBytes(to + at, coded_, count);
      Fence<HardEvent::MTE3_MTE2>();
    }
  }

  Memory& ub_;
  const EncodePlan& plan_;
  WordShape shape_;
  uint32_t core_;
  GM_ADDR x_;
  GM_ADDR base_;
  GM_ADDR stream_;
  GM_ADDR slab_;
  Room coded_;
  InputRing<uint8_t> slots_;
  Event<HardEvent::V_S> marked_;
  typename Steps::Finder finder_;
  typename Steps::Summer summer_;
  Meeting meeting_;
  uint64_t size_;  // Of the stream, after the rounds so far.
  uint64_t dense_floor_ = 0;
};

template <typename Steps>
__aicore__ inline void Run(GM_ADDR x, GM_ADDR base, GM_ADDR stream, GM_ADDR sizes,
                           GM_ADDR workspace, const EncodePlan& plan) {
  typename Steps::Memory ub;
  Encoder<Steps> encoder(ub, x, base, stream, workspace, plan);
  encoder.WriteBody();
  encoder.WriteHeader(sizes);
}

}  // namespace hans_npu::delta::encoding
