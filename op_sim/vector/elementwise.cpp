#include "op_sim/api/elementwise.h"

#include <cmath>

#include "op_sim/vector/lanes.h"

namespace hans_npu::sim {
namespace {

// Computes `count` lanes. With a null `right.data`, the second operand is `scalar`.
using Kernel = void (*)(Span to, Span left, Span right, uint64_t scalar, uint64_t count);

template <typename T>
constexpr uint32_t kWidth = 8 * sizeof(T);

template <Op kOp, typename T>
T OnIntegers(T a, T b) {
  const uint32_t x = static_cast<BitsLike<T>>(a);
  const uint32_t y = static_cast<BitsLike<T>>(b);
  constexpr uint32_t kSign = std::is_signed_v<T> ? 1U << (kWidth<T> - 1) : 0;
  switch (kOp) {
    case Op::kAdd:
      return static_cast<T>(x + y);
    case Op::kSub:
      return static_cast<T>(x - y);
    case Op::kMul:
      return static_cast<T>(x * y);
    case Op::kMax:
      return std::max(a, b);
    case Op::kMin:
      return std::min(a, b);
    case Op::kAnd:
      return static_cast<T>(x & y);
    case Op::kOr:
      return static_cast<T>(x | y);
    case Op::kNot:
      return static_cast<T>(~x);
    case Op::kRelu:
      return std::max(a, T{0});
    case Op::kShiftLeft:
      return static_cast<T>(((y < 32 ? x << y : 0) & ~kSign) | (x & kSign));
    case Op::kShiftRight:
      return static_cast<T>(int64_t{a} >> y);
    default:
      return static_cast<T>((int64_t{a} + (int64_t{1} << y >> 1)) >> y);
  }
}

template <Op kOp>
float OnReals(float a, float b) {
  switch (kOp) {
    case Op::kAdd:
      return a + b;
    case Op::kSub:
      return a - b;
    case Op::kMul:
      return a * b;
    case Op::kDiv:
      return a / b;
    case Op::kMax:
      return a > b || a != a || (a == b && !std::signbit(a)) ? a : b;
    case Op::kMin:
      return a < b || a != a || (a == b && std::signbit(a)) ? a : b;
    case Op::kAbs:
      return std::fabs(a);
    case Op::kRelu:
      return a <= 0 ? 0 : a;
    case Op::kSqrt:
      return std::sqrt(a);
    case Op::kExp:
      return std::exp(a);
    default:
      return std::log(a);
  }
}

// Which bits of the result are undefined, given the operands' bits and which of those are.
template <Op kOp, typename T, typename Bits>
Bits UndefinedBits(Bits a, Bits a_unknown, Bits b, Bits b_unknown) {
  const Bits either = a_unknown | b_unknown;
  const Bits all = either != 0 ? ~Bits{0} : 0;
  const Bits upward = either | (0U - either);  // Carries spread from the lowest one.
  if constexpr (std::is_integral_v<T>) {
    switch (kOp) {
      case Op::kAnd:
        return either & (a | a_unknown) & (b | b_unknown);
      case Op::kOr:
        return either & (~a | a_unknown) & (~b | b_unknown);
      case Op::kNot:
        return a_unknown;
      case Op::kAdd:
      case Op::kSub:
        return upward;
      case Op::kMul:
        return (a | a_unknown) == 0 || (b | b_unknown) == 0 ? 0 : upward;
      case Op::kShiftLeft:
      case Op::kShiftRight:
        return OnIntegers<kOp, T>(a_unknown, b);
      default:
        break;
    }
  }
  return all;
}

template <Op kOp, typename T, typename Right>
void ComputeWith(uint8_t* to, const uint8_t* left, Right right, uint64_t count) {
  for (uint64_t i = 0; i < count; ++i) {
    if constexpr (std::is_integral_v<T>) {
      Put(to, i, OnIntegers<kOp>(Get<T>(left, i), right(i)));
    } else {
      Put(to, i, Narrowed<T>(OnReals<kOp>(Widened(Get<T>(left, i)), Widened(right(i)))));
    }
  }
}

template <Op kOp, typename T>
void Compute(Span to, Span left, Span right, uint64_t scalar, uint64_t count) {
  using Bits = BitsLike<T>;
  const uint64_t bytes = count * sizeof(T);
  const bool has_right = right.data != nullptr;
  if (AllDefined(left, bytes) && (!has_right || AllDefined(right, bytes))) {
    std::memset(to.undefined, 0, bytes);
  } else {
    for (uint64_t i = 0; i < count; ++i) {
      Put(to.undefined, i,
          UndefinedBits<kOp, T, Bits>(Get<Bits>(left.data, i), Get<Bits>(left.undefined, i),
                                      has_right ? Get<Bits>(right.data, i) : scalar,
                                      has_right ? Get<Bits>(right.undefined, i) : 0));
    }
  }
  if (kOp <= Op::kOr && has_right) {
    ComputeWith<kOp, T>(
        to.data, left.data, [=](uint64_t i) { return Get<T>(right.data, i); }, count);
  } else {
    ComputeWith<kOp, T>(
        to.data, left.data, [value = FromRawBits<T>(scalar)](uint64_t) { return value; }, count);
  }
}

template <Op kOp, typename... Types>
Kernel Among(Type type) {
  Kernel kernel = nullptr;
  ((kernel = type == TypeOf<Types>() ? &Compute<kOp, Types> : kernel), ...);
  return kernel;
}

// The API's templates have refused every other type.
Kernel KernelFor(Op op, Type type) {
  switch (op) {
    case Op::kAdd:
      return Among<Op::kAdd, int16_t, int32_t, half, float>(type);
    case Op::kSub:
      return Among<Op::kSub, int16_t, int32_t, half, float>(type);
    case Op::kMul:
      return Among<Op::kMul, int16_t, int32_t, half, float>(type);
    case Op::kMax:
      return Among<Op::kMax, int16_t, int32_t, half, float>(type);
    case Op::kMin:
      return Among<Op::kMin, int16_t, int32_t, half, float>(type);
    case Op::kDiv:
      return Among<Op::kDiv, half, float>(type);
    case Op::kAnd:
      return &Compute<Op::kAnd, uint16_t>;
    case Op::kOr:
      return &Compute<Op::kOr, uint16_t>;
    case Op::kNot:
      return &Compute<Op::kNot, uint16_t>;
    case Op::kAbs:
      return Among<Op::kAbs, half, float>(type);
    case Op::kRelu:
      return Among<Op::kRelu, int32_t, half, float>(type);
    case Op::kSqrt:
      return Among<Op::kSqrt, half, float>(type);
    case Op::kExp:
      return Among<Op::kExp, half, float>(type);
    case Op::kLn:
      return Among<Op::kLn, half, float>(type);
    case Op::kShiftLeft:
      return Among<Op::kShiftLeft, int16_t, uint16_t, int32_t, uint32_t>(type);
    case Op::kShiftRight:
      return Among<Op::kShiftRight, int16_t, uint16_t, int32_t, uint32_t>(type);
    default:
      return Among<Op::kShiftRightRounded, int16_t, int32_t>(type);
  }
}

double RateOf(Op op, const Lanes& lanes, Arch arch) {
  const bool slow = op == Op::kDiv || op == Op::kSqrt || op == Op::kExp || op == Op::kLn;
  return slow ? lanes.per_repeat * cost::kTranscendentalElement * (arch == Arch::kA950 ? 2 : 1)
              : cost::kRepeat;
}

void Fill(Span to, Type type, uint64_t scalar, uint64_t count) {
  WithBitsOf(type, [&](auto bits) {
    for (uint64_t i = 0; i < count; ++i) Put(to.data, i, static_cast<decltype(bits)>(scalar));
  });
  std::memset(to.undefined, 0, count * BytesOf(type));
}

}  // namespace

void Binary(const char* name, Op kind, const Extent& extent, const Operand& to, const Operand& left,
            const Operand& right, Site site) {
  Instruction op(name, PIPE_V, site);
  const Type type = to.tensor.type;
  const Lanes lanes = Resolve(op, extent, LanesOf(type));
  CheckDestination(op, lanes, to, kMax8, kMax8);
  CheckOperand(op, "src0", left, kMax8, kMax8);
  CheckOperand(op, "src1", right, kMax8, kMax8);
  const bool accumulates = kind != Op::kDiv && BytesOf(type) + (type == Type::kF16) > 2 &&
                           (to.repeat_stride == 0 || right.repeat_stride == 0);
  CheckOverlap(op, lanes, to, left);
  CheckOverlap(op, lanes, to, right, accumulates);
  const Kernel kernel = KernelFor(kind, type);
  ForEachRun(op, lanes, {&to, &left, &right}, [&](const LaneRun& run) {
    const Span a = run.Read(left);
    const Span b = run.Read(right);
    kernel(run.Write(to), a, b, 0, run.count);
  });
  RetireRepeats(op, lanes, RateOf(kind, lanes, op.arch()), &to, {&left, &right});
}

void Unary(const char* name, Op kind, const Extent& extent, const Operand& to, const Operand& from,
           uint64_t scalar, Site site) {
  Instruction op(name, PIPE_V, site);
  const Type type = to.tensor.type;
  const Lanes lanes = Resolve(op, extent, LanesOf(type));
  CheckDestination(op, lanes, to, kMax16, kMax8);
  CheckOperand(op, "src", from, kMax16, kMax8);
  CheckOverlap(op, lanes, to, from);
  if (kind >= Op::kShiftLeft) op.RequireRange("the shift", scalar, 0, BitsOf(type));
  const Kernel kernel = KernelFor(kind, type);
  ForEachRun(op, lanes, {&to, &from}, [&](const LaneRun& run) {
    const Span source = run.Read(from);
    kernel(run.Write(to), source, {}, scalar, run.count);
  });
  RetireRepeats(op, lanes, RateOf(kind, lanes, op.arch()), &to, {&from});
}

void Duplicate(const Extent& extent, const Operand& to, uint64_t scalar, Site site) {
  Instruction op("Duplicate", PIPE_V, site);
  const Lanes lanes = Resolve(op, extent, LanesOf(to.tensor.type));
  CheckDestination(op, lanes, to, kMax16, kMax8);
  ForEachRun(op, lanes, {&to},
             [&](const LaneRun& run) { Fill(run.Write(to), to.tensor.type, scalar, run.count); });
  RetireRepeats(op, lanes, cost::kRepeat, &to, {});
}

void Copy(const Extent& extent, const Operand& to, const Operand& from, Site site) {
  constexpr Wide kMaxRepeatStride = 4095;
  Instruction op("Copy", PIPE_V, site);
  Lanes lanes = Resolve(op, extent, LanesOf(to.tensor.type));
  CheckDestination(op, lanes, to, kMax16, kMaxRepeatStride);
  CheckOperand(op, "src", from, kMax16, kMaxRepeatStride);
  const auto copy = [&](const Operand& target, const Operand& source) {
    CheckOverlap(op, lanes, target, source);
    ForEachRun(op, lanes, {&target, &source}, [&](const LaneRun& run) {
      const Span span = run.Read(source);
      Move(run.Write(target), span, run.BytesIn(target));
    });
  };
  if (op.core().registers.counter_mode) {  // Here the count is for each repeat.
    const auto row = [](const Operand& operand, Wide repeat) {
      Operand part{operand.tensor, operand.block_stride, operand.block_stride * kRepeatBlocks};
      part.tensor.address += OffsetOf(operand, repeat, 0);
      return part;
    };
    for (Wide repeat = 0; repeat < extent.repeats; ++repeat)
      copy(row(to, repeat), row(from, repeat));
    lanes.repeats *= extent.repeats;
  } else {
    copy(to, from);
  }
  RetireRepeats(op, lanes, cost::kRepeat, &to, {&from});
}

// As the vendor's library does it: scalar stores for one block, then a chain of Adds.
void CreateIndex(const Local& to, uint64_t first, Wide count, Site site) {
  const Type type = to.type;
  const auto number = [&](Wide value) {
    if (type == Type::kF16) return RawBits(half(value));
    return type == Type::kF32 ? RawBits(static_cast<float>(value)) : static_cast<uint64_t>(value);
  };
  const auto at = [&](Wide lane) {
    Operand part{to};
    part.tensor.address += lane * BytesOf(type);
    return part;
  };
  const Wide per_repeat = LanesOf(type);
  const Wide per_block = per_repeat / kRepeatBlocks;

  Instruction op("CreateVecIndex", PIPE_S, site);
  op.RequireRange("count", count, 0, kMaxUbBytes);
  RequireWork(op, count);
  op.RequirePlace("dst", to, Memory::kUb, a2::kBlockBytes);
  const Wide stored = std::min(count, per_block);
  const Span block = op.Write(to, 0, stored * BytesOf(type));
  for (Wide lane = 0; lane < stored; ++lane)
    Fill(block + lane * BytesOf(type), type, number(lane), 1);
  KernelFor(Op::kAdd, type)(block, block, {}, first, stored);
  op.Retire(stored * cost::kScalarUbWrite);
  op.core().Fence(op.stamp(), AscendC::HardEvent::S_V);

  for (Wide done = stored; done < count;) {
    const Wide step = done < per_repeat ? per_block : per_repeat;
    if (done > stored) op.core().pipes.Drain(PIPE_V);
    Unary("CreateVecIndex", Op::kAdd, {true, std::min(step, count - done), 1}, at(done),
          at(done - step), number(step), site);
    done += step;
  }
}

}  // namespace hans_npu::sim
