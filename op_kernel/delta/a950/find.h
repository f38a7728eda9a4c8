// Finds a block's changes on an Ascend 950. Registers make the lists of gaps and steps, and
// the scalar unit is left with their codes.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/delta/a950/registers.h"
#include "op_kernel/delta/blocks.h"

namespace hans_npu::delta::on_a950 {

// A block of UB with the place -1 comes before the list, so that the first gap is like the others.
constexpr uint32_t kLeadPlaces = kBlockLanes<uint16_t>;
constexpr uint16_t kBeforeFirst = 0xFFFF;

// A lane for each of kPairLanes words, which is zero if the word is unchanged.
template <uint32_t kWordBytes>
__simd_callee__ inline void LoadDifferences(Pairs& lanes, BytePointer old, BytePointer now,
                                            Reg::MaskReg& all) {
  Pairs other;
  if constexpr (kWordBytes == 1) {
    Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_UNPACK_B8>(View<Bytes>(lanes), old);
    Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_UNPACK_B8>(View<Bytes>(other), now);
    Reg::Xor(lanes, lanes, other, all);
  } else if constexpr (kWordBytes == 2) {
    Reg::LoadAlign(View<Bytes>(lanes), old);
    Reg::LoadAlign(View<Bytes>(other), now);
    Reg::Xor(lanes, lanes, other, all);
  } else {
    constexpr uint32_t kHalfWay = kPairLanes * kWordBytes / 2;
    LoadDifferences<kWordBytes / 2>(lanes, old, now, all);
    LoadDifferences<kWordBytes / 2>(other, old + kHalfWay, now + kHalfWay, all);
    Reg::DeInterleave(lanes, other, lanes, other);
    Reg::Or(lanes, lanes, other, all);
  }
}

// Leaves the list's bytes in AR.
template <uint32_t kWordBytes>
struct ListPlaces {
  __simd_vf__ static inline void Run(PairPointer lead, BytePointer old, BytePointer now,
                                     uint32_t words, uint16_t registers) {
    constexpr uint32_t kStride = kPairLanes * kWordBytes;
    static_assert(kLeadPlaces == 16);
    Reg::MaskReg all = Reg::CreateMask<uint16_t>();
    Reg::MaskReg leading = Reg::CreateMask<uint16_t, Reg::MaskPattern::VL16>();
    Reg::UnalignRegForStore pending;
    Pairs before;
    Reg::Duplicate(before, kBeforeFirst);
    Reg::StoreAlign(lead, before, leading);
    PairPointer list = lead + kLeadPlaces;
    Reg::ClearSpr<AscendC::SpecialPurposeReg::AR>();
    for (uint16_t i = 0; i < registers; ++i) {
      Reg::MaskReg inside = Reg::UpdateMask<uint16_t>(words);
      Reg::MaskReg changed;
      Pairs differences, places, kept;
      LoadDifferences<kWordBytes>(differences, old + i * kStride, now + i * kStride, all);
      Reg::Compares<uint16_t, AscendC::CMPMODE::NE>(changed, differences, uint16_t{0}, inside);
      Reg::Arange(View<Reg::RegTensor<int16_t>>(places), static_cast<int16_t>(i * kPairLanes));
      Reg::Squeeze<uint16_t, Reg::GatherMaskMode::STORE_REG>(kept, places, changed);
      Reg::StoreUnAlign(list, kept, pending);
    }
    Reg::StoreUnAlignPost(list, pending);
  }
};

constexpr Reg::CastTrait kTruncating{Reg::RegLayout::UNKNOWN, Reg::SatMode::UNKNOWN,
                                     Reg::MaskMergeMode::ZEROING, AscendC::RoundMode::CAST_TRUNC};

// No call counts leading zeros, but a float's exponent does. The values are below 2^31.
__simd_callee__ inline void AddLengths(Quads& sums, Quads& values, Reg::MaskReg& all) {
  constexpr int16_t kMantissaBits = 23;
  constexpr uint32_t kExponentOfHalf = 126;
  Quads lengths;
  Reg::Cast<float, int32_t, kTruncating>(View<Reg::RegTensor<float>>(lengths),
                                         View<Reg::RegTensor<int32_t>>(values), all);
  Reg::ShiftRights(lengths, lengths, kMantissaBits, all);
  Reg::Maxs(lengths, lengths, kExponentOfHalf, all);
  Reg::Adds(lengths, lengths, 0 - kExponentOfHalf, all);
  Reg::Add(sums, sums, lengths, all);
}

// `list` starts on a block of UB, and the place before it can be read.
__simd_callee__ inline void GapsBefore(Quads& gaps, Quads& places, PairPointer list,
                                       Reg::MaskReg& inside) {
  Reg::UnalignRegForLoad held;
  Pairs previous;
  Quads low_half;
  Reg::LoadUnAlignPre(held, list - 1);
  Reg::LoadUnAlign(previous, held, list - 1);
  Reg::UnPack<uint32_t, uint16_t>(gaps, previous);
  Reg::Not(gaps, gaps, inside);
  Reg::Add(gaps, gaps, places, inside);
  Reg::Duplicate(low_half, uint32_t{kBeforeFirst});
  Reg::And(gaps, gaps, low_half, inside);
}

// Puts each word at the top of its lane, where differences wrap as the word's do.
template <uint32_t kWordBytes>
__simd_callee__ inline void GatherAtTop(Quads& words, QuadPointer block, Quads& places,
                                        Reg::MaskReg& inside) {
  if constexpr (kWordBytes == sizeof(uint32_t)) {
    Reg::Gather(words, block, places, inside);
  } else {
    constexpr int16_t kPlaceBits = kWordBytes == 1 ? 2 : 1;  // Of a word within its lane.
    Quads lanes, shifts;
    Reg::ShiftRights(lanes, places, kPlaceBits, inside);
    Reg::Gather(words, block, lanes, inside);
    Reg::ShiftLefts(shifts, places, int16_t{kQuadBits - kPlaceBits}, inside);
    Reg::ShiftRights(shifts, shifts, int16_t{kQuadBits - 5}, inside);  // Now 0 to 31.
    Reg::ShiftRight(words, words, View<Reg::RegTensor<int32_t>>(shifts), inside);
    Reg::ShiftLefts(words, words, int16_t{kQuadBits - 8 * kWordBytes}, inside);
  }
}

__simd_callee__ inline void SpreadSigns(Quads& signs, Quads& lanes, Reg::MaskReg& inside) {
  using Signed = Reg::RegTensor<int32_t>;
  Reg::ShiftRights(View<Signed>(signs), View<Signed>(lanes), int16_t{kQuadBits - 1}, inside);
}

template <uint32_t kWordBytes>
__simd_callee__ inline void NarrowSteps(Quads& steps, QuadPointer old, QuadPointer now,
                                        Quads& places, Reg::MaskReg& inside) {
  Quads olds, signs;
  GatherAtTop<kWordBytes>(olds, old, places, inside);
  GatherAtTop<kWordBytes>(steps, now, places, inside);
  Reg::Sub(steps, steps, olds, inside);
  SpreadSigns(signs, steps, inside);
  Reg::ShiftLefts(steps, steps, int16_t{1}, inside);
  Reg::Xor(steps, steps, signs, inside);
  Reg::ShiftRights(steps, steps, int16_t{kQuadBits - 8 * kWordBytes}, inside);
  Reg::Adds(steps, steps, ~0U, inside);
}

__simd_callee__ inline void Subtract(Halves& from, Halves& taken, Reg::MaskReg& inside) {
  Quads borrow;
  OneIfLess(borrow, from.low, taken.low, inside);
  Reg::Sub(from.low, from.low, taken.low, inside);
  Reg::Sub(from.high, from.high, taken.high, inside);
  Reg::Sub(from.high, from.high, borrow, inside);
}

__simd_callee__ inline void WideSteps(Halves& steps, QuadPointer old, QuadPointer now,
                                      Quads& places, Reg::MaskReg& inside) {
  Halves at, olds, one;
  Quads signs, crossing;
  HalvesAt(at, places, inside);
  GatherHalves(olds, old, at, inside);
  GatherHalves(steps, now, at, inside);
  Subtract(steps, olds, inside);
  SpreadSigns(signs, steps.high, inside);
  Reg::ShiftRights(crossing, steps.low, int16_t{kQuadBits - 1}, inside);
  Reg::ShiftLefts(steps.low, steps.low, int16_t{1}, inside);
  Reg::ShiftLefts(steps.high, steps.high, int16_t{1}, inside);
  Reg::Or(steps.high, steps.high, crossing, inside);
  Reg::Xor(steps.low, steps.low, signs, inside);
  Reg::Xor(steps.high, steps.high, signs, inside);
  Reg::Duplicate(one.low, 1U);
  Reg::Duplicate(one.high, 0U);
  Subtract(steps, one, inside);
}

// Stores a register of steps, each as wide as a word, and adds the length of each `step >> 1`.
template <uint32_t kWordBytes>
__simd_callee__ inline void PutSteps(QuadPointer to, Quads& lengths, QuadPointer old,
                                     QuadPointer now, Quads& places, Reg::MaskReg& inside,
                                     Reg::MaskReg& all) {
  Quads top;
  if constexpr (kWordBytes == sizeof(uint64_t)) {
    Halves steps;
    Reg::MaskReg is_long;
    Quads below;
    WideSteps(steps, old, now, places, inside);
    Reg::StoreAlign<uint32_t, Reg::StoreDist::DIST_INTLV_B32>(to, steps.low, steps.high, all);
    Reg::Compares<uint32_t, AscendC::CMPMODE::NE>(is_long, steps.high, 0U, all);
    Reg::Select(top, steps.high, steps.low, is_long);
    Reg::Duplicate(below, uint32_t{kQuadBits}, is_long);
    Reg::Add(lengths, lengths, below, all);
  } else {
    constexpr auto kDist = kWordBytes == 1   ? Reg::StoreDist::DIST_PACK4_B32
                           : kWordBytes == 2 ? Reg::StoreDist::DIST_PACK_B32
                                             : Reg::StoreDist::DIST_NORM_B32;
    NarrowSteps<kWordBytes>(top, old, now, places, inside);
    Reg::StoreAlign<uint32_t, kDist>(to, top, all);
  }
  Reg::ShiftRights(top, top, int16_t{1}, all);
  AddLengths(lengths, top, all);
}

// Zeros fill both lists to whole registers. `lengths` gets the sum for the gaps, then the steps'.
template <uint32_t kWordBytes>
struct ListChanges {
  __simd_vf__ static inline void Run(QuadPointer gaps, QuadPointer steps, QuadPointer lengths,
                                     PairPointer lead, QuadPointer old, QuadPointer now,
                                     uint32_t count, uint16_t registers) {
    Reg::MaskReg all = Reg::CreateMask<uint32_t>();
    Quads gap_lengths, step_lengths;
    Reg::Duplicate(gap_lengths, 0U);
    Reg::Duplicate(step_lengths, 0U);
    for (uint16_t i = 0; i < registers; ++i) {
      Reg::MaskReg inside = Reg::UpdateMask<uint32_t>(count);
      PairPointer list = lead + kLeadPlaces + i * kQuadLanes;
      Quads places, gap;
      LoadWidened(places, list);
      GapsBefore(gap, places, list, inside);
      Reg::StoreAlign<uint32_t, Reg::StoreDist::DIST_PACK_B32>(gaps + i * kQuadLanes / 2, gap, all);
      AddLengths(gap_lengths, gap, all);
      PutSteps<kWordBytes>(steps + i * (kQuadLanes * kWordBytes / sizeof(uint32_t)), step_lengths,
                           old, now, places, inside, all);
    }
    StoreSum(lengths, gap_lengths, all);
    StoreSum(lengths + 1, step_lengths, all);
  }
};

// Yields the changes in order. One read of UB brings four gaps, or as many steps as fit.
class Changes {
 public:
  __aicore__ inline Changes(const Room& gaps, const Room& steps, uint32_t count,
                            uint32_t word_bytes)
      : gaps_(gaps, 0, RoundUp(count * sizeof(uint16_t), sizeof(uint64_t))),
        steps_(steps, 0, RoundUp(count * word_bytes, sizeof(uint64_t))),
        left_(count),
        bits_(8 * word_bytes) {}

