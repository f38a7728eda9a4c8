// The decoding kernel. All cores judge the delta and its base together, before any of them writes.
//
// `Steps` has a chip's Summer, which follows `Blocks`, its Patcher, and the Memory for both.
#pragma once

#include <cstdint>

#include "hans_npu/delta_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/delta/blocks.h"
#include "op_kernel/delta/every_word.h"
#include "op_kernel/delta/meeting.h"

namespace hans_npu::delta::decoding {

constexpr uint32_t kWindowEntries = 64;

using Front = Region<uint64_t, kHeaderBytes / sizeof(uint64_t), UbStart>;
using Result = Region<uint64_t, 1, Front>;
using Window = Region<Entry, kWindowEntries, Result>;
using Reports = Region<uint64_t, Meeting::kFields, Window>;
// While checking:
using Blocks = Region<uint8_t, 2 * kBlockBytes, Reports>;
// While applying, a slot holds a block's words and then its code:
using Slots = Region<uint8_t, 4 * kBlockBytes, Reports>;

// Tells the meeting the sums of this core's shares of two buffers.
template <typename Steps>
__aicore__ inline void TellSums(typename Steps::Memory& ub, Meeting& meeting, uint32_t cores,
                                GM_ADDR base, uint64_t base_bytes, GM_ADDR body,
                                uint64_t body_bytes) {
  InputRing<uint8_t> ring(ub.template Get<Blocks>(), kBlockBytes);
  typename Steps::Summer summer(ub);
  AddShare(summer, ring, base, base_bytes, cores);
  meeting.Tell(Report::kBase, summer.Take());
  AddShare(summer, ring, body, body_bytes, cores);
  meeting.Tell(Report::kBody, summer.Take());
}

template <typename Steps>
__aicore__ inline void RunFingerprint(GM_ADDR x, GM_ADDR value, GM_ADDR workspace,
                                      const FingerprintPlan& plan) {
  typename Steps::Memory ub;
  const auto cores = static_cast<uint32_t>(plan.cores);
  Meeting meeting(ub.template Get<Reports>(), workspace, cores);
  TellSums<Steps>(ub, meeting, cores, x, plan.bytes, x, 0);
  meeting.Meet();
  if (AscendC::GetBlockIdx() != 0) return;
  ub.template Get<Result>().SetValue(0, meeting.Fingerprint(Report::kBase));
  Fence<HardEvent::S_MTE3>();
  StoreBytes(value, ub.template Get<Result>(), sizeof(uint64_t));
}

template <typename Steps>
class Decoder {
  using Memory = typename Steps::Memory;

 public:
  __aicore__ inline Decoder(Memory& ub, GM_ADDR stream, GM_ADDR base, GM_ADDR workspace,
                            const DecodePlan& plan)
      : ub_(ub),
        plan_(plan),
        shape_(ShapeOf(plan.layout)),
        stream_(stream),
        base_(base),
        share_(BlocksOfCore(BlockCount(plan.bytes), plan.cores)),
        meeting_(ub.template Get<Reports>(), workspace, plan.cores) {}

  // The same on every core.
  __aicore__ inline Verdict Judge() {
    if (plan_.stream_bytes < BlocksAt(plan_.bytes)) return Verdict::kDamaged;
    const auto front = ub_.template Get<Front>();
    LoadBytes(front, stream_, kHeaderBytes);
    const bool checks = plan_.task != Task::kApply;
    if (checks) {
      TellSums<Steps>(ub_, meeting_, plan_.cores, base_, plan_.bytes, stream_ + kHeaderBytes,
                      plan_.stream_bytes - kHeaderBytes);
    }
    meeting_.Tell(Report::kBytes, BytesOfShare());
    meeting_.Meet();

    const Header header = {front.GetValue(0), front.GetValue(1), front.GetValue(2),
                           front.GetValue(3)};
    const Form form = header.signature >> kFormShift == 0 ? Form::kChanges : Form::kWhole;
    const Header due =
        MakeHeader(plan_.layout, form, plan_.bytes / plan_.layout.word_bytes, header.base,
                   meeting_.Fingerprint(Report::kBody), plan_.stream_bytes - kHeaderBytes);
    const uint64_t size = BlocksAt(plan_.bytes) + meeting_.Sum(Report::kBytes, 0, plan_.cores);
    if (header.signature != due.signature || header.words != due.words ||
        (form == Form::kChanges && size != plan_.stream_bytes) ||
        (checks && header.checksum != due.checksum)) {
      return Verdict::kDamaged;
    }
    if (checks && header.base != meeting_.Fingerprint(Report::kBase)) return Verdict::kWrongBase;
    return form == Form::kWhole ? Verdict::kWhole : Verdict::kChanges;
  }

