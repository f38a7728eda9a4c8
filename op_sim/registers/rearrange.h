// Calls that move values between lanes, or combine them.
#pragma once

#include "op_sim/registers/types.h"

namespace hans_npu::sim::reg {

void Interleave(Type type, bool undo, Register& to0, Register& to1, const Register& from0,
                const Register& from1, Site site);
// `wide` is the type of the wider lanes.
void Pack(Type wide, HighLowPart part, Register& to, const Register& from, Site site);
void Unpack(Type wide, HighLowPart part, Register& to, const Register& from, Site site);
void Broadcast(Type type, Register& to, const Register& from, const Register& mask, Site site);
void Squeeze(Type type, GatherMaskMode mode, Register& to, const Register& from,
             const Register& mask, Site site);
void Unsqueeze(Type type, Register& to, const Register& mask, Site site);
void LookUp(Type type, Register& to, const Register& table, const Register& indices, Site site);
void MaskFromBits(Type type, uint32_t piece, Register& to, const Register& from, Site site);
void Histogram(HistogramsBinType half, HistogramsType type, Register& counts, const Register& from,
               const Register& mask, Site site);
void Reduce(ReduceType how, bool by_block, Type type, Register& to, const Register& from,
            const Register& mask, Site site);

template <ReduceType kHow, typename To, typename From>
constexpr bool kReduces =
    sizeof(From) > 1 && !kOneOf<From, bfloat16_t> &&
    (kHow == ReduceType::SUM && kOneOf<From, int16_t, uint16_t>
         ? kOneOf<To, std::conditional_t<std::is_signed_v<From>, int32_t, uint32_t>>
         : kOneOf<To, From>);

}  // namespace hans_npu::sim::reg

