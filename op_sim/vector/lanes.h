// What vector instructions share: masks, strides, the overlap rule and bank conflicts.
#pragma once

#include <array>
#include <initializer_list>

#include "hans_npu/chip.h"
#include "op_sim/api/mask.h"
#include "op_sim/core/core.h"
#include "op_sim/core/cost.h"
#include "op_sim/core/numbers.h"

namespace hans_npu::sim {

constexpr Wide kMax8 = 0xFF;
constexpr Wide kMax16 = 0xFFFF;
constexpr uint32_t kRepeatBlocks = a2::kRepeatBytes / a2::kBlockBytes;
constexpr uint32_t kMaxLanes = 128;

using LaneBits = unsigned __int128;

constexpr LaneBits LeadingLanes(uint64_t count) {
  return count >= kMaxLanes ? ~LaneBits{0} : (LaneBits{1} << count) - 1;
}
constexpr uint32_t LanesOf(Type type) { return 8 * a2::kRepeatBytes / BitsOf(type); }

struct Lanes {
  uint32_t per_repeat;
  uint64_t repeats;
  LaneBits mask;
  LaneBits last_mask;

  static Lanes Counted(uint32_t per_repeat, uint64_t count);
  LaneBits MaskOf(uint64_t repeat) const { return repeat + 1 == repeats ? last_mask : mask; }
};

// A 950 runs calls on tensors as vector functions, and its manual leaves an empty one undefined.
void RequireWork(const Instruction& op, Wide count_or_repeats);
// Which lanes a call covers. Leaves the mask register as the call does.
Lanes Resolve(const Instruction& op, const Extent& extent, uint32_t per_repeat);
void LoadMask(const Instruction& op, Mask mask, bool counted, uint32_t per_repeat);

void CheckOperand(const Instruction& op, const char* name, const Operand& operand,
                  Wide max_block_stride, Wide max_repeat_stride);
void CheckDestination(const Instruction& op, const Lanes& lanes, const Operand& to,
                      Wide max_block_stride, Wide max_repeat_stride);
// Within a repeat the two are identical or disjoint, and no repeat reads what an earlier one wrote.
void CheckOverlap(const Instruction& op, const Lanes& lanes, const Operand& to, const Operand& from,
                  bool may_accumulate = false);
void CheckDisjoint(const Instruction& op, const char* names, uint64_t first, uint64_t first_bytes,
                   uint64_t second, uint64_t second_bytes);

// Ends a vector instruction. A repeat takes `rate` cycles, or more if its operands meet in a bank.
void RetireRepeats(Instruction& op, const Lanes& lanes, double rate, const Operand* to,
                   std::initializer_list<const Operand*> sources,
                   double latency = cost::kVectorLatency);

inline uint64_t OffsetOf(const Operand& operand, uint64_t repeat, uint32_t lane) {
  const uint64_t byte = lane * BitsOf(operand.tensor.type) / 8;
  return (repeat * operand.repeat_stride + byte / a2::kBlockBytes * operand.block_stride) *
             a2::kBlockBytes +
         byte % a2::kBlockBytes;
}

// Consecutive active lanes that lie side by side in every operand. A run may span repeats.
struct LaneRun {
  Instruction& op;
  uint64_t repeat;
  uint32_t lane;
  uint64_t count;

  uint64_t BytesIn(const Operand& operand) const { return count * BitsOf(operand.tensor.type) / 8; }
  Span Read(const Operand& from) const {
    return op.Read(from.tensor, OffsetOf(from, repeat, lane), BytesIn(from));
  }
  Span Write(const Operand& to) const {
    return op.Write(to.tensor, OffsetOf(to, repeat, lane), BytesIn(to));
  }
};

inline uint32_t TrailingZeros(LaneBits bits) {
  const auto low = static_cast<uint64_t>(bits);
  const auto high = static_cast<uint64_t>(bits >> 64);
  return low != 0 ? __builtin_ctzll(low) : high != 0 ? 64 + __builtin_ctzll(high) : kMaxLanes;
}

// Null operands are skipped.
template <typename Visit>
void ForEachRun(Instruction& op, const Lanes& lanes, std::initializer_list<const Operand*> operands,
                Visit visit) {
  uint32_t side_by_side = lanes.per_repeat;
  bool dense = lanes.mask == LeadingLanes(lanes.per_repeat);
  for (const Operand* operand : operands) {
    if (operand == nullptr) continue;
    const uint32_t per_block = LanesOf(operand->tensor.type) / kRepeatBlocks;
    if (operand->block_stride != 1) side_by_side = std::min(side_by_side, per_block);
    dense = dense && operand->block_stride == 1 &&
            operand->repeat_stride * per_block == lanes.per_repeat;
  }
  uint64_t repeat = 0;
  if (dense && lanes.repeats > 1) {
    repeat = lanes.repeats - (lanes.last_mask != lanes.mask);
    visit(LaneRun{op, 0, 0, repeat * lanes.per_repeat});
  }
  for (; repeat < lanes.repeats; ++repeat) {
    for (LaneBits left = lanes.MaskOf(repeat); left != 0;) {
      const uint32_t lane = TrailingZeros(left);
      const uint32_t count =
          std::min(TrailingZeros(~(left >> lane)), side_by_side - lane % side_by_side);
      visit(LaneRun{op, repeat, lane, count});
      left &= ~LeadingLanes(lane + count);
    }
  }
}

// Calls visit(T{}) with the unsigned type as wide as a 16 or 32-bit `type`.
template <typename Visit>
void WithBitsOf(Type type, Visit visit) {
  BitsOf(type) == 16 ? visit(uint16_t{}) : visit(uint32_t{});
}

template <typename Bits>
void CopyLane(Span to, uint64_t to_lane, Span from, uint64_t from_lane) {
  Put(to.data, to_lane, Get<Bits>(from.data, from_lane));
  Put(to.undefined, to_lane, Get<Bits>(from.undefined, from_lane));
}

}  // namespace hans_npu::sim
