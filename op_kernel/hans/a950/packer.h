// One core's bit packer. States stay in 16-bit lanes, laid out as the tail stores them, and each
// lane shifts by its own group's width. A group that a short tile lacks has width 0 and stays put.
#pragma once

#include <cstdint>

#include "hans_npu/hans_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/hans/a950/registers.h"
#include "op_kernel/hans/a950/symbols.h"
#include "op_kernel/hans/ranking.h"

namespace hans_npu::hans::on_a950::encoding {

// A group's ranks are two blocks, and each block yields a 16-bit maximum.
constexpr uint32_t kBlockMaxima = kTileValues / a2::kBlockBytes;

using RankOfSymbol = Region<uint8_t, kSymbols, ranking::End>;
using Tail = Region<uint8_t, kTailBytes, RankOfSymbol>;
using Symbols = Region<uint8_t, kTileValues, Tail>;
using Ranks = Region<uint8_t, kTileValues, Symbols>;
using Maxima = Region<uint16_t, kBlockMaxima, Ranks>;
using Widths = Region<uint32_t, kTileGroups, Maxima>;
// The widths, and then their sums with the counters.
using Spreads = Region<uint16_t, 2 * kSpreadHalves, Widths>;
using Mantissas = Region<uint8_t, 2 * kTileValues * kLowBytes<uint32_t>, Spreads>;
using Payloads = Region<uint8_t, 2 * kTailBytes, Mantissas>;
using Input = Region<uint32_t, 2 * kTileValues, Payloads>;
using CountRows = Region<int32_t, kMaxCountRows * kSymbols, Input>;
using BlockCount = Region<uint32_t, 1, CountRows>;
using Record = Region<uint32_t, kRecordBytes / sizeof(uint32_t), BlockCount>;
using Status = Region<int32_t, 1, Record>;
using Memory = Ub<Status, a950::kUbBudget>;

// Ranks past `count` are 0. The high byte of each maximum is as long as its block's largest rank.
__simd_vf__ inline void RankTile(BytePointer to, HalfPointer maxima, BytePointer symbols,
                                 BytePointer table, uint32_t count) {
  constexpr uint16_t kRegisters = kTileValues / kByteLanes;
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Reg::UnalignRegForStore pending;
  Bytes rank_of_symbol;
  Reg::LoadAlign(rank_of_symbol, table);
  for (uint16_t i = 0; i < kRegisters; ++i) {
    Reg::MaskReg inside = Reg::UpdateMask<uint8_t>(count);
    Bytes lanes, ranks;
    Halves merged, largest;
    Reg::LoadAlign(lanes, symbols + i * kByteLanes);
    Reg::Gather(ranks, rank_of_symbol, lanes);
    Reg::And(ranks, ranks, ranks, inside);
    Reg::StoreAlign(to + i * kByteLanes, ranks, all);
    Reg::ShiftLefts(merged, View<Halves>(ranks), int16_t{8}, all);
    Reg::Or(merged, merged, View<Halves>(ranks), all);
    Reg::ReduceDataBlock<Reg::ReduceType::MAX>(largest, merged, all);
    Reg::StoreUnAlign(maxima, largest, pending, kBlockMaxima / kRegisters);
  }
  Reg::StoreUnAlignPost(maxima, pending, 0);
}

// Also counts the groups that the tile makes full.
__simd_vf__ inline void FindWidths(WordPointer to, HalfPointer spreads, WordPointer blocks,
                                   WordPointer maxima, WordPointer counters, uint32_t groups) {
  static constexpr Reg::CastTrait kExact = {Reg::RegLayout::UNKNOWN, Reg::SatMode::UNKNOWN,
                                            Reg::MaskMergeMode::ZEROING,
                                            AscendC::RoundMode::CAST_RINT};
  constexpr int16_t kFractionBits = 23;
  constexpr int32_t kExponentOfOneBit = 127;
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Reg::MaskReg present = Reg::UpdateMask<uint32_t>(groups);
  Words both, largest, widths, sums, ones;
  Reg::LoadAlign(both, maxima);
  Reg::ShiftLefts(largest, both, int16_t{16}, all);
  Reg::Or(largest, largest, both, all);
  Reg::ShiftRights(largest, largest, int16_t{24}, all);
  Reg::Maxs(largest, largest, 1U, all);
  // As a float, a number has its length in the exponent.
  Reg::RegTensor<float> real;
  Reg::Cast<float, int32_t, kExact>(real, View<Reg::RegTensor<int32_t>>(largest), all);
  Reg::ShiftRights(widths, View<Words>(real), kFractionBits, all);
  Reg::Adds(widths, widths, static_cast<uint32_t>(1 - kExponentOfOneBit), present);

  Reg::MaskReg full;
  Reg::LoadAlign(sums, counters);
  Reg::Add(sums, sums, widths, all);
  Reg::Compares<uint32_t, AscendC::CMPMODE::GT>(full, sums, kStateBits, all);
  Reg::Duplicate(ones, 1U, full);
  StoreSum(blocks, ones, all);
  Reg::StoreAlign(to, widths, all);
  StoreSpread(spreads, widths, all);
  StoreSpread(spreads + kSpreadHalves, sums, all);
}

__simd_vf__ inline void PackTile(HalfPointer blocks, HalfPointer stored_widths, HalfPointer states,
                                 WordPointer counters, BytePointer ranks, WordPointer widths,
                                 HalfPointer spreads) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Reg::MaskReg full;
  Reg::UnalignRegForStore pending;
  Halves state_bits;
  Reg::Duplicate(state_bits, uint16_t{kStateBits});
  Reg::ClearSpr<AscendC::SpecialPurposeReg::AR>();
  for (uint16_t i = 0; i < kStateRegisters; ++i) {
    Halves state, rank, width, sum, rest, low, high, kept;
    Reg::LoadAlign(state, states + i * kHalfLanes);
    Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_UNPACK_B8>(View<Bytes>(rank),
                                                           ranks + i * kHalfLanes);
    LoadSpread(width, spreads, i);
    LoadSpread(sum, spreads + kSpreadHalves, i);
    Reg::Compare<uint16_t, AscendC::CMPMODE::GT>(full, sum, state_bits, all);
    Reg::ShiftLeft(low, state, View<Shifts>(width), all);
    Reg::Or(low, low, rank, all);
    Reg::Sub(rest, state_bits, width, all);
    Reg::ShiftRight(high, state, View<Shifts>(rest), full);
    Reg::Select(state, high, low, full);
    Reg::StoreAlign(states + i * kHalfLanes, state, all);
    Reg::Squeeze<uint16_t, Reg::GatherMaskMode::STORE_REG>(kept, low, full);
    Reg::StoreUnAlign(blocks, kept, pending);
  }
  Reg::StoreUnAlignPost(blocks, pending);