  __aicore__ inline void Apply(GM_ADDR out) {
    Ring<uint8_t, HardEvent::MTE2_S, HardEvent::MTE3_MTE2, 2> slots(ub_.template Get<Slots>(),
                                                                    2 * kBlockBytes);
    GM_ADDR coded =
        stream_ + BlocksAt(plan_.bytes) + meeting_.Sum(Report::kBytes, 0, AscendC::GetBlockIdx());
    // Each block is fetched while the one before it is patched.
    uint64_t fetched = share_.end;
    uint32_t fetched_size = 0;
    for (uint64_t block = share_.begin; block <= share_.end; ++block) {
      const uint32_t size = block < share_.end ? SizeOf(block) : 0;
      if (block < share_.end) {
        if (size == 0 && plan_.in_place != 0) continue;
        Fetch(slots.BeginFill(), block, coded, size);
        slots.EndFill();
        coded += size;
      }
      if (fetched < share_.end) {
        const uint32_t bytes = BytesInBlock(plan_.bytes, fetched);
        const Room slot = slots.BeginUse();
        if (fetched_size != 0 && fetched_size != bytes) Patch(slot, bytes, fetched_size);
        Fence<HardEvent::MTE3_S>();
        Fence<HardEvent::S_MTE3>();
        StoreBytes(out + fetched * kBlockBytes, slot, bytes);
        slots.EndUse();
      }
      fetched = block;
      fetched_size = size;
    }
  }

 private:
  // Blocks of the share are asked for in order.
  __aicore__ inline uint32_t SizeOf(uint64_t block) {
    const uint64_t at = (block - share_.begin) % kWindowEntries;
    if (at == 0) {
      Fence<HardEvent::S_MTE2>();
      LoadBytes(ub_.template Get<Window>(), stream_ + kHeaderBytes + block * sizeof(Entry),
                Lesser<uint64_t>(kWindowEntries, share_.end - block) * sizeof(Entry));
      Fence<HardEvent::MTE2_S>();
    }
    return ub_.template Get<Window>().GetValue(at);
  }

  // A block that is larger than its words makes the sum larger than the stream.
  __aicore__ inline uint64_t BytesOfShare() {
    uint64_t sum = 0;
    for (uint64_t block = share_.begin; block < share_.end; ++block) {
      const uint32_t size = SizeOf(block);
      if (size > BytesInBlock(plan_.bytes, block)) return plan_.stream_bytes;
      sum += size;
    }
    return sum;
  }

  __aicore__ inline void Fetch(const Room& slot, uint64_t block, GM_ADDR coded, uint32_t size) {
    const uint32_t bytes = BytesInBlock(plan_.bytes, block);
    LoadBytes(slot, size == bytes ? coded : base_ + block * kBlockBytes, bytes);
    if (size != 0 && size != bytes) LoadBytes(slot[kBlockBytes], coded, size);
  }

  __aicore__ inline void Patch(const Room& slot, uint32_t bytes, uint32_t size) {
    const Words words(slot, plan_.layout.word_bytes);
    const uint32_t count = bytes / plan_.layout.word_bytes;
    const Room coded = slot[kBlockBytes];
    BitReader reader(coded, 0, size);
    if ((reader.Peek() & 1) == kListedKind) {
      const ListHead head = TakeListHead(reader);
      typename Steps::Patcher patcher(ub_, slot, plan_.layout.word_bytes);
      for (uint32_t change = 0, at = 0; change < head.count; ++change, ++at) {
        const uint64_t gap = TakeGolomb<Bits>(reader, head.gap_order);
        if (gap >= count - at) break;
        at += static_cast<uint32_t>(gap);
        patcher.Add(at, DifferenceOf(TakeGolomb<Bits>(reader, head.step_order)));
      }
      patcher.Finish();
    } else if (shape_.mantissa == 0) {
      TakeEveryWord<IntegerLine<uint64_t>>(shape_, coded, size, words, count);
    } else {
      TakeEveryWord<FloatLine<uint64_t>>(shape_, coded, size, words, count);
    }
  }

  Memory& ub_;
  const DecodePlan& plan_;
  WordShape shape_;
  GM_ADDR stream_;
  GM_ADDR base_;
  Share share_;
  Meeting meeting_;
};

// Adds the verdict to `status`, which may be null. Only changes, whose verdict is 0, are applied.
template <typename Steps>
__aicore__ inline void Run(GM_ADDR stream, GM_ADDR base, GM_ADDR out, GM_ADDR workspace,
                           GM_ADDR status, const DecodePlan& plan) {
  typename Steps::Memory ub;
  Decoder<Steps> decoder(ub, stream, base, workspace, plan);
  const Verdict verdict = decoder.Judge();
  if (verdict == Verdict::kChanges) {
    if (plan.task != Task::kCheck) decoder.Apply(plan.in_place != 0 ? base : out);
  } else if (status != nullptr && AscendC::GetBlockIdx() == 0) {
    const auto result = As<int32_t>(ub.template Get<Result>());
    result.SetValue(0, static_cast<int32_t>(verdict));
    Fence<HardEvent::S_MTE3>();
    AddAtomically(status, result, 1);
  }
}

}  // namespace hans_npu::delta::decoding
