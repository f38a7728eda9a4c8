// One core's bit unpacker, which undoes tiles last to first. States stay in 16-bit lanes, and each
// lane shifts by its own group's width. No index is read from the stream: blocks are found by
// counting the full groups, so they lie inside a tile whatever the bytes are.
#pragma once

#include <cstdint>

#include "hans_npu/hans_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/hans/a950/decode_map.h"
#include "op_kernel/hans/a950/join.h"
#include "op_kernel/hans/a950/registers.h"

namespace hans_npu::hans::on_a950::decoding {

// A tally has 1 for each full group, and this for each damaged one.
constexpr uint32_t kDamaged = kTileGroups + 1;
// Where the block of a group that has none starts.
constexpr uint16_t kNoBlock = UINT16_MAX;

__simd_vf__ inline void TallyCounters(WordPointer tally, WordPointer stored, uint32_t most) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Reg::MaskReg damaged;
  Words counters, marks;
  Reg::LoadAlign(counters, stored);
  // Without a sign, a negative counter is too large.
  Reg::Compares<uint32_t, AscendC::CMPMODE::GT>(damaged, counters, most, all);
  Reg::Duplicate(marks, kDamaged, damaged);
  StoreSum(tally, marks, all);
}

// Takes a tile's widths off the counters, and makes its spreads. The first `refillable` groups may
// be full, and the first `emptied` counters must come to 0.
__simd_vf__ inline void TallyWidths(WordPointer tally, HalfPointer spreads, WordPointer counters,
                                    HalfPointer stored, uint32_t groups, uint32_t refillable,
                                    uint32_t emptied) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Reg::MaskReg present = Reg::UpdateMask<uint32_t>(groups);
  Reg::MaskReg may_be_full = Reg::UpdateMask<uint32_t>(refillable);
  Reg::MaskReg must_be_empty = Reg::UpdateMask<uint32_t>(emptied);
  Reg::MaskReg damaged, left_over, full;
  Words claimed, widths, pending, marks, refill, starts, none;
  Reg::LoadAlign<uint16_t, Reg::LoadDist::DIST_UNPACK_B16>(View<Halves>(claimed), stored);
  Reg::LoadAlign(pending, counters);
  Reg::Maxs(widths, claimed, 1U, all);
  Reg::Mins(widths, widths, kMaxWidth, present);
  Reg::Compare<uint32_t, AscendC::CMPMODE::NE>(damaged, widths, claimed, all);
  Reg::Compare<uint32_t, AscendC::CMPMODE::NE>(left_over, pending, widths, must_be_empty);
  Reg::Or(damaged, damaged, left_over, all);
  // A full group kept at most its width, and any other more.
  Reg::Compare<uint32_t, AscendC::CMPMODE::LE>(full, pending, widths, may_be_full);
  Reg::Duplicate(marks, 1U, full);
  Reg::Duplicate<uint32_t, Reg::MaskMergeMode::MERGING>(marks, kDamaged, damaged);
  StoreSum(tally, marks, all);

  Reg::Duplicate(refill, kStateBits, full);
  Reg::Add(pending, pending, refill, all);
  Reg::Sub(pending, pending, widths, all);
  Reg::StoreAlign(counters, pending, all);

  Reg::Unsqueeze(starts, full);
  Reg::Muls(starts, starts, kGroupValues, all);
  Reg::Duplicate(none, uint32_t{kNoBlock});
  Reg::Select(starts, starts, none, full);
  StoreSpread(spreads, widths, all);
  StoreSpread(spreads + kSpreadHalves, starts, all);
}

