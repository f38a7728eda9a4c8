#include "op_sim/vector/lanes.h"

#include <cinttypes>

#include "hans_npu/integer.h"
#include "op_sim/core/machine.h"

namespace hans_npu::sim {
namespace {

// No count that stays inside UB comes near this, unless strides of 0 replay the same bytes.
constexpr Wide kMaxCount = Wide{1} << 24;

uint32_t LanesPerBlock(const Operand& operand) {
  return LanesOf(operand.tensor.type) / kRepeatBlocks;
}

// Calls visit(position in the repeat, index in UB) for each block with an active lane.
template <typename Visit>
void ForEachBlock(const Lanes& lanes, const Operand& operand, uint64_t repeat, Visit visit) {
  const uint32_t per_block = LanesPerBlock(operand);
  const uint64_t first = operand.tensor.address / a2::kBlockBytes + repeat * operand.repeat_stride;
  for (uint32_t block = 0; block * per_block < lanes.per_repeat; ++block) {
    if ((lanes.MaskOf(repeat) >> (block * per_block) & LeadingLanes(per_block)) != 0) {
      visit(block, first + block * operand.block_stride);
    }
  }
}

uint64_t EndOf(const Lanes& lanes, const Operand& operand) {
  return operand.tensor.address + OffsetOf(operand, lanes.repeats - 1, lanes.per_repeat - 1) + 1;
}

// A group serves one read and one write a cycle, and a bank one access.
uint32_t BankCycles(const Lanes& lanes, uint64_t repeat, const Operand* to,
                    std::initializer_list<const Operand*> sources) {
  uint8_t in_group[2][cost::kBankGroups] = {};
  uint8_t in_bank[cost::kBanksPerGroup][cost::kBankGroups] = {};
  uint32_t worst = 1;
  const auto count = [&](const Operand* operand, bool writes) {
    if (operand == nullptr) return;
    ForEachBlock(lanes, *operand, repeat, [&](uint32_t position, uint64_t block) {
      if (position > 0 && operand->block_stride == 0) return;
      const uint64_t group = block % cost::kBankGroups;
      const uint64_t bank = block * a2::kBlockBytes / cost::kBankSpanBytes % cost::kBanksPerGroup;
      worst = std::max<uint32_t>({worst, ++in_group[writes][group], ++in_bank[bank][group]});
    });
  };
  for (const Operand* source : sources) count(source, false);
  count(to, true);
  return worst;
}

}  // namespace

Lanes Lanes::Counted(uint32_t per_repeat, uint64_t count) {
  const uint64_t tail = count % per_repeat;
  return {per_repeat, CeilDiv(count, per_repeat), LeadingLanes(per_repeat),
          LeadingLanes(tail != 0 ? tail : per_repeat)};
}

void LoadMask(const Instruction& op, Mask mask, bool counted, uint32_t per_repeat) {
  auto& words = op.core().registers.mask;
  if (counted || mask.is_bits) {
    words = {mask.low, mask.high};
    return;
  }
  op.RequireRange("mask", mask.low, 0, std::min(per_repeat, kMaxLanes));
  const LaneBits bits = LeadingLanes(mask.low);
  words = {static_cast<uint64_t>(bits), static_cast<uint64_t>(bits >> 64)};
}

void RequireWork(const Instruction& op, Wide count_or_repeats) {
  if (count_or_repeats == 0 && op.arch() == Arch::kA950)
    op.Object(Fault::kArgument, "a count or repeatTime of 0 is sure to do nothing only on an A2");
}

Lanes Resolve(const Instruction& op, const Extent& extent, uint32_t per_repeat) {
  Registers& registers = op.core().registers;
  if (extent.form == Extent::kCount) {
    op.RequireRange("count", extent.mask.low, 0, kMaxCount);
    RequireWork(op, extent.mask.low);
    registers.mask = Registers().mask;
    registers.counter_mode = false;
    return Lanes::Counted(per_repeat, extent.mask.low);
  }
  op.RequireRange("repeatTime", extent.repeats, 0, a2::kMaxRepeats);
  if (extent.form == Extent::kGivenMask)
    LoadMask(op, extent.mask, registers.counter_mode, per_repeat);
  if (registers.counter_mode) {
    op.RequireRange("the mask, in counter mode,", registers.mask[0], 0, kMaxCount);
    RequireWork(op, registers.mask[0]);
    return Lanes::Counted(per_repeat, registers.mask[0]);
  }
  RequireWork(op, extent.repeats);
  const LaneBits given = LaneBits{registers.mask[1]} << 64 | registers.mask[0];
  const LaneBits mask = given & LeadingLanes(per_repeat);
  if (extent.form == Extent::kGivenMask && mask != given)
    op.Object(Fault::kArgument, "the mask has bits past lane %u", per_repeat - 1);
  return {per_repeat, mask == 0 ? 0 : static_cast<uint64_t>(extent.repeats), mask, mask};
}

void SetMask(Mask mask, AscendC::MaskMode mode, uint32_t lanes, Site site) {
  Instruction op("SetVectorMask", PIPE_S, site);
  LoadMask(op, mask, mode == AscendC::MaskMode::COUNTER, lanes);
  op.Retire(cost::kScalarSetting);
}

void SetMaskMode(AscendC::MaskMode mode, Site site) {
  Instruction op(mode == AscendC::MaskMode::COUNTER ? "SetMaskCount" : "SetMaskNorm", PIPE_S, site);
  op.core().registers.counter_mode = mode == AscendC::MaskMode::COUNTER;
  op.Retire(cost::kScalarSetting);
}

void CheckOperand(const Instruction& op, const char* name, const Operand& operand,
                  Wide max_block_stride, Wide max_repeat_stride) {
  op.RequirePlace(name, operand.tensor, Memory::kUb, a2::kBlockBytes);
  if (operand.block_stride < 0 || operand.block_stride > max_block_stride ||
      operand.repeat_stride < 0 || operand.repeat_stride > max_repeat_stride) {
    op.Fail(Fault::kArgument,
            "%s has block stride %" PRId64 " and repeat stride %" PRId64
            "; the fields hold 0 to %" PRId64 " and 0 to %" PRId64,
            name, operand.block_stride, operand.repeat_stride, max_block_stride, max_repeat_stride);
  }
}

void CheckDestination(const Instruction& op, const Lanes& lanes, const Operand& to,
                      Wide max_block_stride, Wide max_repeat_stride) {
  CheckOperand(op, "dst", to, max_block_stride, max_repeat_stride);
  if (to.block_stride == 0 && lanes.repeats > 0 &&
      (lanes.MaskOf(0) & ~LeadingLanes(LanesPerBlock(to))) != 0) {
    op.Object(Fault::kArgument, "a dst block stride of 0 is undefined");
  }
}

void CheckOverlap(const Instruction& op, const Lanes& lanes, const Operand& to, const Operand& from,
                  bool may_accumulate) {
  if (lanes.repeats == 0 || EndOf(lanes, to) <= from.tensor.address ||
      EndOf(lanes, from) <= to.tensor.address)
    return;
  const bool same_start = to.tensor.address == from.tensor.address;
  const uint32_t to_bits = BitsOf(to.tensor.type);
  const uint32_t from_bits = BitsOf(from.tensor.type);
  // In place, or narrowing in place: the writes never catch up with the reads.
  if (same_start && to_bits <= from_bits && to.block_stride == 1 && from.block_stride == 1 &&
      from.repeat_stride >= kRepeatBlocks && to.repeat_stride <= from.repeat_stride)
    return;

  // For each block of UB: which repeat last wrote it, counted from 1, and at which position.
  std::vector<uint32_t>& written = op.core().block_marks;
  written.assign(kMaxUbBytes / a2::kBlockBytes, 0);
  for (uint64_t repeat = 0; repeat < lanes.repeats; ++repeat) {
    const auto check = [&](bool within_repeat) {
      ForEachBlock(lanes, from, repeat, [&](uint32_t position, uint64_t block) {
        if (block >= written.size() || written[block] == 0) return;
        const uint64_t byte = block * a2::kBlockBytes;
        if (!within_repeat && !may_accumulate) {
          op.Object(Fault::kOverlap,
                    "repeat %" PRIu64 " reads UB byte %" PRIu64 ", which an earlier repeat wrote",
                    repeat, byte);
        }
        if (within_repeat && written[block] / kRepeatBlocks == repeat + 1 &&
            (written[block] % kRepeatBlocks != position || to_bits > from_bits)) {
          op.Object(Fault::kOverlap, "dst partly overlaps a source, at UB byte %" PRIu64, byte);
        }
      });
    };
    check(false);
    ForEachBlock(lanes, to, repeat, [&](uint32_t position, uint64_t block) {
      if (block < written.size()) written[block] = (repeat + 1) * kRepeatBlocks + position;
    });
    check(true);
  }
}

void CheckDisjoint(const Instruction& op, const char* names, uint64_t first, uint64_t first_bytes,
                   uint64_t second, uint64_t second_bytes) {
  if (std::max(first, second) < std::min(first + first_bytes, second + second_bytes)) {
    op.Object(Fault::kOverlap, "%s overlap, at UB byte %" PRIu64, names, std::max(first, second));
  }
}

void RetireRepeats(Instruction& op, const Lanes& lanes, double rate, const Operand* to,
                   std::initializer_list<const Operand*> sources, double latency) {
  // Dense operands of different widths drift against each other with a period of at most four.
  const uint64_t sampled = std::min<uint64_t>(lanes.repeats, 4);
  double lost = 0;
  for (uint64_t repeat = 0; repeat < sampled; ++repeat)
    lost += std::max(0.0, BankCycles(lanes, repeat, to, sources) - rate);
  if (sampled > 0) lost *= static_cast<double>(lanes.repeats) / sampled;
  op.core().machine().journal[op.stamp()].conflict_cycles += lost;
  op.Retire(cost::kVectorStart + lanes.repeats * rate + lost, latency);
}

}  // namespace hans_npu::sim