  Words added, sums, written;
  Reg::LoadAlign(added, widths);
  Reg::StoreAlign<uint16_t, Reg::StoreDist::DIST_PACK_B32>(stored_widths, View<Halves>(added), all);
  Reg::LoadAlign(sums, counters);
  Reg::Add(sums, sums, added, all);
  Reg::Compares<uint32_t, AscendC::CMPMODE::GT>(full, sums, kStateBits, all);
  Reg::Duplicate(written, kStateBits, full);
  Reg::Sub(sums, sums, written, all);
  Reg::StoreAlign(counters, sums, all);
}

class Packer {
 public:
  __aicore__ inline Packer(Memory& ub, const LocalTensor<int32_t>& rank_of_symbol)
      : ub_(ub),
        tail_(Pointer<uint8_t>(ub.Get<Tail>())),
        counters_(Pointer<uint32_t>(ub.Get<Tail>()[kStatesBytes])) {
    asc_vf_call<NarrowTable>(Pointer<uint8_t>(ub.Get<RankOfSymbol>()),
                             Pointer<uint8_t>(rank_of_symbol));
  }

  __aicore__ inline void Reset() { asc_vf_call<ClearRegisters>(tail_, RegistersFor(kTailBytes)); }

  // The number of blocks that the tile in Symbols would yield. States and counters stay as they
  // are.
  __aicore__ inline uint32_t Try(const LocalTensor<uint8_t>& /*payload*/, uint32_t groups) {
    const auto count = ub_.Get<BlockCount>();
    asc_vf_call<RankTile>(Pointer<uint8_t>(ub_.Get<Ranks>()), Pointer<uint16_t>(ub_.Get<Maxima>()),
                          Pointer<uint8_t>(ub_.Get<Symbols>()),
                          Pointer<uint8_t>(ub_.Get<RankOfSymbol>()), groups * kGroupValues);
    asc_vf_call<FindWidths>(Pointer<uint32_t>(ub_.Get<Widths>()),
                            Pointer<uint16_t>(ub_.Get<Spreads>()), Pointer<uint32_t>(count),
                            Pointer<uint32_t>(ub_.Get<Maxima>()), counters_, groups);
    Fence<HardEvent::V_S>();
    const uint32_t blocks = count.GetValue(0);
    Fence<HardEvent::S_V>();
    return blocks;
  }

  // Takes the tile that was tried into the states, and writes its blocks and widths.
  __aicore__ inline void Accept(const LocalTensor<uint8_t>& payload, uint32_t /*groups*/,
                                uint32_t blocks) {
    HalfPointer to = Pointer<uint16_t>(payload);
    asc_vf_call<PackTile>(to, to + blocks * kGroupValues, reinterpret_cast<HalfPointer>(tail_),
                          counters_, Pointer<uint8_t>(ub_.Get<Ranks>()),
                          Pointer<uint32_t>(ub_.Get<Widths>()),
                          Pointer<uint16_t>(ub_.Get<Spreads>()));
  }

  __aicore__ inline void WriteTail(const LocalTensor<uint8_t>& payload) {
    asc_vf_call<CopyRegisters>(Pointer<uint8_t>(payload), tail_, RegistersFor(kTailBytes));
  }

 private:
  Memory& ub_;
  BytePointer tail_;
  WordPointer counters_;
};

struct Steps {
  using Memory = encoding::Memory;
  using CountRows = encoding::CountRows;
  using Input = encoding::Input;
  using Mantissas = encoding::Mantissas;
  using Payloads = encoding::Payloads;
  using Record = encoding::Record;
  using Status = encoding::Status;
  using Packer = encoding::Packer;

  template <typename Word>
  __aicore__ static inline void Prepare(Memory& /*ub*/) {}

  template <typename Word>
  __aicore__ static inline void Split(Memory& ub, const LocalTensor<uint8_t>& mantissa,
                                      const LocalTensor<Word>& words, uint32_t count) {
    BytePointer symbols = Pointer<uint8_t>(ub.Get<Symbols>());
    if constexpr (kNarrow<Word>) {
      asc_vf_call<SplitNarrow>(symbols, Pointer<uint8_t>(mantissa), Pointer<uint8_t>(words),
                               RegistersFor(count));
    } else {
      asc_vf_call<SplitWide>(symbols, Pointer<uint8_t>(mantissa), Pointer<uint32_t>(words),
                             static_cast<uint16_t>(count / kGroupValues));
    }
  }
};

}  // namespace hans_npu::hans::on_a950::encoding
