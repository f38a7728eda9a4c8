#include <bitset>
#include <cinttypes>

#include "hans_npu/integer.h"
#include "op_sim/api/rearrange.h"
#include "op_sim/vector/lanes.h"

namespace hans_npu::sim {
namespace {

constexpr uint32_t kUbBlocks = kMaxUbBytes / a2::kBlockBytes;

// The source of a gather. Only the blocks that offsets point into count as read.
class Table {
 public:
  Table(Instruction& op, const Local& tensor, uint32_t unit)
      : op_(op), tensor_(tensor), unit_(unit) {
    op.RequirePlace("src", tensor, Memory::kUb, a2::kBlockBytes);
    const uint64_t usable = op.core().UsableBytes(Memory::kUb);
    const uint64_t end = op.core().lenient() ? usable : std::min(tensor.end, usable);
    bytes_ = end - std::min(end, tensor.address);
    span_ = op.core().MemoryOf(Memory::kUb).At(Memory::kUb, end - bytes_, bytes_);
  }

  // Undefined bits are harmless while every value they could take is a valid offset.
  Span At(uint64_t base, uint32_t offset, uint32_t unknown) {
    const uint64_t highest = base + (offset | unknown);
    if (__builtin_expect(highest + unit_ > bytes_ || (highest & (unit_ - 1)) != 0, 0))
      return Refuse(base + offset, unknown);
    const uint64_t block = (base + offset) / a2::kBlockBytes;
    if (!touched_[block]) Touch(block);
    return span_ + (base + offset);
  }

  void CheckApartFrom(uint64_t address, uint64_t bytes) const {
    for (uint64_t at = std::max(address, tensor_.address);
         at < std::min(address + bytes, tensor_.address + bytes_); at += a2::kBlockBytes) {
      if (touched_[(at - tensor_.address) / a2::kBlockBytes])
        op_.Object(Fault::kOverlap, "dst overlaps what it gathers, at UB byte %" PRIu64, at);
    }
  }

 private:
  void Touch(uint64_t block) {
    op_.Read(tensor_, block * a2::kBlockBytes,
             std::min<uint64_t>(a2::kBlockBytes, bytes_ - block * a2::kBlockBytes));
    touched_[block] = true;
  }

  Span Refuse(uint64_t offset, uint32_t unknown) {
    if (unknown != 0) {
      op_.Object(Fault::kUndefined, "an offset is undefined, and could point anywhere");
    } else if (offset % unit_ != 0) {
      op_.Object(Fault::kAlignment, "the offset %" PRIu64 " is not a multiple of %u", offset,
                 unit_);
    } else {
      op_.Object(Fault::kOverrun, "the offset %" PRIu64 " lies past the %" PRIu64 " bytes of src",
                 offset, bytes_);
    }
    if (offset + unit_ <= bytes_) return span_ + offset;
    const Span nothing{nothing_, nothing_ + a2::kBlockBytes};
    Spoil(nothing, a2::kBlockBytes);
    return nothing;
  }