  __aicore__ inline bool Next(uint32_t& gap, uint64_t& step) {
    if (left_ == 0) return false;
    --left_;
    gap = static_cast<uint32_t>(Take(gaps_, 8 * sizeof(uint16_t)));
    step = TakeWide(steps_, bits_);
    return true;
  }

 private:
  BitReader gaps_;
  BitReader steps_;
  uint32_t left_;
  uint32_t bits_;
};

// Its part of UB follows `Previous`.
template <typename Previous>
class SqueezeFinder {
  using Lengths = Region<uint64_t, 1, Previous>;
  using Places = Region<uint16_t, kLeadPlaces + kBlockBytes, Lengths>;
  // If there are few enough to list, the rest of that room is free, beyond what the loads touch.
  using FewPlaces = Region<uint16_t, kLeadPlaces + kMostChanges + kPairLanes, Lengths>;
  using Gaps = Region<uint8_t, kMostChanges * sizeof(uint16_t), FewPlaces>;
  using Steps = Region<uint8_t, MostListed(kBlockBytes), Gaps>;

 public:
  using Last = Places;

  template <typename Memory>
  __aicore__ inline SqueezeFinder(Memory& ub, uint32_t word_bytes)
      : lengths_(ub.template Get<Lengths>()),
        places_(Pointer<uint16_t>(ub.template Get<Places>())),
        gaps_(ub.template Get<Gaps>()),
        steps_(ub.template Get<Steps>()),
        word_bytes_(word_bytes) {}

