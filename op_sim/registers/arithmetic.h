// Calls that work on each lane by itself, and those that make masks.
#pragma once

#include "op_sim/registers/types.h"

namespace hans_npu::sim::reg {

// clang-format off
enum class Op : uint8_t {
  kAdd, kSub, kMul, kDiv, kMax, kMin, kAnd, kOr, kXor, kShiftLeft, kShiftRight,
  kNot, kAbs, kNeg, kExp, kLn, kSqrt, kMove,
};
// clang-format on

// A register, or else the bits of a scalar for every lane.
struct Source {
  const Register* tensor = nullptr;
  uint64_t scalar = 0;
};

struct Call {
  const char* name;
  Op op;
  Type type;
  MaskMergeMode mode = MaskMergeMode::ZEROING;
};

// A null mask selects every lane.
void Compute(const Call& call, Register& to, Source first, Source second, const Register* mask,
             Site site);
void ComputeMask(const char* name, Op op, Register& to, const Register& first,
                 const Register& second, const Register& mask, Site site);
void MultiplyWide(Type type, Register& low, Register& high, const Register& first,
                  const Register& second, const Register& mask, Site site);
void Compare(Type type, AscendC::CMPMODE mode, Register& to, const Register& first, Source second,
             const Register& mask, Site site);
void Select(Type type, Register& to, const Register& ones, const Register& zeros,
            const Register& mask, Site site);
void Convert(Type to_type, Type from_type, const CastTrait& trait, Register& to,
             const Register& from, const Register& mask, Site site);
void Arange(Type type, IndexOrder order, Register& to, int64_t start, Site site);
// Selects every `step`th of the first `lanes` lanes.
void MakeMask(const char* name, Type type, Register& to, uint32_t lanes, uint32_t step, Site site);

template <typename T>
constexpr bool kAny = true;
template <typename T>
constexpr bool kInteger = std::is_integral_v<T>;
template <typename T>
constexpr bool kNoByte = sizeof(T) > 1;
template <typename T>
constexpr bool kScalable = kNoByte<T> && !kOneOf<T, bfloat16_t>;
template <typename T>
constexpr bool kSigned = kIsReal<T> || std::is_signed_v<T>;
template <typename T>
constexpr bool kInvertible = !kOneOf<T, bfloat16_t>;

constexpr bool Offers(Op op, MaskMergeMode mode) {
  return mode == MaskMergeMode::ZEROING || op == Op::kAdd || op == Op::kMax || op == Op::kMin;
}

constexpr uint32_t LanesOf(MaskPattern pattern, uint32_t all) {
  constexpr uint32_t kCounts[] = {kBytes, 1, 2, 3, 4, 8, 16, 32, 64, 128, kBytes, kBytes};
  if (pattern < MaskPattern::H) return kCounts[static_cast<int>(pattern)];
  return pattern == MaskPattern::ALLF ? 0 : all / (pattern == MaskPattern::H ? 2 : 4);
}

// The pairs of types that Cast takes, but for those of 4 bits and the 8-bit floats.
constexpr bool Converts(Type to, Type from) {
  const auto among = [to](auto... types) { return ((to == types) || ...); };
  if (from == Type::kI8) return among(Type::kI16, Type::kF16, Type::kI32);
  if (from == Type::kU8) return among(Type::kU16, Type::kF16, Type::kU32);
  if (from == Type::kI16) return among(Type::kU8, Type::kF16, Type::kI32, Type::kU32, Type::kF32);
  if (from == Type::kU16) return among(Type::kU8, Type::kU32);
  if (from == Type::kF16)
    return among(Type::kI8, Type::kU8, Type::kI16, Type::kBf16, Type::kI32, Type::kF32);
  if (from == Type::kBf16) return among(Type::kF16, Type::kI32, Type::kF32);
  if (from == Type::kI32) return among(Type::kU8, Type::kI16, Type::kU16, Type::kF32, Type::kI64);
  if (from == Type::kU32) return among(Type::kU8, Type::kI16, Type::kU16);
  if (from == Type::kF32) return among(Type::kI16, Type::kF16, Type::kBf16, Type::kI32, Type::kI64);
  return from == Type::kI64 && among(Type::kI32, Type::kF32);
}

}  // namespace hans_npu::sim::reg