  Instruction& op_;
  const Local& tensor_;
  const uint32_t unit_;
  uint64_t bytes_;
  Span span_;
  std::bitset<kUbBlocks> touched_;
  uint8_t nothing_[2 * a2::kBlockBytes];
};

// The bits of a built-in pattern, which repeat every four lanes.
constexpr uint8_t kBuiltInPatterns[] = {0x55, 0xAA, 0x11, 0x22, 0x44, 0x88, 0xFF};

}  // namespace

void Gather(const Extent& extent, const Operand& to, const Local& from, const Local& offsets,
            Wide base, Site site) {
  Instruction op("Gather", PIPE_V, site);
  const uint32_t element = BytesOf(to.tensor.type);
  const uint32_t per_repeat = LanesOf(to.tensor.type);
  if (op.core().registers.counter_mode)
    op.Object(Fault::kArgument, "needs normal mask mode; call SetMaskNorm");
  Lanes lanes{};
  if (extent.form ==
      Extent::kCount) {  // The library splits it into masked calls, with 8 bits of repeats.
    op.RequireRange("count", extent.mask.low, 0, (a2::kMaxRepeats + 1) * per_repeat - 1);
    RequireWork(op, extent.mask.low);
    lanes = Lanes::Counted(per_repeat, extent.mask.low);
    if (lanes.repeats > 0) LoadMask(op, TrailingZeros(~lanes.last_mask), false, per_repeat);
  } else {
    lanes = Resolve(op, extent, per_repeat);
  }
  CheckOperand(op, "dst", to, 1, kMax16);
  op.RequirePlace("srcOffset", offsets, Memory::kUb, a2::kBlockBytes);
  op.RequireRange("srcBaseOffset", base, 0, kMaxUbBytes);
  if (base % element != 0)
    op.Fail(Fault::kAlignment, "srcBaseOffset %" PRId64 " is not a multiple of %u", base, element);
  const Operand where{offsets, 1, per_repeat * 4 / a2::kBlockBytes};
  if (element != sizeof(uint32_t) || to.tensor.address != offsets.address ||
      to.repeat_stride != where.repeat_stride) {
    ForEachRun(op, lanes, {&to}, [&](const LaneRun& run) {
      CheckDisjoint(
          op, "dst and srcOffset", to.tensor.address + OffsetOf(to, run.repeat, run.lane),
          run.BytesIn(to), offsets.address,
          ((lanes.repeats - 1) * per_repeat + TrailingZeros(~lanes.last_mask)) * sizeof(uint32_t));
    });
  }

  Table table(op, from, element);
  uint64_t gathered = 0;
  ForEachRun(op, lanes, {&to, &where}, [&](const LaneRun& run) {
    const Span indices = run.Read(where);
    const Span result = run.Write(to);
    WithBitsOf(to.tensor.type, [&](auto bits) {
      using Bits = decltype(bits);
      for (uint64_t i = 0; i < run.count; ++i) {
        const auto unknown = Get<uint32_t>(indices.undefined, i);
        CopyLane<Bits>(result, i, table.At(base, Get<uint32_t>(indices.data, i), unknown), 0);
        if (unknown != 0) Put<Bits>(result.undefined, i, ~Bits{0});
      }
    });
    gathered += run.count;
  });
  ForEachRun(op, lanes, {&to}, [&](const LaneRun& run) {
    table.CheckApartFrom(to.tensor.address + OffsetOf(to, run.repeat, run.lane), run.BytesIn(to));
  });
  op.Retire(cost::kVectorStart + gathered * cost::kGatherElement, cost::kVectorLatency);
}

void GatherBlocks(const Operand& to, const Local& from, const Local& offsets, Wide repeats,
                  Site site) {
  Instruction op("Gatherb", PIPE_V, site);
  op.RequireRange("repeatTime", repeats, 0, a2::kMaxRepeats);
  RequireWork(op, repeats);
  const uint32_t per_repeat = LanesOf(to.tensor.type);
  const Lanes lanes = Lanes::Counted(per_repeat, repeats * per_repeat);
  CheckDestination(op, lanes, to, kMax8, kMax8);
  op.RequirePlace("offset", offsets, Memory::kUb, a2::kBlockBytes);
  Table table(op, from, a2::kBlockBytes);
  const uint64_t blocks = repeats * kRepeatBlocks;
  const Span indices = op.Read(offsets, 0, blocks * sizeof(uint32_t));
  const auto place = [&](uint64_t i) {
    return OffsetOf(to, i / kRepeatBlocks, i % kRepeatBlocks * per_repeat / kRepeatBlocks);
  };
  for (uint64_t i = 0; i < blocks; ++i) {
    CheckDisjoint(op, "dst and offset", to.tensor.address + place(i), a2::kBlockBytes,
                  offsets.address, blocks * sizeof(uint32_t));
    const auto unknown = Get<uint32_t>(indices.undefined, i);
    const Span source = table.At(0, Get<uint32_t>(indices.data, i), unknown);
    const Span block = op.Write(to.tensor, place(i), a2::kBlockBytes);
    unknown != 0 ? Spoil(block, a2::kBlockBytes) : Move(block, source, a2::kBlockBytes);
  }
  for (uint64_t i = 0; i < blocks; ++i)
    table.CheckApartFrom(to.tensor.address + place(i), a2::kBlockBytes);
  RetireRepeats(op, lanes, cost::kGatherBlocksRepeat, &to, {});
}

uint64_t GatherMask(const Local& to, const Local& from, const Local* pattern, Wide built_in,
                    bool counted, Wide count, const AscendC::GatherMaskParams& params, Site site) {
  Instruction op("GatherMask", PIPE_V, site);
  Core& core = op.core();
  const uint32_t element = BytesOf(to.type);
  const Operand source{from, params.src0BlockStride, params.src0RepeatStride};
  op.RequirePlace("dst", to, Memory::kUb, a2::kBlockBytes);
  CheckOperand(op, "src0", source, kMax8, kMax16);
  op.RequireRange("repeatTimes", params.repeatTimes, 0, kMax16);
  op.RequireRange("src1RepeatStride", params.src1RepeatStride, 0, kMax8);
  op.RequireRange("mask", count, counted && !core.lenient(),
                  counted ? kMaxUbBytes / element : UINT32_MAX);
  pattern != nullptr ? op.RequirePlace("src1Pattern", *pattern, Memory::kUb, a2::kBlockBytes)
                     : op.RequireRange("src1Pattern", built_in, 1, sizeof(kBuiltInPatterns));
  core.registers.mask = {static_cast<uint64_t>(count), 0};
  core.registers.counter_mode = false;

  const uint64_t per_repeat = counted ? count : LanesOf(to.type);
  const uint64_t piece = source.block_stride == 1 ? per_repeat : a2::kBlockBytes / element;
  const uint64_t lanes = per_repeat * params.repeatTimes;
  const Span packed = op.Scratch(2 * kMaxUbBytes + a2::kBlockBytes);
  uint64_t kept = 0;
  uint64_t lowest_read = ~uint64_t{0}, highest_read = 0;
  for (Wide repeat = 0; repeat < params.repeatTimes && kept * element <= kMaxUbBytes; ++repeat) {
    const uint64_t pattern_offset = repeat * params.src1RepeatStride * a2::kBlockBytes;
    const Span bits =
        pattern != nullptr ? op.Read(*pattern, pattern_offset, CeilDiv(per_repeat, 8U)) : Span{};
    if (pattern != nullptr && !(AllDefined(bits, per_repeat / 8) &&
                                (per_repeat % 8 == 0 || (bits.undefined[per_repeat / 8] &
                                                         ((1U << per_repeat % 8) - 1)) == 0))) {
      op.Object(Fault::kUndefined, "its pattern has undefined bits");
    }
    for (uint64_t first = 0; first < per_repeat; first += piece) {
      const uint64_t length = std::min(piece, per_repeat - first);
      const uint64_t offset = OffsetOf(source, repeat, first);
      const Span values = op.Read(from, offset, length * element);
      lowest_read = std::min(lowest_read, from.address + offset);
      highest_read = std::max(highest_read, from.address + offset + length * element);
      WithBitsOf(to.type, [&](auto lane) {
        for (uint64_t i = 0; i < length; ++i) {
          CopyLane<decltype(lane)>(packed, kept, values, i);
          kept +=
              (pattern != nullptr ? bits.data[(first + i) / 8] : kBuiltInPatterns[built_in - 1]) >>
                  i % 8 &
              1;
        }
      });
    }
  }

  // How far the chip disturbs what follows the kept lanes is unconfirmed, so assume the worst.
  const uint64_t reach =
      core.lenient() ? kept * element
                     : RoundUp((pattern != nullptr ? lanes : kept) * element, a2::kBlockBytes);
  if (lanes > 0) {
    if (to.address != from.address)
      CheckDisjoint(op, "dst and src0", to.address, reach, lowest_read, highest_read - lowest_read);
    if (pattern != nullptr)
      CheckDisjoint(op, "dst and src1Pattern", to.address, reach, pattern->address,
                    CeilDiv(per_repeat, 8U));
    const Span result = op.Write(to, 0, reach);
    Move(result, packed, kept * element);
    Spoil(result + kept * element, reach - kept * element);
  }
  core.registers.kept_lanes = kept;
  Lanes timed = Lanes::Counted(LanesOf(to.type), per_repeat);
  timed.repeats *= params.repeatTimes;
  RetireRepeats(op, timed, cost::kGatherMaskRepeat, nullptr, {&source});
  // Reading the count holds up the scalar unit. A built-in pattern's count is known, so goes
  // unread.
  if (pattern != nullptr) core.pipes.Delay(PIPE_S, PIPE_V, 0);
  return kept;
}

void Broadcast(const Operand& to, const Local& from, Wide repeats, Site site) {
  Instruction op("Brcb", PIPE_V, site);
  op.RequireRange("repeatTime", repeats, 0, a2::kMaxRepeats);
  RequireWork(op, repeats);
  const uint32_t per_repeat = LanesOf(from.type);
  const Lanes lanes = Lanes::Counted(per_repeat, repeats * per_repeat);
  CheckDestination(op, lanes, to, kMax16, kMax16);
  op.RequirePlace("src", from, Memory::kUb, a2::kBlockBytes);
  op.core().registers.mask = Registers().mask;
  const uint64_t bytes = repeats * kRepeatBlocks * BytesOf(from.type);
  const Span values = op.Read(from, 0, bytes);
  ForEachRun(op, lanes, {&to}, [&](const LaneRun& run) {
    CheckDisjoint(op, "dst and src", to.tensor.address + OffsetOf(to, run.repeat, run.lane),
                  run.BytesIn(to), from.address, bytes);
    const Span result = run.Write(to);
    WithBitsOf(from.type, [&](auto bits) {
      const uint64_t first = run.repeat * per_repeat + run.lane;
      for (uint64_t i = 0; i < run.count; ++i)
        CopyLane<decltype(bits)>(result, i, values, (first + i) * sizeof(bits) / a2::kBlockBytes);
    });
  });
  RetireRepeats(op, lanes, cost::kRepeat, &to, {});
}

}  // namespace hans_npu::sim

int64_t AscendC::AscendCUtils::GetRsvdCnt() { return sim::Core::Current().registers.kept_lanes; }
