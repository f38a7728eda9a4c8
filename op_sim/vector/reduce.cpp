#include "op_sim/api/reduce.h"

#include "op_sim/vector/lanes.h"

namespace hans_npu::sim {
namespace {

using AscendC::ReduceOrder;

struct Result {
  float value;
  uint32_t index;
};

// A tree of pairs, each rounded to T. Masked lanes count as zero.
template <typename T>
Result Sum(const uint8_t* lanes, LaneBits active, uint32_t count) {
  float sums[kMaxLanes];
  for (uint32_t i = 0; i < count; ++i)
    sums[i] = (active >> i & 1) != 0 ? Widened(Get<T>(lanes, i)) : 0;
  for (; count > 1; count /= 2) {
    for (uint32_t i = 0; i < count / 2; ++i)
      sums[i] = Widened(Narrowed<T>(sums[2 * i] + sums[2 * i + 1]));
  }
  return {sums[0], 0};
}

// The first of equals wins, and NaN beats every number.
template <typename T>
Result Extreme(const uint8_t* lanes, LaneBits active, uint32_t count, bool greatest) {
  const uint32_t first = TrailingZeros(active);
  Result best{Widened(Get<T>(lanes, first)), first};
  for (uint32_t i = first + 1; i < count && best.value == best.value; ++i) {
    const float value = Widened(Get<T>(lanes, i));
    if (!(greatest ? value <= best.value : value >= best.value) && (active >> i & 1) != 0)
      best = {value, i};
  }
  return best;
}

template <typename T>
void ReduceAs(Instruction& op, const Reduction& reduction, const Lanes& lanes, const Local& to,
              Wide stride, const Operand& from) {
  using Bits = BitsLike<T>;
  const uint32_t group = reduction.over == Reduction::kRepeat  ? lanes.per_repeat
                         : reduction.over == Reduction::kBlock ? lanes.per_repeat / kRepeatBlocks
                                                               : 2;
  const uint32_t groups = lanes.per_repeat / group;
  const ReduceOrder order = reduction.order;
  const bool both =
      order == ReduceOrder::ORDER_VALUE_INDEX || order == ReduceOrder::ORDER_INDEX_VALUE;
  const uint32_t result_bytes = both                                     ? 2 * sizeof(T)
                                : order == ReduceOrder::ORDER_ONLY_INDEX ? sizeof(uint32_t)
                                                                         : sizeof(T);
  op.RequirePlace("dst", to, Memory::kUb, std::min(groups * result_bytes, a2::kBlockBytes));

  const Span values = op.Scratch(a2::kRepeatBytes);
  LocalMemory& ub = op.core().MemoryOf(Memory::kUb);
  for (uint64_t repeat = 0; repeat < lanes.repeats; ++repeat) {
    const LaneBits mask = lanes.MaskOf(repeat);
    Operand row = from;
    row.tensor.address += OffsetOf(from, repeat, 0);
    Zero(values, a2::kRepeatBytes);
    ForEachRun(op, {lanes.per_repeat, 1, mask, mask}, {&row}, [&](const LaneRun& run) {
      Move(values + run.lane * sizeof(T), run.Read(row), run.BytesIn(row));
      if (ub.LastWrite(row.tensor.address + OffsetOf(row, 0, run.lane)) == op.stamp())
        op.Object(Fault::kOverlap, "a repeat reads what an earlier one wrote");
    });
    const uint64_t start = repeat * stride * groups * result_bytes;
    const bool all_active = mask == LeadingLanes(lanes.per_repeat);
    const Span results = all_active ? op.Write(to, start, groups * result_bytes) : Span{};
    for (uint32_t g = 0; g < groups; ++g) {
      const LaneBits active = mask >> (g * group) & LeadingLanes(group);
      if (active == 0) continue;
      const Span part = values + g * group * sizeof(T);
      const Result result =
          reduction.kind == Reduction::kSum
              ? Sum<T>(part.data, active, group)
              : Extreme<T>(part.data, active, group, reduction.kind == Reduction::kMax);
      const Span out = all_active ? results + g * result_bytes
                                  : op.Write(to, start + g * result_bytes, result_bytes);
      if (order == ReduceOrder::ORDER_ONLY_INDEX) {
        Put(out.data, 0, result.index);
      } else {
        Put(out.data, order == ReduceOrder::ORDER_INDEX_VALUE, Narrowed<T>(result.value));
        if (both) Put<Bits>(out.data, order == ReduceOrder::ORDER_VALUE_INDEX, result.index);
      }
      std::memset(out.undefined, AllDefined(part, group * sizeof(T)) ? 0 : 0xFF, result_bytes);
    }
  }
}

}  // namespace

void Reduce(const Reduction& reduction, const Extent& extent, const Local& to, Wide stride,
            const Operand& from, Site site) {
  Instruction op(reduction.name, PIPE_V, site);
  const Lanes lanes = Resolve(op, extent, LanesOf(to.type));
  CheckOperand(op, "src", from, kMax16, kMax16);
  op.RequireRange("dstRepStride", stride, 0, kMax16);
  const bool is_half = to.type == Type::kF16;
  (is_half ? ReduceAs<half> : ReduceAs<float>)(op, reduction, lanes, to, stride, from);
  const bool slow =
      reduction.over == Reduction::kRepeat || (reduction.over == Reduction::kBlock && is_half);
  RetireRepeats(op, lanes, slow ? cost::kSlowReduceRepeat : cost::kRepeat, nullptr, {&from},
                cost::kReduceLatency);
}

}  // namespace hans_npu::sim
