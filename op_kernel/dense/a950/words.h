// Deals words into planes and joins them again, 256 at a time. In UB, planes are a block apart.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/dense/a950/registers.h"

namespace hans_npu::dense::on_a950 {

// `kBits` bits from bit `kFrom` up, moved to bit `kTo`, among zeros.
template <int16_t kFrom, int16_t kBits, int16_t kTo>
__simd_callee__ inline void Field(Bytes& to, Bytes& from, Reg::MaskReg& all) {
  constexpr int16_t kAbove = kByteShift - kFrom - kBits;
  if constexpr (kFrom == 0 && kTo == kAbove) {
    Reg::ShiftLefts(to, from, kTo, all);
  } else {
    if constexpr (kAbove == 0) {
      Reg::ShiftRights(to, from, kFrom, all);
    } else {
      Reg::ShiftLefts(to, from, kAbove, all);
      Reg::ShiftRights(to, to, static_cast<int16_t>(kAbove + kFrom), all);
    }
    if constexpr (kTo > 0) Reg::ShiftLefts(to, to, kTo, all);
  }
}

template <int16_t kFrom, int16_t kBits, int16_t kTo>
__simd_callee__ inline void AddField(Bytes& to, Bytes& from, Reg::MaskReg& all) {
  Bytes field;
  Field<kFrom, kBits, kTo>(field, from, all);
  Reg::Or(to, to, field, all);
}

template <int16_t kBy>
__simd_callee__ inline void RotateLeft(Bytes& lanes, Reg::MaskReg& all) {
  Bytes wrapped;
  Field<kByteShift - kBy, kBy, 0>(wrapped, lanes, all);
  Field<0, kByteShift - kBy, kBy>(lanes, lanes, all);
  Reg::Or(lanes, lanes, wrapped, all);
}

// A float's top two planes from the two bytes of its head, and the reverse.
template <Arrangement kArrangement>
__simd_callee__ inline void DealHead(Bytes& second, Bytes& top, Bytes& low, Bytes& high,
                                     Reg::MaskReg& all) {
  Field<7, 1, 7>(second, high, all);
  if constexpr (kArrangement == Arrangement::kHalf) {
    AddField<0, 2, 5>(second, high, all);
    AddField<3, 5, 0>(second, low, all);
    Field<2, 5, 3>(top, high, all);
    AddField<0, 3, 0>(top, low, all);
  } else {
    AddField<0, 7, 0>(second, low, all);
    Field<0, 7, 1>(top, high, all);
    AddField<7, 1, 0>(top, low, all);
  }
}

template <Arrangement kArrangement>
__simd_callee__ inline void JoinHead(Bytes& low, Bytes& high, Bytes& second, Bytes& top,
                                     Reg::MaskReg& all) {
  Field<7, 1, 7>(high, second, all);
  if constexpr (kArrangement == Arrangement::kHalf) {
    AddField<5, 2, 0>(high, second, all);
    Field<0, 5, 3>(low, second, all);
    AddField<3, 5, 2>(high, top, all);
    AddField<0, 3, 0>(low, top, all);
  } else {
    Field<0, 7, 0>(low, second, all);
    AddField<1, 7, 0>(high, top, all);
    AddField<0, 1, 7>(low, top, all);
  }
}

// Lined up with the heads of the first 128 words, and of the last.
template <Arrangement kArrangement>
__simd_callee__ inline void LoadOffsets(Pairs& first, Pairs& last, BytePointer offsets,
                                        Reg::UnalignRegForLoad& held, Reg::MaskReg& all) {
  constexpr auto kShift = static_cast<int16_t>(OffsetShift(kArrangement));
  Bytes bytes;
  LoadFromAnywhere(bytes, offsets, held);
  Reg::UnPack<uint16_t, uint8_t, Reg::HighLowPart::LOWEST>(first, bytes);
  Reg::UnPack<uint16_t, uint8_t, Reg::HighLowPart::HIGHEST>(last, bytes);
  Reg::ShiftLefts(first, first, kShift, all);
  Reg::ShiftLefts(last, last, kShift, all);
}

// A part is 16 bits of a word, so two planes. Only a float's head is not arranged as bytes.
template <Arrangement kArrangement = Arrangement::kBytes>
__simd_callee__ inline void DealPart(BytePointer planes, Pairs& first, Pairs& last,
                                     BytePointer offsets, Reg::UnalignRegForLoad& held,
                                     Reg::MaskReg& all) {
  Bytes lower, upper;
  if constexpr (kArrangement == Arrangement::kBytes) {
    Reg::DeInterleave(lower, upper, View<Bytes>(first), View<Bytes>(last));
  } else {
    Pairs first_offsets, last_offsets;
    Bytes low, high;
    LoadOffsets<kArrangement>(first_offsets, last_offsets, offsets, held, all);
    Reg::Sub(first, first, first_offsets, all);
    Reg::Sub(last, last, last_offsets, all);
    Reg::DeInterleave(low, high, View<Bytes>(first), View<Bytes>(last));
    DealHead<kArrangement>(lower, upper, low, high, all);
  }
  Reg::StoreAlign(planes, lower, all);
  Reg::StoreAlign(planes + kBlockWords, upper, all);
}

template <Arrangement kArrangement = Arrangement::kBytes>
__simd_callee__ inline void JoinPart(Pairs& first, Pairs& last, BytePointer planes,
                                     BytePointer offsets, Reg::UnalignRegForLoad& held,
                                     Reg::MaskReg& all) {
  Bytes lower, upper;
  LoadFromAnywhere(lower, planes, held);
  LoadFromAnywhere(upper, planes + kBlockWords, held);
  if constexpr (kArrangement == Arrangement::kBytes) {
    Reg::Interleave(View<Bytes>(first), View<Bytes>(last), lower, upper);
  } else {
    Pairs first_offsets, last_offsets;
    Bytes low, high;
    JoinHead<kArrangement>(low, high, lower, upper, all);
    Reg::Interleave(View<Bytes>(first), View<Bytes>(last), low, high);
    LoadOffsets<kArrangement>(first_offsets, last_offsets, offsets, held, all);
    Reg::Add(first, first, first_offsets, all);
    Reg::Add(last, last, last_offsets, all);
  }
}

// The parts of 128 words of four bytes, or of eight.
__simd_callee__ inline void LoadWords(Pairs& a, Pairs& b, BytePointer words) {
  Reg::LoadAlign<uint16_t, Reg::LoadDist::DIST_DINTLV_B16>(
      a, b, reinterpret_cast<__ubuf__ uint16_t*>(words));
}

__simd_callee__ inline void StoreWords(BytePointer words, Pairs& a, Pairs& b, Reg::MaskReg& all) {
  Reg::StoreAlign<uint16_t, Reg::StoreDist::DIST_INTLV_B16>(
      reinterpret_cast<__ubuf__ uint16_t*>(words), a, b, all);
}

__simd_callee__ inline void LoadWords(Pairs& a, Pairs& b, Pairs& c, Pairs& d, BytePointer words) {
  Pairs first_even, first_odd, last_even, last_odd;
  LoadWords(first_even, first_odd, words);
  LoadWords(last_even, last_odd, words + 2 * kLanes);
  Reg::DeInterleave(a, c, first_even, last_even);
  Reg::DeInterleave(b, d, first_odd, last_odd);
}

__simd_callee__ inline void StoreWords(BytePointer words, Pairs& a, Pairs& b, Pairs& c, Pairs& d,
                                       Reg::MaskReg& all) {
  Pairs first_even, first_odd, last_even, last_odd;
  Reg::Interleave(first_even, last_even, a, c);
  Reg::Interleave(first_odd, last_odd, b, d);
  StoreWords(words, first_even, first_odd, all);
  StoreWords(words + 2 * kLanes, last_even, last_odd, all);
}

constexpr uint32_t kPartStride = 2 * kBlockWords;

// `planes` is aligned.
template <uint32_t kWordBytes, Arrangement kArrangement>
struct DealWords {
  __simd_vf__ static inline void Run(BytePointer words, BytePointer planes, BytePointer offsets,
                                     uint16_t registers) {
    Reg::MaskReg all = Reg::CreateMask<uint8_t>();
    Reg::UnalignRegForLoad held;
    for (uint16_t i = 0; i < registers; ++i) {
      BytePointer first = words + i * kWordBytes * kLanes;
      BytePointer to = planes + i * kLanes;
      if constexpr (kWordBytes == 1) {
        Bytes lanes;
        Reg::LoadAlign(lanes, first);
        if constexpr (kArrangement == Arrangement::kMiniFloat) RotateLeft<1>(lanes, all);
        Reg::StoreAlign(to, lanes, all);
      } else {
        BytePointer last = first + kWordBytes * kLanes / 2;
        Pairs head0, head1;
        if constexpr (kWordBytes == 2) {
          Reg::LoadAlign(View<Bytes>(head0), first);
          Reg::LoadAlign(View<Bytes>(head1), last);
        } else if constexpr (kWordBytes == 4) {
          Pairs a0, a1;
          LoadWords(a0, head0, first);
          LoadWords(a1, head1, last);
          DealPart(to, a0, a1, offsets, held, all);
        } else {
          Pairs a0, a1, b0, b1, c0, c1;
          LoadWords(a0, b0, c0, head0, first);
          LoadWords(a1, b1, c1, head1, last);
          DealPart(to, a0, a1, offsets, held, all);
          DealPart(to + kPartStride, b0, b1, offsets, held, all);
          DealPart(to + 2 * kPartStride, c0, c1, offsets, held, all);
        }
        DealPart<kArrangement>(to + (kWordBytes - 2) * kBlockWords, head0, head1,
                               offsets + i * kLanes, held, all);
      }
    }
  }
};

// `planes` may have any address, so that a range's first word starts the output.
template <uint32_t kWordBytes, Arrangement kArrangement>
struct JoinWords {
  __simd_vf__ static inline void Run(BytePointer words, BytePointer planes, BytePointer offsets,
                                     uint16_t registers) {
    Reg::MaskReg all = Reg::CreateMask<uint8_t>();
    Reg::UnalignRegForLoad held;
    for (uint16_t i = 0; i < registers; ++i) {
      BytePointer first = words + i * kWordBytes * kLanes;
      BytePointer from = planes + i * kLanes;
      if constexpr (kWordBytes == 1) {
        Bytes lanes;
        LoadFromAnywhere(lanes, from, held);
        if constexpr (kArrangement == Arrangement::kMiniFloat) RotateLeft<7>(lanes, all);
        Reg::StoreAlign(first, lanes, all);
      } else {
        BytePointer last = first + kWordBytes * kLanes / 2;
        Pairs head0, head1;
        JoinPart<kArrangement>(head0, head1, from + (kWordBytes - 2) * kBlockWords,
                               offsets + i * kLanes, held, all);
        if constexpr (kWordBytes == 2) {
          Reg::StoreAlign(first, View<Bytes>(head0), all);
          Reg::StoreAlign(last, View<Bytes>(head1), all);
        } else if constexpr (kWordBytes == 4) {
          Pairs a0, a1;
          JoinPart(a0, a1, from, offsets, held, all);
          StoreWords(first, a0, head0, all);
          StoreWords(last, a1, head1, all);
        } else {
          Pairs a0, a1, b0, b1, c0, c1;
          JoinPart(a0, a1, from, offsets, held, all);
          JoinPart(b0, b1, from + kPartStride, offsets, held, all);
          JoinPart(c0, c1, from + 2 * kPartStride, offsets, held, all);
          StoreWords(first, a0, b0, c0, head0, all);
          StoreWords(last, a1, b1, c1, head1, all);
        }
      }
    }
  }
};

// Calls DealWords or JoinWords for a valid layout.
template <template <uint32_t, Arrangement> class Step, uint32_t kWordBytes = kMaxPlanes>
__aicore__ inline void CallFor(const Layout& layout, BytePointer words, BytePointer planes,
                               BytePointer offsets, uint16_t registers) {
  if constexpr (kWordBytes > 1) {
    if (layout.word_bytes < kWordBytes) {
      CallFor<Step, kWordBytes / 2>(layout, words, planes, offsets, registers);
      return;
    }
  }
  constexpr Arrangement kFloat =
      kWordBytes == 1 ? Arrangement::kMiniFloat : Arrangement::kWideFloat;
  if (layout.arrangement == Arrangement::kBytes) {
    asc_vf_call<Step<kWordBytes, Arrangement::kBytes>::Run>(words, planes, offsets, registers);
  } else if (layout.arrangement == kFloat) {
    asc_vf_call<Step<kWordBytes, kFloat>::Run>(words, planes, offsets, registers);
  } else {
    asc_vf_call<Step<2, Arrangement::kHalf>::Run>(words, planes, offsets, registers);
  }
}

}  // namespace hans_npu::dense::on_a950
