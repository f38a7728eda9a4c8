// Compare, which turns lanes into bits, and Select, which chooses lanes by bits.
#pragma once

#include "op_sim/api/mask.h"

namespace hans_npu::sim {

// The second source of either call: a tensor, or one value for every lane.
struct Second {
  Second(const Operand& strided) : operand(strided) {}
  explicit Second(uint64_t bits) : scalar(bits), is_scalar(true) {}
  Operand operand;
  uint64_t scalar = 0;
  bool is_scalar = false;
};

// Null `bits` stands for the mask register, which only the vendor profile offers.
void Compare(AscendC::CMPMODE mode, const Extent& extent, const Local* bits, const Operand& left,
             const Second& right, Site site);
void Select(AscendC::SELMODE mode, const Extent& extent, const Operand& to, const Local* bits,
            const Operand& ones, const Second& zeros, Site site);

template <typename T>
constexpr bool kHasCompare = kOneOf<T, half, float, int32_t>;
template <typename T>
constexpr bool kHoldsBits = kOneOf<T, uint8_t, uint16_t, uint32_t, uint64_t>;

}  // namespace hans_npu::sim

namespace AscendC {

#define HANS_NPU_COMPARE_TYPES          \
  HANS_NPU_NEEDS(kHasCompare, Compare); \
  static_assert(sim::kOneOf<U, uint8_t, int8_t>, "Compare writes its bits to a tensor of bytes")

template <typename T, typename U>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE cmpMode, sim::Wide count, HANS_NPU_SITE) {
  HANS_NPU_COMPARE_TYPES;
  sim::Compare(cmpMode, sim::Extent(count), &dst.handle, {src0.handle}, sim::Operand{src1.handle},
               site);
}

template <typename T, typename U, bool isSetMask = true>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE cmpMode, sim::Mask mask, sim::Wide repeatTime,
             const BinaryRepeatParams& params, HANS_NPU_SITE) {
  HANS_NPU_COMPARE_TYPES;
  sim::Compare(cmpMode, {isSetMask, mask, repeatTime}, &dst.handle, HANS_NPU_STRIDED(src0),
               HANS_NPU_STRIDED(src1), site);
}

template <typename T, bool isSetMask = true>
void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE cmpMode,
             sim::Mask mask, const BinaryRepeatParams& params, HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kIsReal, Compare);
  sim::Compare(cmpMode, {isSetMask, mask, 1}, nullptr, HANS_NPU_STRIDED(src0),
               HANS_NPU_STRIDED(src1), site);
}

#define HANS_NPU_COMPARE_SCALAR(Name)                                                            \
  template <typename T, typename U>                                                              \
  void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, T src1Scalar, CMPMODE cmpMode, \
            sim::Wide count, HANS_NPU_SITE) {                                                    \
    HANS_NPU_COMPARE_TYPES;                                                                      \
    sim::Compare(cmpMode, sim::Extent(count), &dst.handle, {src.handle},                         \
                 sim::Second(sim::RawBits(src1Scalar)), site);                                   \
  }                                                                                              \
  template <typename T, typename U, bool isSetMask = true>                                       \
  void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, T src1Scalar, CMPMODE cmpMode, \
            sim::Mask mask, sim::Wide repeatTime, const UnaryRepeatParams& params,               \
            HANS_NPU_SITE) {                                                                     \
    HANS_NPU_COMPARE_TYPES;                                                                      \
    sim::Compare(cmpMode, {isSetMask, mask, repeatTime}, &dst.handle, HANS_NPU_STRIDED(src),     \
                 sim::Second(sim::RawBits(src1Scalar)), site);                                   \
  }
HANS_NPU_COMPARE_SCALAR(Compares)
HANS_NPU_COMPARE_SCALAR(CompareScalar)
#undef HANS_NPU_COMPARE_SCALAR
#undef HANS_NPU_COMPARE_TYPES

#define HANS_NPU_SELECT_TYPES      \
  HANS_NPU_NEEDS(kIsReal, Select); \
  static_assert(sim::kHoldsBits<U>, "Select reads its bits from an unsigned tensor")

template <typename T, typename U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE selMode, sim::Wide count, HANS_NPU_SITE) {
  HANS_NPU_SELECT_TYPES;
  sim::Select(selMode, sim::Extent(count), {dst.handle}, &selMask.handle, {src0.handle},
              sim::Operand{src1.handle}, site);
}

template <typename T, typename U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            T src1, SELMODE selMode, sim::Wide count, HANS_NPU_SITE) {
  HANS_NPU_SELECT_TYPES;
  sim::Select(selMode, sim::Extent(count), {dst.handle}, &selMask.handle, {src0.handle},
              sim::Second(sim::RawBits(src1)), site);
}

template <typename T, typename U, bool isSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE selMode, sim::Mask mask, sim::Wide repeatTime,
            const BinaryRepeatParams& params, HANS_NPU_SITE) {
  HANS_NPU_SELECT_TYPES;
  sim::Select(selMode, {isSetMask, mask, repeatTime}, HANS_NPU_STRIDED(dst), &selMask.handle,
              HANS_NPU_STRIDED(src0), HANS_NPU_STRIDED(src1), site);
}

template <typename T, typename U, bool isSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            T src1, SELMODE selMode, sim::Mask mask, sim::Wide repeatTime,
            const BinaryRepeatParams& params, HANS_NPU_SITE) {
  HANS_NPU_SELECT_TYPES;
  sim::Select(selMode, {isSetMask, mask, repeatTime}, HANS_NPU_STRIDED(dst), &selMask.handle,
              HANS_NPU_STRIDED(src0), sim::Second(sim::RawBits(src1)), site);
}
#undef HANS_NPU_SELECT_TYPES

template <typename T, SELMODE selMode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
            sim::Wide repeatTime, const BinaryRepeatParams& params, HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kIsReal, Select);
  static_assert(selMode == SELMODE::VSEL_CMPMASK_SPR, "only mode 0 of this form is simulated");
  sim::Select(selMode, {false, 0, repeatTime}, HANS_NPU_STRIDED(dst), nullptr,
              HANS_NPU_STRIDED(src0), HANS_NPU_STRIDED(src1), site);
}

}  // namespace AscendC
