#include "op_sim/api/select.h"

#include <cinttypes>

#include "hans_npu/integer.h"
#include "op_sim/vector/lanes.h"

namespace hans_npu::sim {
namespace {

using AscendC::CMPMODE;
using AscendC::SELMODE;

template <typename T>
auto Comparable(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    return Widened(value);
  }
}

// Every comparison with NaN is false, NE included.
template <typename Value>
bool Holds(CMPMODE mode, Value a, Value b) {
  constexpr uint8_t kLess = 1, kEqual = 2, kGreater = 4;
  constexpr uint8_t kAccepted[] = {kLess,          kGreater,          kEqual,
                                   kLess | kEqual, kGreater | kEqual, kLess | kGreater};
  return (((a < b) * kLess | (a == b) * kEqual | (a > b) * kGreater) &
          kAccepted[static_cast<int>(mode)]) != 0;
}

template <typename T>
void CompareLanes(CMPMODE mode, Span bits, Span left, Span right, uint64_t right_step,
                  uint64_t count) {
  using Bits = BitsLike<T>;
  const bool defined =
      AllDefined(left, count * sizeof(T)) && AllDefined(right, count * right_step * sizeof(T));
  for (uint64_t byte = 0; byte < count / 8; ++byte) {
    uint32_t value = 0;
    uint32_t unknown = 0;
    for (uint64_t bit = 0, i = byte * 8; bit < 8; ++bit, ++i) {
      value |= Holds(mode, Comparable(Get<T>(left.data, i)),
                     Comparable(Get<T>(right.data, i * right_step)))
               << bit;
      if (!defined)
        unknown |=
            ((Get<Bits>(left.undefined, i) | Get<Bits>(right.undefined, i * right_step)) != 0)
            << bit;
    }
    bits.data[byte] = value;
    bits.undefined[byte] = unknown;
  }
}

// Returns whether a defined NaN was chosen.
template <typename T>
bool SelectLanes(Span to, Span bits, uint64_t first_bit, uint64_t period, Span ones, Span zeros,
                 uint64_t zeros_step, uint64_t count) {
  using Bits = BitsLike<T>;
  bool chose_nan = false;
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t bit = (first_bit + i) & (period - 1);
    const Bits take_one = 0 - (bits.data[bit / 8] >> bit % 8 & 1);
    const Bits unsure = 0 - (bits.undefined[bit / 8] >> bit % 8 & 1);
    const Bits value =
        (Get<Bits>(ones.data, i) & take_one) | (Get<Bits>(zeros.data, i * zeros_step) & ~take_one);
    const Bits unknown = (Get<Bits>(ones.undefined, i) & take_one) |
                         (Get<Bits>(zeros.undefined, i * zeros_step) & ~take_one) | unsure;
    chose_nan |= (unknown == 0) & ((value & FloatFormat<T>::kNan) > FloatFormat<T>::kInfinity);
    Put(to.data, i, value);
    Put(to.undefined, i, unknown);
  }
  return chose_nan;
}

// A scalar or a register, in the shape of a span whose bytes are all defined.
template <size_t kBytes>
struct Held {
  explicit Held(const void* from) { std::memcpy(data, from, kBytes); }
  Span span() { return {data, undefined}; }
  uint8_t data[kBytes];
  uint8_t undefined[kBytes] = {};
};

void RequireVendorProfile(const Instruction& op) {
  if (!op.core().lenient())
    op.Fail(Fault::kArgument, "only the vendor profile has the form that uses the mask register");
}

}  // namespace

