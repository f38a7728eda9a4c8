// The steps of a section on an Ascend 950. One register holds a tier's code for each of the 256
// bytes, so a look-up codes any width, and Squeeze passes the escapes on to the next tier.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/a950/deal.h"
#include "op_kernel/dense/a950/registers.h"

namespace hans_npu::dense::on_a950::encoding {

// The alphabet's bytes all differ. Scatter stores the low byte of each pair.
__simd_vf__ inline void InvertAlphabet(BytePointer ranks, BytePointer alphabet) {
  constexpr uint16_t kPairs = kLanes / 2;
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  for (uint16_t part = 0; part < 2; ++part) {
    Bytes bytes;
    Reg::RegTensor<int16_t> places;
    Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_UNPACK_B8>(bytes, alphabet + part * kPairs);
    Reg::Arange(places, static_cast<int16_t>(part * kPairs));
    Reg::Scatter(ranks, View<Bytes>(places), View<Pairs>(bytes), all);
  }
}

// Zero only if all entries equal the first.
__simd_vf__ inline void FindDifference(__ubuf__ uint16_t* difference, BytePointer list,
                                       uint32_t entries, uint16_t registers) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Bytes first, differing;
  LoadRepeated(first, list);
  Reg::Duplicate(differing, uint8_t{0});
  for (uint16_t i = 0; i < registers; ++i) {
    Reg::MaskReg inside = Reg::UpdateMask<uint8_t>(entries);
    Bytes lanes;
    Reg::LoadAlign(lanes, list + i * kLanes);
    Reg::Xor(lanes, lanes, first, inside);
    Reg::Or(differing, differing, lanes, all);
  }
  Pairs most;
  Reg::Reduce<Reg::ReduceType::MAX>(most, View<Pairs>(differing), all);
  Reg::StoreAlign<uint16_t, Reg::StoreDist::DIST_FIRST_ELEMENT_B16>(difference, most, all);
}

// Stores a block of each of the rows of the lanes' lowest bits. Spare bits are 0.
__simd_callee__ inline void StoreRows(BytePointer rows, uint32_t pitch, Bytes& lanes, uint16_t bits,
                                      Reg::MaskReg& inside) {
  for (uint16_t bit = 0; bit < bits; ++bit) {
    Bytes moved;
    Reg::MaskReg row;
    Reg::ShiftLefts(moved, lanes, static_cast<int16_t>(kByteShift - 1 - bit), inside);
    Reg::Compares<uint8_t, AscendC::CMPMODE::GE>(row, moved, uint8_t{0x80}, inside);
    Reg::StoreAlign(rows + bit * pitch, row);
  }
}

template <bool kRanks>
__simd_vf__ inline void SplitLowBits(BytePointer to, BytePointer rows, BytePointer list,
                                     BytePointer ranks, uint32_t entries, uint16_t low_bits,
                                     uint16_t registers) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Bytes ranks_by_byte, high_bits;
  if constexpr (kRanks) Reg::LoadAlign(ranks_by_byte, ranks);
  Reg::Duplicate(high_bits, static_cast<uint8_t>(0xFFU << low_bits));
  for (uint16_t i = 0; i < registers; ++i) {
    Reg::MaskReg inside = Reg::UpdateMask<uint8_t>(entries);
    Bytes lanes;
    if constexpr (kRanks) {
      Bytes bytes;
      Reg::LoadAlign(bytes, list + i * kLanes);
      Reg::Gather(lanes, ranks_by_byte, bytes);
    } else {
      Reg::LoadAlign(lanes, list + i * kLanes);
    }
    StoreRows(rows + i * kMaskBytes, registers * kMaskBytes, lanes, low_bits, inside);
    Reg::And(lanes, lanes, high_bits, all);
    Reg::StoreAlign(to + i * kLanes, lanes, all);
  }
}

// Leaves the number of escapes in AR.
__simd_vf__ inline void CodeTier(BytePointer to, BytePointer rows, BytePointer list,
                                 BytePointer symbols, uint32_t entries, uint16_t width,
                                 uint16_t escape, uint16_t registers) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  // Arange counts only in signed bytes.
  Bytes every_byte, codes_by_byte;
  Reg::Arange(View<Reg::RegTensor<int8_t>>(every_byte), int8_t{-128});
  Reg::Adds(every_byte, every_byte, uint8_t{0x80}, all);
  Reg::Duplicate(codes_by_byte, static_cast<uint8_t>(escape));
  // From the highest code down, so that the lowest wins where a symbol repeats.
  for (uint16_t step = 0; step < escape; ++step) {
    const auto code = static_cast<uint8_t>(escape - 1 - step);
    Bytes symbol;
    Reg::MaskReg named;
    LoadRepeated(symbol, symbols + code);
    Reg::Compare<uint8_t, AscendC::CMPMODE::EQ>(named, every_byte, symbol, all);
    Reg::Duplicate<uint8_t, Reg::MaskMergeMode::MERGING>(codes_by_byte, code, named);
  }

  Reg::UnalignRegForStore pending;
  Reg::ClearSpr<AscendC::SpecialPurposeReg::AR>();
  for (uint16_t i = 0; i < registers; ++i) {
    Reg::MaskReg inside = Reg::UpdateMask<uint8_t>(entries);
    Reg::MaskReg escapes;
    Bytes lanes, codes, kept;
    Reg::LoadAlign(lanes, list + i * kLanes);
    Reg::Gather(codes, codes_by_byte, lanes);
    StoreRows(rows + i * kMaskBytes, registers * kMaskBytes, codes, width, inside);
    Reg::Compares<uint8_t, AscendC::CMPMODE::EQ>(escapes, codes, static_cast<uint8_t>(escape),
                                                 inside);
    Reg::Squeeze<uint8_t, Reg::GatherMaskMode::STORE_REG>(kept, lanes, escapes);
    Reg::StoreUnAlign(to, kept, pending);
  }
  Reg::StoreUnAlignPost(to, pending);
}

