// Vector calls in which a lane of the result depends on the same lane of the sources.
#pragma once

#include "op_sim/api/mask.h"

namespace hans_npu::sim {

enum class Op : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMax,
  kMin,
  kAnd,
  kOr,
  kNot,
  kAbs,
  kRelu,
  kSqrt,
  kExp,
  kLn,
  kShiftLeft,
  kShiftRight,
  kShiftRightRounded,
};

void Binary(const char* name, Op op, const Extent& extent, const Operand& to, const Operand& left,
            const Operand& right, Site site);
void Unary(const char* name, Op op, const Extent& extent, const Operand& to, const Operand& from,
           uint64_t scalar, Site site);
void Duplicate(const Extent& extent, const Operand& to, uint64_t scalar, Site site);
void Copy(const Extent& extent, const Operand& to, const Operand& from, Site site);
void Cast(AscendC::RoundMode mode, const Extent& extent, const Operand& to, const Operand& from,
          Site site);
void CreateIndex(const Local& to, uint64_t first, Wide count, Site site);
void SetCastScale(half scale, Site site);

template <typename T>
constexpr bool kHasArithmetic = kOneOf<T, int16_t, int32_t, half, float>;
template <typename T>
constexpr bool kHasLogic = kOneOf<T, int16_t, uint16_t>;
template <typename T>
constexpr bool kHasShift = kOneOf<T, int16_t, uint16_t, int32_t, uint32_t>;
template <typename T>
constexpr bool kHasRelu = kOneOf<T, int32_t, half, float>;

// The rounding modes that the chip has for a pair of types: bit n stands for RoundMode n.
constexpr uint32_t CastModes(Type to, Type from) {
  constexpr uint32_t kNone = 0x01, kRounded = 0x3E, kOdd = 0x40;
  switch (from) {
    case Type::kI4:
    case Type::kI8:
    case Type::kU8:
      return to == Type::kF16 ? kNone : 0;
    case Type::kI16:
      return to == Type::kF16 ? kRounded | kNone : to == Type::kF32 ? kNone : 0;
    case Type::kF16:
      if (to <= Type::kU8) return kRounded | kNone;
      return to == Type::kI16 || to == Type::kI32 ? kRounded : to == Type::kF32 ? kNone : 0;
    case Type::kBf16:
      return to == Type::kI32 ? kRounded : to == Type::kF32 ? kNone : 0;
    case Type::kI32:
      if (to == Type::kI16 || to == Type::kI64) return kNone;
      return to == Type::kF32 || to == Type::kF16 ? kRounded | kNone : 0;
    case Type::kF32:
      if (to == Type::kF16) return kRounded | kNone | kOdd;
      return to == Type::kI16 || to == Type::kI32 || to == Type::kI64 || to == Type::kBf16 ||
                     to == Type::kF32
                 ? kRounded
                 : 0;
    case Type::kI64:
      return to == Type::kI32 ? kNone : to == Type::kF32 ? kRounded : 0;
    default:
      return 0;
  }
}

}  // namespace hans_npu::sim

namespace AscendC {

#define HANS_NPU_BINARY(Name, kHas)                                                            \
  template <typename T>                                                                        \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, \
            sim::Wide count, HANS_NPU_SITE) {                                                  \
    HANS_NPU_NEEDS(kHas, Name);                                                                \
    sim::Binary(#Name, sim::Op::k##Name, sim::Extent(count), {dst.handle}, {src0.handle},      \
                {src1.handle}, site);                                                          \
  }                                                                                            \
  template <typename T, bool isSetMask = true>                                                 \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, \
            sim::Mask mask, sim::Wide repeatTime, const BinaryRepeatParams& params,            \
            HANS_NPU_SITE) {                                                                   \
    HANS_NPU_NEEDS(kHas, Name);                                                                \
    sim::Binary(#Name, sim::Op::k##Name, {isSetMask, mask, repeatTime}, HANS_NPU_STRIDED(dst), \
                HANS_NPU_STRIDED(src0), HANS_NPU_STRIDED(src1), site);                         \
  }

#define HANS_NPU_WITH_SCALAR(Name, kOp, kHas)                                             \
  template <typename T, bool isSetMask = true>                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue,   \
            sim::Wide count, HANS_NPU_SITE) {                                             \
    HANS_NPU_NEEDS(kHas, Name);                                                           \
    static_assert(isSetMask, "the count form always sets the mask");                      \
    sim::Unary(#Name, sim::Op::kOp, sim::Extent(count), {dst.handle}, {src.handle},       \
               sim::RawBits(scalarValue), site);                                          \
  }                                                                                       \
  template <typename T, bool isSetMask = true>                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue,   \
            sim::Mask mask, sim::Wide repeatTime, const UnaryRepeatParams& params,        \
            HANS_NPU_SITE) {                                                              \
    HANS_NPU_NEEDS(kHas, Name);                                                           \
    sim::Unary(#Name, sim::Op::kOp, {isSetMask, mask, repeatTime}, HANS_NPU_STRIDED(dst), \
               HANS_NPU_STRIDED(src), sim::RawBits(scalarValue), site);                   \
  }