void Compare(CMPMODE mode, const Extent& extent, const Local* bits, const Operand& left,
             const Second& right, Site site) {
  Instruction op(right.is_scalar ? "Compares" : "Compare", PIPE_V, site);
  const Type type = left.tensor.type;
  const uint32_t per_repeat = LanesOf(type);
  op.RequireRange("cmpMode", static_cast<int>(mode), 0, static_cast<int>(CMPMODE::NE));
  if (type == Type::kI32 && mode != CMPMODE::EQ)
    op.Fail(Fault::kArgument, "int32 compares only with EQ");
  uint64_t repeats = extent.repeats;
  if (extent.form == Extent::kCount) {
    op.RequireRange("count", extent.mask.low, 0, kMaxUbBytes);
    if (extent.mask.low % per_repeat != 0) {
      op.Object(Fault::kAlignment,
                "count %" PRIu64 " is not a multiple of %u, and the chip drops the rest",
                extent.mask.low, per_repeat);
    }
    repeats = extent.mask.low / per_repeat;
  } else if (bits == nullptr) {
    Resolve(op, extent, per_repeat);
  } else {
    op.RequireRange("repeatTime", extent.repeats, 0, a2::kMaxRepeats);
    if (op.core().registers.counter_mode)
      op.Object(Fault::kArgument, "what it does in counter mode is unconfirmed");
    if (extent.form == Extent::kGivenMask) LoadMask(op, extent.mask, false, per_repeat);
  }
  RequireWork(op, repeats);
  const Lanes lanes = Lanes::Counted(per_repeat, repeats * per_repeat);  // It ignores the mask.
  const Operand* tensor = right.is_scalar ? nullptr : &right.operand;
  CheckOperand(op, "src0", left, right.is_scalar ? kMax16 : kMax8, kMax8);
  if (tensor != nullptr) CheckOperand(op, "src1", *tensor, kMax8, kMax8);
  bits == nullptr ? RequireVendorProfile(op)
                  : op.RequirePlace("dst", *bits, Memory::kUb, a2::kBlockBytes);

  Held<sizeof(uint64_t)> scalar(&right.scalar);
  const auto compare = type == Type::kF16   ? CompareLanes<half>
                       : type == Type::kF32 ? CompareLanes<float>
                                            : CompareLanes<int32_t>;
  const uint64_t bytes = repeats * per_repeat / 8;
  const Span result = op.Scratch(bytes);
  ForEachRun(op, lanes, {&left, tensor}, [&](const LaneRun& run) {
    for (const Operand* source : {&left, tensor}) {
      if (bits == nullptr || source == nullptr || source->tensor.address == bits->address) continue;
      CheckDisjoint(op, "dst and a source", bits->address, bytes,
                    source->tensor.address + OffsetOf(*source, run.repeat, run.lane),
                    run.BytesIn(*source));
    }
    const Span a = run.Read(left);
    compare(mode, result + (run.repeat * per_repeat + run.lane) / 8, a,
            tensor != nullptr ? run.Read(*tensor) : scalar.span(), tensor != nullptr, run.count);
  });
  if (bits == nullptr) {
    std::memcpy(op.core().registers.compare_bits.data(), result.data, bytes);
  } else if (bytes > 0) {
    Move(op.Write(*bits, 0, bytes), result, bytes);
  }
  RetireRepeats(op, lanes, cost::kRepeat, nullptr, {&left, tensor});
}

void Select(SELMODE mode, const Extent& extent, const Operand& to, const Local* bits,
            const Operand& ones, const Second& zeros, Site site) {
  Instruction op("Select", PIPE_V, site);
  if (zeros.is_scalar != (mode == SELMODE::VSEL_TENSOR_SCALAR_MODE)) {
    op.Fail(Fault::kArgument,
            "VSEL_TENSOR_SCALAR_MODE goes with a scalar src1, and the other modes with a tensor");
  }
  const Type type = to.tensor.type;
  const Lanes lanes = Resolve(op, extent, LanesOf(type));
  const Operand* tensor = zeros.is_scalar ? nullptr : &zeros.operand;
  CheckDestination(op, lanes, to, kMax8, kMax8);
  for (const Operand* source : {&ones, tensor}) {
    if (source == nullptr) continue;
    CheckOperand(op, source == &ones ? "src0" : "src1", *source, kMax8, kMax8);
    CheckOverlap(op, lanes, to, *source);
  }
  bits == nullptr ? RequireVendorProfile(op)
                  : op.RequirePlace("selMask", *bits, Memory::kUb, a2::kBlockBytes);

  Held<sizeof(uint64_t)> scalar(&zeros.scalar);
  Held<kMaxLanes / 8> held(op.core().registers.compare_bits.data());
  const bool reuses_bits = mode == SELMODE::VSEL_CMPMASK_SPR;
  if (reuses_bits && bits != nullptr)
    Move(held.span(), op.Read(*bits, 0, lanes.per_repeat / 8), lanes.per_repeat / 8);
  const auto select = type == Type::kF16 ? SelectLanes<half> : SelectLanes<float>;
  bool chose_nan = false;
  ForEachRun(op, lanes, {&to, &ones, tensor}, [&](const LaneRun& run) {
    uint64_t first = run.repeat * lanes.per_repeat + run.lane;
    Span choices = held.span();
    if (!reuses_bits) {
      const uint64_t bytes = CeilDiv(first % 8 + run.count, 8U);
      CheckDisjoint(op, "dst and selMask", to.tensor.address + OffsetOf(to, run.repeat, run.lane),
                    run.BytesIn(to), bits->address + first / 8, bytes);
      choices = op.Read(*bits, first / 8, bytes);
      first %= 8;
    }
    const Span a = run.Read(ones);
    const Span b = tensor != nullptr ? run.Read(*tensor) : scalar.span();
    chose_nan |= select(run.Write(to), choices, first, reuses_bits ? lanes.per_repeat : 0, a, b,
                        tensor != nullptr, run.count);
  });
  if (chose_nan) {
    op.core().Complain(false, Fault::kUndefined, op.core().index, op.stamp(),
                       "moves a NaN; that the chip keeps its bits is unconfirmed");
  }
  // The library first loads the mask register, between barriers that a kernel may not rely on.
  Pipes& pipes = op.core().pipes;
  if (bits != nullptr)
    pipes.Delay(PIPE_V, PIPE_V,
                (reuses_bits ? 1 : 2) * (cost::kVectorStart + cost::kVectorLatency));
  RetireRepeats(op, lanes, cost::kRepeat, &to, {&ones, tensor});
}

}  // namespace hans_npu::sim