class Coder {
 public:
  using Memory = encoding::Memory;
  using Books = encoding::Books;
  using Relay = encoding::Relay;
  using Sections = encoding::Sections;
  using Dealer = encoding::Dealer;

  // The dealer has loaded the table.
  __aicore__ inline Coder(Memory& ub, GM_ADDR /*table_bytes*/, const Table& table,
                          uint32_t /*planes*/)
      : ub_(ub),
        table_(table),
        loaded_(ub.Get<TableBytes>(), table),
        lists_(Pointer<uint8_t>(ub.Get<Lists>())),
        ranks_(Pointer<uint8_t>(ub.Get<Ranks>())) {
    if (table.alphabet_at != 0) asc_vf_call<InvertAlphabet>(ranks_, loaded_.Alphabet());
  }

  __aicore__ inline void Start(const Dealer& dealer, uint32_t plane, uint32_t /*words*/) {
    list_ = dealer.Plane(plane);
  }

  __aicore__ inline void StartAgain(const Dealer& dealer, uint32_t plane, uint32_t words) {
    Start(dealer, plane, words);
  }

  __aicore__ inline bool AllEqual(uint32_t count) const {
    const auto difference = ub_.Get<Difference>();
    asc_vf_call<FindDifference>(Pointer<uint16_t>(difference), list_, count, RegistersFor(count));
    Fence<HardEvent::V_S>();
    const bool equal = difference.GetValue(0) == 0;
    Fence<HardEvent::S_V>();
    return equal;
  }

  __aicore__ inline void TakeLowBits(const BitRows& rows) {
    const bool ranks = table_.alphabet_at != 0;
    if (!ranks && rows.count == 0) return;
    BytePointer from = TurnLists();
    const auto bits = static_cast<uint16_t>(rows.count);
    if (ranks) {
      asc_vf_call<SplitLowBits<true>>(list_, Pointer<uint8_t>(rows.first), from, ranks_,
                                      rows.entries, bits, RegistersFor(rows.entries));
    } else {
      asc_vf_call<SplitLowBits<false>>(list_, Pointer<uint8_t>(rows.first), from, ranks_,
                                       rows.entries, bits, RegistersFor(rows.entries));
    }
  }

  __aicore__ inline uint32_t TakeTier(const BitRows& rows, uint32_t plane, uint32_t tier) {
    BytePointer from = TurnLists();
    asc_vf_call<CodeTier>(list_, Pointer<uint8_t>(rows.first), from,
                          loaded_.Symbols(table_.planes[plane], tier), rows.entries,
                          static_cast<uint16_t>(rows.count),
                          static_cast<uint16_t>(SymbolsOf(rows.count)), RegistersFor(rows.entries));
    Fence<HardEvent::V_S>();
    return static_cast<uint32_t>(AscendC::GetSpr<AscendC::SpecialPurposeReg::AR>());
  }

  __aicore__ static inline void PutCount(const ByteTensor& counts, uint32_t tier, uint32_t count) {
    asc_vf_call<PutPair>(Pointer<uint16_t>(counts) + tier, static_cast<uint16_t>(count));
  }

  __aicore__ inline void TakeRest(const ByteTensor& to, uint32_t count) const {
    if (count > 0) asc_vf_call<CopyBytes>(Pointer<uint8_t>(to), list_, count, RegistersFor(count));
  }

 private:
  // Moves on to the list that the next step writes, and returns the one that it reads.
  __aicore__ inline BytePointer TurnLists() {
    BytePointer from = list_;
    list_ = from == lists_ ? lists_ + kBlockWords : lists_;
    return from;
  }

  Memory& ub_;
  const Table& table_;
  TableInUb loaded_;
  BytePointer lists_;
  BytePointer ranks_;
  BytePointer list_ = nullptr;
};

}  // namespace hans_npu::dense::on_a950::encoding