namespace AscendC::Reg {

#define HANS_NPU_REG_INTERLEAVE(Name, undo)                                                 \
  template <typename T = DefaultType, typename A>                                           \
  void Name(RegTensor<A>& dst0, RegTensor<A>& dst1, RegTensor<A>& src0, RegTensor<A>& src1, \
            HANS_NPU_SITE) {                                                                \
    sim::reg::Interleave(sim::reg::Element<T, A>(), undo, dst0, dst1, src0, src1, site);    \
  }                                                                                         \
  template <typename T>                                                                     \
  void Name(MaskReg& dst0, MaskReg& dst1, MaskReg& src0, MaskReg& src1, HANS_NPU_SITE) {    \
    sim::reg::Interleave(sim::TypeOf<T>(), undo, dst0, dst1, src0, src1, site);             \
  }
HANS_NPU_REG_INTERLEAVE(Interleave, false)
HANS_NPU_REG_INTERLEAVE(DeInterleave, true)
#undef HANS_NPU_REG_INTERLEAVE

template <typename T, typename U, HighLowPart part = HighLowPart::LOWEST>
void Pack(RegTensor<T>& dst, RegTensor<U>& src, HANS_NPU_SITE) {
  static_assert(std::is_unsigned_v<T> && std::is_integral_v<U> && sizeof(U) == 2 * sizeof(T),
                "Pack halves integers into unsigned ones");
  sim::reg::Pack(sim::TypeOf<U>(), part, dst, src, site);
}

template <typename T, typename U, HighLowPart part = HighLowPart::LOWEST>
void UnPack(RegTensor<T>& dst, RegTensor<U>& src, HANS_NPU_SITE) {
  static_assert(std::is_integral_v<T> && std::is_integral_v<U> && sizeof(T) == 2 * sizeof(U) &&
                    std::is_signed_v<T> == std::is_signed_v<U>,
                "UnPack doubles the width of integers");
  sim::reg::Unpack(sim::TypeOf<T>(), part, dst, src, site);
}

template <HighLowPart part = HighLowPart::LOWEST>
void Pack(MaskReg& dst, MaskReg& src, HANS_NPU_SITE) {
  sim::reg::Pack(sim::Type::kU16, part, dst, src, site);
}

template <HighLowPart part = HighLowPart::LOWEST>
void UnPack(MaskReg& dst, MaskReg& src, HANS_NPU_SITE) {
  sim::reg::Unpack(sim::Type::kU16, part, dst, src, site);
}

template <typename T = DefaultType, HighLowPart pos = HighLowPart::LOWEST, typename A>
void Duplicate(RegTensor<A>& dst, RegTensor<A>& src, MaskReg& mask, HANS_NPU_SITE) {
  static_assert(pos == HighLowPart::LOWEST, "the manual allows no other lane");
  sim::reg::Broadcast(sim::reg::Element<T, A>(), dst, src, mask, site);
}

template <typename T = DefaultType, GatherMaskMode store = GatherMaskMode::NO_STORE_REG, typename A>
void Squeeze(RegTensor<A>& dst, RegTensor<A>& src, MaskReg& mask, HANS_NPU_SITE) {
  static_assert(sizeof(A) <= 4 && !sim::kOneOf<A, bfloat16_t>, "the chip has no such Squeeze");
  sim::reg::Squeeze(sim::reg::Element<T, A>(), store, dst, src, mask, site);
}

template <typename T = DefaultType, typename A>
void Unsqueeze(RegTensor<A>& dst, MaskReg& mask, HANS_NPU_SITE) {
  static_assert(std::is_integral_v<A> && sizeof(A) <= 4, "Unsqueeze takes 8 to 32-bit integers");
  sim::reg::Unsqueeze(sim::reg::Element<T, A>(), dst, mask, site);
}

template <typename T = DefaultType, typename = DefaultType, typename A, typename Index>
void Gather(RegTensor<A>& dst, RegTensor<A>& src, RegTensor<Index>& index, HANS_NPU_SITE) {
  static_assert(std::is_unsigned_v<Index> && sizeof(Index) == sizeof(A) && sizeof(A) <= 4,
                "the indices are unsigned, and as wide as the 8 to 32-bit values");
  sim::reg::LookUp(sim::reg::Element<T, A>(), dst, src, index, site);
}

template <typename T, int16_t offset>
void MaskGenWithRegTensor(MaskReg& dst, RegTensor<T>& src, HANS_NPU_SITE) {
  static_assert((sizeof(T) == 2 || sizeof(T) == 4) && offset >= 0 && offset < 8 * int{sizeof(T)});
  sim::reg::MaskFromBits(sim::TypeOf<T>(), offset, dst, src, site);
}

template <typename T, typename U, HistogramsBinType half, HistogramsType type>
void Histograms(RegTensor<U>& dst, RegTensor<T>& src, MaskReg& mask, HANS_NPU_SITE) {
  static_assert(sim::kOneOf<T, uint8_t> && sim::kOneOf<U, uint16_t>, "it counts bytes in 16 bits");
  sim::reg::Histogram(half, type, dst, src, mask, site);
}

template <ReduceType how = ReduceType::SUM, typename = DefaultType, typename = DefaultType,
          typename To, typename From>
void Reduce(RegTensor<To>& dst, const RegTensor<From>& src, const MaskReg& mask, HANS_NPU_SITE) {
  static_assert(sim::reg::kReduces<how, To, From>, "the chip has no such Reduce");
  sim::reg::Reduce(how, false, sim::TypeOf<From>(), dst, src, mask, site);
}

template <ReduceType how = ReduceType::SUM, typename = DefaultType, typename = DefaultType,
          typename To, typename From>
void ReduceDataBlock(RegTensor<To>& dst, const RegTensor<From>& src, const MaskReg& mask,
                     HANS_NPU_SITE) {
  static_assert(sim::reg::kReduces<how, To, From> && sizeof(From) <= 4,
                "the chip has no such ReduceDataBlock");
  sim::reg::Reduce(how, true, sim::TypeOf<From>(), dst, src, mask, site);
}

}  // namespace AscendC::Reg