namespace AscendC::Reg {

#define HANS_NPU_REG_CALL(Name, op, Allowed)                                      \
  static_assert(sim::Allowed<A>, "the chip has no " #Name " for this type");      \
  static_assert(sim::reg::Offers(sim::reg::Op::op, mode), #Name " cannot merge"); \
  const sim::reg::Call call { #Name, sim::reg::Op::op, sim::reg::Element < T, A>(), mode }

#define HANS_NPU_REG_BINARY(Name, op, Allowed)                                                 \
  template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename A> \
  void Name(RegTensor<A>& dst, RegTensor<A>& src0, RegTensor<A>& src1, MaskReg& mask,          \
            HANS_NPU_SITE) {                                                                   \
    HANS_NPU_REG_CALL(Name, op, Allowed);                                                      \
    sim::reg::Compute(call, dst, {&src0}, {&src1}, &mask, site);                               \
  }
HANS_NPU_REG_BINARY(Add, kAdd, reg::kAny)
HANS_NPU_REG_BINARY(Sub, kSub, reg::kAny)
HANS_NPU_REG_BINARY(Mul, kMul, reg::kNoByte)
HANS_NPU_REG_BINARY(Div, kDiv, reg::kScalable)
HANS_NPU_REG_BINARY(Max, kMax, reg::kAny)
HANS_NPU_REG_BINARY(Min, kMin, reg::kAny)
HANS_NPU_REG_BINARY(And, kAnd, reg::kInteger)
HANS_NPU_REG_BINARY(Or, kOr, reg::kInteger)
HANS_NPU_REG_BINARY(Xor, kXor, reg::kInteger)
#undef HANS_NPU_REG_BINARY

#define HANS_NPU_REG_SCALAR(Name, op, Allowed)                                                   \
  template <typename T = DefaultType, typename U, MaskMergeMode mode = MaskMergeMode::ZEROING,   \
            typename A>                                                                          \
  void Name(RegTensor<A>& dst, RegTensor<A>& src, U scalar, MaskReg& mask, HANS_NPU_SITE) {      \
    static_assert(mode == MaskMergeMode::ZEROING, #Name " cannot merge");                        \
    HANS_NPU_REG_CALL(Name, op, Allowed);                                                        \
    sim::reg::Compute(call, dst, {&src}, {nullptr, sim::RawBits(static_cast<A>(scalar))}, &mask, \
                      site);                                                                     \
  }
HANS_NPU_REG_SCALAR(Adds, kAdd, reg::kAny)
HANS_NPU_REG_SCALAR(Muls, kMul, reg::kScalable)
HANS_NPU_REG_SCALAR(Maxs, kMax, reg::kAny)
HANS_NPU_REG_SCALAR(Mins, kMin, reg::kAny)
#undef HANS_NPU_REG_SCALAR

#define HANS_NPU_REG_SHIFT(Name, op)                                                           \
  template <typename T = DefaultType, typename = DefaultType,                                  \
            MaskMergeMode mode = MaskMergeMode::ZEROING, typename A>                           \
  void Name(RegTensor<A>& dst, RegTensor<A>& src, RegTensor<std::make_signed_t<A>>& amounts,   \
            MaskReg& mask, HANS_NPU_SITE) {                                                    \
    HANS_NPU_REG_CALL(Name, op, reg::kInteger);                                                \
    sim::reg::Compute(call, dst, {&src}, {&amounts}, &mask, site);                             \
  }                                                                                            \
  template <typename T = DefaultType, typename U, MaskMergeMode mode = MaskMergeMode::ZEROING, \
            typename A>                                                                        \
  void Name##s(RegTensor<A>& dst, RegTensor<A>& src, U amount, MaskReg& mask, HANS_NPU_SITE) { \
    static_assert(std::is_same_v<U, int16_t>, "the amount is an int16_t");                     \
    HANS_NPU_REG_CALL(Name##s, op, reg::kInteger);                                             \
    const int64_t within_a_byte = amount < 0 ? -1 : amount > INT8_MAX ? INT8_MAX : amount;     \
    sim::reg::Compute(call, dst, {&src}, {nullptr, sim::RawBits(within_a_byte)}, &mask, site); \
  }
HANS_NPU_REG_SHIFT(ShiftLeft, kShiftLeft)
HANS_NPU_REG_SHIFT(ShiftRight, kShiftRight)
#undef HANS_NPU_REG_SHIFT

#define HANS_NPU_REG_UNARY(Name, op, Allowed)                                                  \
  template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename A> \
  void Name(RegTensor<A>& dst, RegTensor<A>& src, MaskReg& mask, HANS_NPU_SITE) {              \
    HANS_NPU_REG_CALL(Name, op, Allowed);                                                      \
    sim::reg::Compute(call, dst, {&src}, {}, &mask, site);                                     \
  }
HANS_NPU_REG_UNARY(Not, kNot, reg::kInvertible)
HANS_NPU_REG_UNARY(Abs, kAbs, reg::kSigned)
HANS_NPU_REG_UNARY(Neg, kNeg, reg::kSigned)
HANS_NPU_REG_UNARY(Exp, kExp, kIsReal)
HANS_NPU_REG_UNARY(Ln, kLn, kIsReal)
HANS_NPU_REG_UNARY(Sqrt, kSqrt, kIsReal)
#undef HANS_NPU_REG_UNARY
#undef HANS_NPU_REG_CALL

template <typename T = DefaultType, typename A>
void Mull(RegTensor<A>& low, RegTensor<A>& high, RegTensor<A>& src0, RegTensor<A>& src1,
          MaskReg& mask, HANS_NPU_SITE) {
  static_assert(sim::kOneOf<A, int32_t, uint32_t>, "Mull takes 32-bit integers");
  sim::reg::MultiplyWide(sim::reg::Element<T, A>(), low, high, src0, src1, mask, site);
}

template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::MERGING, typename A>
void Move(RegTensor<A>& dst, RegTensor<A>& src, const MaskReg& mask, HANS_NPU_SITE) {
  static_assert(mode == MaskMergeMode::MERGING, "Move only merges");
  sim::reg::Compute({"Move", sim::reg::Op::kMove, sim::reg::Element<T, A>(), mode}, dst, {&src}, {},
                    &mask, site);
}

template <typename T = DefaultType, typename A>
void Move(RegTensor<A>& dst, RegTensor<A>& src, HANS_NPU_SITE) {
  sim::reg::Compute({"Move", sim::reg::Op::kMove, sim::reg::Element<T, A>()}, dst, {&src}, {},
                    nullptr, site);
}

template <typename T = DefaultType, typename U, typename A>
void Duplicate(RegTensor<A>& dst, U scalar, HANS_NPU_SITE) {
  sim::reg::Compute({"Duplicate", sim::reg::Op::kMove, sim::reg::Element<T, A>()}, dst,
                    {nullptr, sim::RawBits(static_cast<A>(scalar))}, {}, nullptr, site);
}

template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename U,
          typename A, typename = std::enable_if_t<!std::is_base_of_v<sim::reg::Register, U>>>
void Duplicate(RegTensor<A>& dst, U scalar, MaskReg& mask, HANS_NPU_SITE) {
  sim::reg::Compute({"Duplicate", sim::reg::Op::kMove, sim::reg::Element<T, A>(), mode}, dst,
                    {nullptr, sim::RawBits(static_cast<A>(scalar))}, {}, &mask, site);
}

template <typename T = DefaultType, IndexOrder order = IndexOrder::INCREASE_ORDER, typename U,
          typename A>
void Arange(RegTensor<A>& dst, U start, HANS_NPU_SITE) {
  static_assert(std::is_integral_v<A> && std::is_signed_v<A>,
                "Arange takes signed integers; its float forms are not simulated");
  sim::reg::Arange(sim::reg::Element<T, A>(), order, dst, start, site);
}

template <typename T = DefaultType, CMPMODE mode = CMPMODE::EQ, typename A>
void Compare(MaskReg& dst, RegTensor<A>& src0, RegTensor<A>& src1, MaskReg& mask, HANS_NPU_SITE) {
  sim::reg::Compare(sim::reg::Element<T, A>(), mode, dst, src0, {&src1}, mask, site);
}

template <typename T = DefaultType, CMPMODE mode = CMPMODE::EQ, typename A, typename U>
void Compares(MaskReg& dst, RegTensor<A>& src, U scalar, MaskReg& mask, HANS_NPU_SITE) {
  sim::reg::Compare(sim::reg::Element<T, A>(), mode, dst, src,
                    {nullptr, sim::RawBits(static_cast<A>(scalar))}, mask, site);
}

template <typename T = DefaultType, typename A>
void Select(RegTensor<A>& dst, RegTensor<A>& src0, RegTensor<A>& src1, MaskReg& mask,
            HANS_NPU_SITE) {
  sim::reg::Select(sim::reg::Element<T, A>(), dst, src0, src1, mask, site);
}

template <typename T, typename U, const CastTrait& trait>
void Cast(RegTensor<T>& dst, RegTensor<U>& src, MaskReg& mask, HANS_NPU_SITE) {
  static_assert(sim::reg::Converts(sim::TypeOf<T>(), sim::TypeOf<U>()),
                "the chip has no such Cast");
  sim::reg::Convert(sim::TypeOf<T>(), sim::TypeOf<U>(), trait, dst, src, mask, site);
}

template <typename T, MaskPattern pattern = MaskPattern::ALL>
MaskReg CreateMask(HANS_NPU_SITE) {
  constexpr uint32_t kStep = pattern == MaskPattern::M3 ? 3 : pattern == MaskPattern::M4 ? 4 : 1;
  MaskReg mask;
  sim::reg::MakeMask("CreateMask", sim::TypeOf<T>(), mask,
                     sim::reg::LanesOf(pattern, GetVecLen() / sizeof(T)), kStep, site);
  return mask;
}

template <typename T>
MaskReg UpdateMask(uint32_t& count, HANS_NPU_SITE) {
  constexpr uint32_t kLanes = GetVecLen() / sizeof(T);
  MaskReg mask;
  sim::reg::MakeMask("UpdateMask", sim::TypeOf<T>(), mask, count, 1, site);
  count -= count < kLanes ? count : kLanes;
  return mask;
}

#define HANS_NPU_MASK_LOGIC(Name)                                                              \
  inline void Name(MaskReg& dst, MaskReg& src0, MaskReg& src1, MaskReg& mask, HANS_NPU_SITE) { \
    sim::reg::ComputeMask(#Name, sim::reg::Op::k##Name, dst, src0, src1, mask, site);          \
  }
HANS_NPU_MASK_LOGIC(And)
HANS_NPU_MASK_LOGIC(Or)
HANS_NPU_MASK_LOGIC(Xor)
#undef HANS_NPU_MASK_LOGIC

inline void Not(MaskReg& dst, MaskReg& src, MaskReg& mask, HANS_NPU_SITE) {
  sim::reg::ComputeMask("Not", sim::reg::Op::kXor, dst, src, mask, mask, site);
}

inline void Move(MaskReg& dst, MaskReg& src, MaskReg& mask, HANS_NPU_SITE) {
  sim::reg::ComputeMask("Move", sim::reg::Op::kAnd, dst, src, mask, mask, site);
}

inline void Move(MaskReg& dst, MaskReg& src, HANS_NPU_SITE) { Move(dst, src, src, site); }

inline void Select(MaskReg& dst, MaskReg& src0, MaskReg& src1, MaskReg& mask, HANS_NPU_SITE) {
  sim::reg::Select(sim::Type::kU8, dst, src0, src1, mask, site);
}

}  // namespace AscendC::Reg
