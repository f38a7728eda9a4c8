#include "op_sim/registers/arithmetic.h"

#include <cmath>

#include "op_sim/registers/operation.h"

namespace hans_npu::sim::reg {
namespace {

using AscendC::CMPMODE;

constexpr Bits kZeros{};
constexpr double kTranscendentalLanesPerCycle = 16;

template <typename T>
constexpr uint32_t kLanes = kBytes / sizeof(T);

const Bits& ValueOf(Source source, uint32_t bytes, Bits& room) {
  if (source.tensor != nullptr) return *source.tensor;
  std::memset(room.undefined, 0, kBytes);
  WithWidth(bytes, [&](auto bits) {
    using U = decltype(bits);
    for (uint32_t i = 0; i < kLanes<U>; ++i) Put(room.data, i, static_cast<U>(source.scalar));
  });
  return room;
}

// A result is undefined as a whole if any bit of its operands is.
template <typename T, typename Function>
void Lanewise(Bits& to, const Bits& a, const Bits& b, Function function) {
  using U = BitsLike<T>;
  for (uint32_t i = 0; i < kLanes<T>; ++i) {
    Put(to.data, i, static_cast<T>(function(Get<T>(a.data, i), Get<T>(b.data, i))));
    Put<U>(to.undefined, i, (Get<U>(a.undefined, i) | Get<U>(b.undefined, i)) != 0 ? ~U{0} : 0);
  }
}

void Bitwise(Op op, Bits& to, const Bits& a, const Bits& b) {
  for (uint32_t i = 0; i < kLanes<uint64_t>; ++i) {
    const uint64_t x = Get<uint64_t>(a.data, i), x_shadow = Get<uint64_t>(a.undefined, i);
    const uint64_t y = Get<uint64_t>(b.data, i), y_shadow = Get<uint64_t>(b.undefined, i);
    // A defined 0 settles And, and a defined 1 settles Or.
    const uint64_t settled = op == Op::kAnd  ? ~(x | x_shadow) | ~(y | y_shadow)
                             : op == Op::kOr ? (x & ~x_shadow) | (y & ~y_shadow)
                                             : 0;
    Put(to.data, i, op == Op::kAnd ? x & y : op == Op::kOr ? x | y : op == Op::kXor ? x ^ y : ~x);
    Put(to.undefined, i, (x_shadow | y_shadow) & ~settled);
  }
}

template <typename T>
void Shift(bool left, Bits& to, const Bits& a, const Bits& amounts) {
  using U = BitsLike<T>;
  constexpr int kWidth = 8 * sizeof(T);
  constexpr U kSign = std::is_signed_v<T> ? U{1} << (kWidth - 1) : 0;
  for (uint32_t i = 0; i < kLanes<T>; ++i) {
    const int64_t amount = Get<std::make_signed_t<T>>(amounts.data, i);  // NOLINT: not a character.
    const int by = static_cast<int>(std::clamp<int64_t>(amount, 0, kWidth - 1));
    const auto shifted = [&](T value) -> U {
      if (amount >= kWidth && (left || kSign == 0)) return 0;
      return left ? static_cast<U>(value) << by : value >> by;
    };
    const T value = Get<T>(a.data, i);
    U shadow = shifted(Get<T>(a.undefined, i));
    // The manual has a signed left shift keep the sign, which no example confirms.
    if (left) shadow |= ((shifted(value) ^ value) | Get<U>(a.undefined, i)) & kSign;
    Put<U>(to.data, i, shifted(value));
    Put<U>(to.undefined, i, amount < 0 || Get<U>(amounts.undefined, i) != 0 ? ~U{0} : shadow);
  }
}

template <typename T>
void Divide(Bits& to, const Bits& a, const Bits& b) {
  const auto has_quotient = [](T x, T y) {
    return y != 0 &&
           !(std::is_signed_v<T> && y == static_cast<T>(-1) && x == std::numeric_limits<T>::min());
  };
  Lanewise<T>(to, a, b, [&](T x, T y) { return has_quotient(x, y) ? x / y : 0; });
  for (uint32_t i = 0; i < kLanes<T>; ++i) {
    if (!has_quotient(Get<T>(a.data, i), Get<T>(b.data, i)))
      Spoil(SpanOf(to) + i * sizeof(T), sizeof(T));
  }
}

template <typename T>
void ComputeIntegers(Op op, Bits& to, const Bits& a, const Bits& b) {
  using Wrapping = std::conditional_t<sizeof(T) <= 4, uint32_t, uint64_t>;
  const auto each = [&](auto function) { Lanewise<T>(to, a, b, function); };
  if (op == Op::kAdd) each([](Wrapping x, Wrapping y) { return x + y; });
  if (op == Op::kSub) each([](Wrapping x, Wrapping y) { return x - y; });
  if (op == Op::kMul) each([](Wrapping x, Wrapping y) { return x * y; });
  if (op == Op::kMax) each([](T x, T y) { return std::max(x, y); });
  if (op == Op::kMin) each([](T x, T y) { return std::min(x, y); });
  if (op == Op::kNeg) each([](Wrapping x, T) { return 0 - x; });
  if (op == Op::kAbs) each([](T x, T) { return x > 0 ? Wrapping(x) : 0 - Wrapping(x); });
  if (op == Op::kDiv) Divide<T>(to, a, b);
  if (op == Op::kShiftLeft || op == Op::kShiftRight) Shift<T>(op == Op::kShiftLeft, to, a, b);
}

float ComputeFloat(Op op, float x, float y) {
  const bool x_is_less = x < y || (x == y && std::signbit(x));
  switch (op) {
    case Op::kAdd:
      return x + y;
    case Op::kSub:
      return x - y;
    case Op::kMul:
      return x * y;
    case Op::kDiv:
      return x / y;
    case Op::kMax:
    case Op::kMin:
      return std::isunordered(x, y) ? x + y : x_is_less == (op == Op::kMin) ? x : y;
    case Op::kAbs:
      return std::fabs(x);
    case Op::kNeg:
      return -x;
    case Op::kExp:
      return std::exp(x);
    default:
      return op == Op::kLn ? std::log(x) : std::sqrt(x);
  }
}

RegisterCost CostOf(Op op, Type type) {
  const bool is_float = type == Type::kF16 || type == Type::kBf16 || type == Type::kF32;
  if (op == Op::kDiv && !is_float) return RegisterCost::Simple(4 * kEmulatedOperations);
  if (op == Op::kDiv || op == Op::kExp || op == Op::kLn || op == Op::kSqrt)
    return {RegisterCost::kArithmetic, kBytes / kTranscendentalLanesPerCycle / BytesOf(type), true,
            13};
  if (BytesOf(type) == sizeof(uint64_t)) return RegisterCost::Simple(2 * kEmulatedOperations);
  const bool carries = op <= Op::kMul || op == Op::kAbs || op == Op::kNeg;
  return RegisterCost::Simple(carries && !is_float ? 2 : 1);
}

template <typename T>
bool Holds(CMPMODE mode, T x, T y) {
  if constexpr (kOneOf<T, half, bfloat16_t>) {
    return Holds(mode, Widened(x), Widened(y));
  } else {
    if (mode == CMPMODE::EQ || mode == CMPMODE::NE) return (x == y) == (mode == CMPMODE::EQ);
    if (mode == CMPMODE::LT || mode == CMPMODE::GT) return mode == CMPMODE::LT ? x < y : x > y;
    return mode == CMPMODE::LE ? x <= y : x >= y;
  }
}

}  // namespace

void Compute(const Call& call, Register& to, Source first, Source second, const Register* mask,
             Site site) {
  const bool merges = call.mode == MaskMergeMode::MERGING;
  Operation op(call.name, site, {first.tensor, second.tensor, mask, merges ? &to : nullptr});
  if (op.timing_only()) return op.Finish(CostOf(call.op, call.type), to, kZeros);
  const uint32_t bytes = BytesOf(call.type);
  Bits first_room, second_room, result;
  const Bits& a = ValueOf(first, bytes, first_room);
  const Bits& b = call.op >= Op::kNot ? kZeros : ValueOf(second, bytes, second_room);
  if (call.op == Op::kMove) {
    result = a;
  } else if (call.op == Op::kAnd || call.op == Op::kOr || call.op == Op::kXor ||
             call.op == Op::kNot) {
    Bitwise(call.op, result, a, b);
  } else {
    WithType(call.type, [&](auto value) {
      using T = decltype(value);
      if constexpr (std::is_integral_v<T>) {
        ComputeIntegers<T>(call.op, result, a, b);
      } else {
        Lanewise<T>(result, a, b, [&](T x, T y) {
          return Narrowed<T>(ComputeFloat(call.op, Widened(x), Widened(y)));
        });
      }
    });
  }
  if (mask != nullptr) Blend(result, result, merges ? to : kZeros, *mask, bytes);
  RegisterCost cost = CostOf(call.op, call.type);
  cost.cycles += merges && call.op != Op::kMove ? 1 : 0;  // It is emulated with a Move.
  op.Finish(cost, to, result);
}

void ComputeMask(const char* name, Op op, Register& to, const Register& first,
                 const Register& second, const Register& mask, Site site) {
  Compute({name, op, Type::kU8}, to, {&first}, {&second}, &mask, site);
}

void MultiplyWide(Type type, Register& low, Register& high, const Register& first,
                  const Register& second, const Register& mask, Site site) {
  Operation op("Mull", site, {&first, &second, &mask});
  Bits lows, highs;
  Lanewise<uint32_t>(lows, first, second, [](uint32_t x, uint32_t y) { return x * y; });
  if (type == Type::kU32) {
    Lanewise<uint32_t>(highs, first, second, [](uint64_t x, uint64_t y) { return x * y >> 32; });
  } else {
    Lanewise<int32_t>(highs, first, second, [](int64_t x, int64_t y) { return x * y >> 32; });
  }
  Blend(lows, lows, kZeros, mask, sizeof(uint32_t));
  Blend(highs, highs, kZeros, mask, sizeof(uint32_t));
  op.Schedule(RegisterCost::Simple(2), 2);
  op.Define(low, lows);
  op.Define(high, highs);
}

void Compare(Type type, CMPMODE mode, Register& to, const Register& first, Source second,
             const Register& mask, Site site) {
  Operation op(second.tensor != nullptr ? "Compare" : "Compares", site,
               {&first, second.tensor, &mask});
  Bits room, result;
  const Bits& other = ValueOf(second, BytesOf(type), room);
  WithType(type, [&](auto value) {
    using T = decltype(value);
    using U = BitsLike<T>;
    for (uint32_t i = 0; i < kLanes<T>; ++i) {
      Put<U>(result.data, i, Holds(mode, Get<T>(first.data, i), Get<T>(other.data, i)));
      Put<U>(result.undefined, i, (Get<U>(first.undefined, i) | Get<U>(other.undefined, i)) != 0);
    }
  });
  Blend(result, result, kZeros, mask, BytesOf(type));
  op.Finish(CostOf(Op::kMax, type), to, result);
}

void Select(Type type, Register& to, const Register& ones, const Register& zeros,
            const Register& mask, Site site) {
  Operation op("Select", site, {&ones, &zeros, &mask});
  Bits result;
  Blend(result, ones, zeros, mask, BytesOf(type));
  op.Finish(CostOf(Op::kMove, type), to, result);
}

void Arange(Type type, IndexOrder order, Register& to, int64_t start, Site site) {
  Operation op("Arange", site, {});
  Bits result{};
  WithWidth(BytesOf(type), [&](auto bits) {
    using U = decltype(bits);
    for (uint32_t i = 0; i < kLanes<U>; ++i)
      Put<U>(result.data, order == IndexOrder::INCREASE_ORDER ? i : kLanes<U> - 1 - i, start + i);
  });
  op.Finish(CostOf(Op::kAdd, type), to, result);
}

void MakeMask(const char* name, Type type, Register& to, uint32_t lanes, uint32_t step, Site site) {
  Operation op(name, site, {});
  const uint32_t bytes = BytesOf(type);
  Bits mask{};
  for (uint32_t lane = 0; lane < std::min(lanes, kBytes / bytes); lane += step)
    mask.data[lane * bytes] = 1;
  // The measured GELU makes a mask for each register, and takes no longer for it.
  op.Schedule(RegisterCost::Simple(0), 0);
  op.Define(to, mask);
}

}  // namespace hans_npu::sim::reg