#define HANS_NPU_UNARY(Name, kHas)                                                                \
  template <typename T>                                                                           \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Wide count,                \
            HANS_NPU_SITE) {                                                                      \
    HANS_NPU_NEEDS(kHas, Name);                                                                   \
    sim::Unary(#Name, sim::Op::k##Name, sim::Extent(count), {dst.handle}, {src.handle}, 0, site); \
  }                                                                                               \
  template <typename T, bool isSetMask = true>                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask,                 \
            sim::Wide repeatTime, const UnaryRepeatParams& params, HANS_NPU_SITE) {               \
    HANS_NPU_NEEDS(kHas, Name);                                                                   \
    sim::Unary(#Name, sim::Op::k##Name, {isSetMask, mask, repeatTime}, HANS_NPU_STRIDED(dst),     \
               HANS_NPU_STRIDED(src), 0, site);                                                   \
  }

HANS_NPU_BINARY(Add, kHasArithmetic)
HANS_NPU_BINARY(Sub, kHasArithmetic)
HANS_NPU_BINARY(Mul, kHasArithmetic)
HANS_NPU_BINARY(Max, kHasArithmetic)
HANS_NPU_BINARY(Min, kHasArithmetic)
HANS_NPU_BINARY(Div, kIsReal)
HANS_NPU_BINARY(And, kHasLogic)
HANS_NPU_BINARY(Or, kHasLogic)
HANS_NPU_WITH_SCALAR(Adds, kAdd, kHasArithmetic)
HANS_NPU_WITH_SCALAR(Muls, kMul, kHasArithmetic)
HANS_NPU_WITH_SCALAR(Maxs, kMax, kHasArithmetic)
HANS_NPU_WITH_SCALAR(Mins, kMin, kHasArithmetic)
HANS_NPU_WITH_SCALAR(ShiftLeft, kShiftLeft, kHasShift)
HANS_NPU_WITH_SCALAR(ShiftRight, kShiftRight, kHasShift)
HANS_NPU_UNARY(Not, kHasLogic)
HANS_NPU_UNARY(Abs, kIsReal)
HANS_NPU_UNARY(Relu, kHasRelu)
HANS_NPU_UNARY(Sqrt, kIsReal)
HANS_NPU_UNARY(Exp, kIsReal)
HANS_NPU_UNARY(Ln, kIsReal)
#undef HANS_NPU_BINARY
#undef HANS_NPU_WITH_SCALAR
#undef HANS_NPU_UNARY

template <typename T, bool isSetMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue,
                sim::Mask mask, sim::Wide repeatTime, const UnaryRepeatParams& params, bool roundEn,
                HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kHasShift, ShiftRight);
  sim::Unary("ShiftRight",
             roundEn && std::is_signed_v<T> ? sim::Op::kShiftRightRounded : sim::Op::kShiftRight,
             {isSetMask, mask, repeatTime}, HANS_NPU_STRIDED(dst), HANS_NPU_STRIDED(src),
             sim::RawBits(scalarValue), site);
}

template <typename T>
void Duplicate(const LocalTensor<T>& dst, const T& scalarValue, sim::Wide count, HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kIs16Or32, Duplicate);
  sim::Duplicate(sim::Extent(count), {dst.handle}, sim::RawBits(scalarValue), site);
}

template <typename T, bool isSetMask = true>
void Duplicate(const LocalTensor<T>& dst, const T& scalarValue, sim::Mask mask,
               sim::Wide repeatTime, sim::Wide dstBlockStride, sim::Wide dstRepeatStride,
               HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kIs16Or32, Duplicate);
  sim::Duplicate({isSetMask, mask, repeatTime}, {dst.handle, dstBlockStride, dstRepeatStride},
                 sim::RawBits(scalarValue), site);
}

struct CopyRepeatParams {
  CopyRepeatParams() {}
  CopyRepeatParams(sim::Wide dstBlk, sim::Wide srcBlk, sim::Wide dstRep, sim::Wide srcRep)
      : dstStride(dstBlk), srcStride(srcBlk), dstRepeatSize(dstRep), srcRepeatSize(srcRep) {}
  sim::Wide dstStride = 0;
  sim::Wide srcStride = 0;
  sim::Wide dstRepeatSize = 8;
  sim::Wide srcRepeatSize = 8;
};

template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask,
          sim::Wide repeatTime, const CopyRepeatParams& params, HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kIs16Or32, Copy);
  sim::Copy({isSetMask, mask, repeatTime}, {dst.handle, params.dstStride, params.dstRepeatSize},
            {src.handle, params.srcStride, params.srcRepeatSize}, site);
}

template <typename T, typename U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode roundMode,
          sim::Wide count, HANS_NPU_SITE) {
  static_assert(sim::CastModes(sim::TypeOf<T>(), sim::TypeOf<U>()) != 0,
                "the chip has no Cast for these types");
  sim::Cast(roundMode, sim::Extent(count), {dst.handle}, {src.handle}, site);
}

template <typename T, typename U, bool isSetMask = true>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode roundMode, sim::Mask mask,
          sim::Wide repeatTime, const UnaryRepeatParams& params, HANS_NPU_SITE) {
  static_assert(sim::CastModes(sim::TypeOf<T>(), sim::TypeOf<U>()) != 0,
                "the chip has no Cast for these types");
  sim::Cast(roundMode, {isSetMask, mask, repeatTime}, HANS_NPU_STRIDED(dst), HANS_NPU_STRIDED(src),
            site);
}

inline void SetDeqScale(half scale, HANS_NPU_SITE) { sim::SetCastScale(scale, site); }

template <typename T>
void CreateVecIndex(LocalTensor<T> dst, const T& firstValue, sim::Wide count, HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kHasArithmetic, CreateVecIndex);
  sim::CreateIndex(dst.handle, sim::RawBits(firstValue), count, site);
}

}  // namespace AscendC
