// Turns a tier's bit rows into bytes. Unsqueeze ranks the escapes among 256 entries, and Gather
// fetches theirs from the next tier's list. The scalar unit takes no part.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/dense/a950/registers.h"

namespace hans_npu::dense::on_a950::decoding {

// The next entries of the list, in the lanes that escape. `taken` counts those used, in every lane.
// No index passes `last`, however many escapes the rows hold.
__simd_callee__ inline void TakeEscapes(Bytes& entries, Pairs& taken, BytePointer list,
                                        uint16_t last, Reg::MaskReg& escapes, Pairs& low_byte,
                                        Reg::MaskReg& all) {
  Bytes ranks, ones;
  Pairs even, odd, count, total;
  Reg::Unsqueeze(ranks, escapes);
  Reg::And(even, View<Pairs>(ranks), low_byte, all);
  Reg::ShiftRights(odd, View<Pairs>(ranks), kByteShift, all);
  // The last lane's rank leaves out that lane itself.
  Reg::Duplicate(ones, uint8_t{1}, escapes);
  Reg::ShiftRights(count, View<Pairs>(ones), kByteShift, all);
  Reg::Add(count, count, odd, all);
  // Duplicate can spread only the first lane. This index wraps round to the last.
  static_assert(0x00FF % (kLanes / 2) == kLanes / 2 - 1);
  Reg::Gather(total, count, low_byte);

  // Gather gives each byte 16 bits, so even and odd entries are fetched apart.
  Pairs even_entries, odd_entries;
  Reg::Add(even, even, taken, all);
  Reg::Add(odd, odd, taken, all);
  Reg::Add(taken, taken, total, all);
  Reg::Mins(even, even, last, all);
  Reg::Mins(odd, odd, last, all);
  Reg::Gather(even_entries, list, even, all);
  Reg::Gather(odd_entries, list, odd, all);
  Reg::ShiftLefts(odd_entries, odd_entries, kByteShift, all);
  Reg::Or(View<Pairs>(entries), even_entries, odd_entries, all);
}

// Adds a row's bit to the codes. Only lanes that have it may still be escapes.
__simd_callee__ inline void AddRow(Bytes& codes, Reg::MaskReg& escapes, BytePointer rows,
                                   uint32_t pitch, uint32_t bit, Reg::MaskReg& all) {
  Reg::MaskReg row;
  Reg::LoadAlign(row, rows + bit * pitch);
  AddBit(codes, row, bit, all);
  Reg::And(escapes, escapes, row, all);
}

// `miscount` is made other than zero unless the rows hold exactly `claimed` escapes.
template <uint32_t kWidth>
__simd_vf__ inline void ExpandTier(BytePointer to, BytePointer rows, BytePointer symbols,
                                   BytePointer list, __ubuf__ uint16_t* miscount, uint32_t entries,
                                   uint16_t claimed, uint16_t last, uint16_t registers) {
  const uint32_t pitch = registers * kMaskBytes;
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Pairs taken, low_byte;
  Reg::Duplicate(taken, uint16_t{0});
  Reg::Duplicate(low_byte, uint16_t{0x00FF});
  // Up to three symbols are selected, each from a register of its own. More are looked up.
  Bytes first, second, third;
  if constexpr (kWidth > 2) {
    Reg::Load(first, symbols);
  } else {
    LoadRepeated(first, symbols);
  }
  if constexpr (kWidth == 2) {
    LoadRepeated(second, symbols + 1);
    LoadRepeated(third, symbols + 2);
  }

  for (uint16_t i = 0; i < registers; ++i) {
    BytePointer bits = rows + i * kMaskBytes;
    Reg::MaskReg inside = Reg::UpdateMask<uint8_t>(entries);
    Reg::MaskReg low, escapes;
    Bytes coded, listed;
    Reg::LoadAlign(low, bits);
    if constexpr (kWidth == 2) {
      Reg::MaskReg high;
      Reg::LoadAlign(high, bits + pitch);
      Reg::And(escapes, low, high, inside);
      Reg::Select(coded, second, first, low);
      Reg::Select(coded, third, coded, high);
    } else {
      Reg::And(escapes, low, inside, all);
    }
    if constexpr (kWidth > 2) {
      Bytes codes;
      Reg::Duplicate(codes, uint8_t{1}, low);
      AddRow(codes, escapes, bits, pitch, 1, all);
      AddRow(codes, escapes, bits, pitch, 2, all);
      if constexpr (kWidth == kMaxWidth) AddRow(codes, escapes, bits, pitch, 3, all);
      Reg::Gather(coded, first, codes);
    }
    TakeEscapes(listed, taken, list, last, escapes, low_byte, all);
    if constexpr (kWidth == 1) {
      Reg::Select(listed, listed, first, escapes);
    } else {
      Reg::Select(listed, listed, coded, escapes);
    }
    Reg::StoreAlign(to + i * kLanes, listed, all);
  }

  Pairs wrong, earlier;
  Reg::Duplicate(wrong, claimed);
  Reg::Xor(wrong, wrong, taken, all);
  Reg::LoadAlign<uint16_t, Reg::LoadDist::DIST_BRC_B16>(earlier, miscount);
  Reg::Or(wrong, wrong, earlier, all);
  Reg::StoreAlign<uint16_t, Reg::StoreDist::DIST_FIRST_ELEMENT_B16>(miscount, wrong, all);
}

// Adds the low bits to a plane and, if it holds ranks, looks each up in the alphabet.
template <bool kRanks>
__simd_vf__ inline void CompletePlane(BytePointer plane, BytePointer rows, BytePointer alphabet,
                                      uint32_t pitch, uint16_t low_bits, uint16_t registers) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Bytes bytes_by_rank;
  if constexpr (kRanks) Reg::LoadAlign(bytes_by_rank, alphabet);
  for (uint16_t i = 0; i < registers; ++i) {
    Bytes lanes, bytes;
    Reg::LoadAlign(lanes, plane + i * kLanes);
    for (uint16_t bit = 0; bit < low_bits; ++bit) {
      Reg::MaskReg row;
      Reg::LoadAlign(row, rows + bit * pitch + i * kMaskBytes);
      AddBit(lanes, row, bit, all);
    }
    if constexpr (kRanks) {
      Reg::Gather(bytes, bytes_by_rank, lanes);
      Reg::StoreAlign(plane + i * kLanes, bytes, all);
    } else {
      Reg::StoreAlign(plane + i * kLanes, lanes, all);
    }
  }
}

}  // namespace hans_npu::dense::on_a950::decoding