// A full group's state lies above its block, and the ranks come from the low end of the two.
__simd_vf__ inline void UnpackTile(BytePointer ranks, HalfPointer states, HalfPointer blocks,
                                   HalfPointer spreads) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Halves places, last_place, state_bits;
  Reg::Arange(View<Shifts>(places), int16_t{0});
  Reg::Duplicate(last_place, uint16_t{kGroupValues - 1});
  Reg::And(places, places, last_place, all);
  Reg::Duplicate(state_bits, uint16_t{kStateBits});
  for (uint16_t i = 0; i < kStateRegisters; ++i) {
    Reg::MaskReg full;
    Halves state, width, index, low, high, rest, rank;
    Reg::LoadAlign(state, states + i * kHalfLanes);
    LoadSpread(width, spreads, i);
    LoadSpread(index, spreads + kSpreadHalves, i);
    Reg::Compares<uint16_t, AscendC::CMPMODE::NE>(full, index, kNoBlock, all);
    Reg::Or(index, index, places, full);
    Reg::Gather(low, blocks, index, full);
    Reg::Select(low, low, state, full);
    Reg::Sub(rest, state_bits, width, all);
    Reg::ShiftLeft(high, state, View<Shifts>(rest), full);
    Reg::ShiftRight(state, low, View<Shifts>(width), all);
    Reg::ShiftLeft(rank, state, View<Shifts>(width), all);
    Reg::Xor(rank, rank, low, all);
    Reg::Or(state, state, high, all);
    Reg::StoreAlign(states + i * kHalfLanes, state, all);
    Reg::StoreAlign<uint8_t, Reg::StoreDist::DIST_PACK_B16>(ranks + i * kHalfLanes,
                                                            View<Bytes>(rank), all);
  }
}

class Unpacker {
 public:
  __aicore__ inline explicit Unpacker(Memory& ub)
      : ub_(ub),
        counters_(Pointer<uint32_t>(ub.Get<Tail>()[kStatesBytes])),
        spreads_(Pointer<uint16_t>(ub.Get<Spreads>())) {}

  // Returns whether all counters lie between 0 and `most`.
  __aicore__ inline bool ReadTail(const LocalTensor<uint8_t>& tail, uint32_t most) {
    asc_vf_call<TallyCounters>(Pointer<uint32_t>(ub_.Get<Tally>()),
                               Pointer<uint32_t>(tail[kStatesBytes]), most);
    tallied_.Set();
    asc_vf_call<CopyRegisters>(Pointer<uint8_t>(ub_.Get<Tail>()), Pointer<uint8_t>(tail),
                               RegistersFor(kTailBytes));
    return AwaitTally() < kDamaged;
  }

  // Starts on a tile's widths. Judge gives the result, and the tile after it can be unpacked
  // between the two.
  __aicore__ inline void Inspect(const LocalTensor<uint8_t>& stored_widths, uint32_t groups,
                                 bool first_tile) {
    asc_vf_call<TallyWidths>(Pointer<uint32_t>(ub_.Get<Tally>()),
                             spreads_ + (1 - accepted_) * kTileSpreads, counters_,
                             Pointer<uint16_t>(stored_widths), groups, first_tile ? 0 : groups,
                             first_tile ? kTileGroups : 0);
    tallied_.Set();
  }

  __aicore__ inline Verdict Judge(uint32_t /*groups*/, bool /*first_tile*/) {
    const uint32_t tally = AwaitTally();
    return {tally < kDamaged, tally};
  }

  __aicore__ inline void AcceptWidths(uint32_t /*groups*/) { accepted_ = 1 - accepted_; }

  // Leaves the tile's ranks in Ranks.
  __aicore__ inline void TakeRanks(const LocalTensor<uint8_t>& stored_blocks, uint32_t /*groups*/,
                                   const Verdict& /*tile*/) {
    asc_vf_call<UnpackTile>(Pointer<uint8_t>(ub_.Get<Ranks>()), Pointer<uint16_t>(ub_.Get<Tail>()),
                            Pointer<uint16_t>(stored_blocks), spreads_ + accepted_ * kTileSpreads);
  }

 private:
  __aicore__ inline uint32_t AwaitTally() {
    tallied_.Wait();
    const uint32_t tally = ub_.Get<Tally>().GetValue(0);
    Fence<HardEvent::S_V>();
    return tally;
  }

  Memory& ub_;
  WordPointer counters_;
  HalfPointer spreads_;
  uint32_t accepted_ = 0;  // Which tile of Spreads.
  Event<HardEvent::V_S> tallied_;
};

template <typename Value>
struct Steps {
  using Word = Value;
  using Memory = decoding::Memory;
  using Header = decoding::Header;
  using Payloads = decoding::Payloads;
  using Status = decoding::Status;
  using Mantissas = decoding::Mantissas<Word>;
  using Output = decoding::Output<Word>;
  using Joiner = decoding::Joiner<Word>;
  using Unpacker = decoding::Unpacker;
  using Verdict = decoding::Verdict;
};

}  // namespace hans_npu::hans::on_a950::decoding