  // The other calls need the vector unit to have finished this one.
  __aicore__ inline void Start(const Room& old, const Room& now, uint32_t bytes) {
    const uint32_t words = bytes / word_bytes_;
    CallForWords<ListPlaces>(word_bytes_, places_, Pointer<uint8_t>(old), Pointer<uint8_t>(now),
                             words, static_cast<uint16_t>(CeilDiv(words, kPairLanes)));
    Fence<HardEvent::V_S>();
    count_ =
        static_cast<uint32_t>(AscendC::GetSpr<AscendC::SpecialPurposeReg::AR>()) / sizeof(uint16_t);
    is_listed_ = count_ != 0 && count_ <= MostListed(words);
    if (!is_listed_) return;
    CallForWords<ListChanges>(word_bytes_, Pointer<uint32_t>(gaps_), Pointer<uint32_t>(steps_),
                              Pointer<uint32_t>(lengths_), places_, Pointer<uint32_t>(old),
                              Pointer<uint32_t>(now), count_,
                              static_cast<uint16_t>(CeilDiv(count_, kQuadLanes)));
  }

  __aicore__ inline Survey Measure() const {
    if (!is_listed_) return {count_, 0, 0};
    const uint64_t both = lengths_.GetValue(0);
    // Each step has one bit more than PutSteps counted.
    return {count_, static_cast<uint32_t>(both), static_cast<uint32_t>(both >> 32) + count_};
  }

  __aicore__ inline Changes Follow() const { return {gaps_, steps_, count_, word_bytes_}; }

 private:
  LocalTensor<uint64_t> lengths_;
  PairPointer places_;
  Room gaps_;
  Room steps_;
  uint32_t word_bytes_;
  uint32_t count_ = 0;
  bool is_listed_ = false;
};

}  // namespace hans_npu::delta::on_a950
