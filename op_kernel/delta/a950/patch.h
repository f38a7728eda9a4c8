// Applies a list of changes on an Ascend 950. The scalar unit reads the codes, and registers
// gather, add to and scatter the words.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/delta/a950/registers.h"
#include "op_kernel/delta/bits.h"

namespace hans_npu::delta::on_a950 {

// The places all differ, but a Gather reads whole blocks of UB, where its neighbours' words lie
// too.
__simd_callee__ inline void AwaitGathers() {
  Reg::LocalMemBar<Reg::MemType::VEC_LOAD, Reg::MemType::VEC_STORE>();
}

template <uint32_t kWordBytes>
struct AddDifferences {
  __simd_vf__ static inline void Run(BytePointer block, PairPointer places, BytePointer differences,
                                     uint32_t count) {
    constexpr uint32_t kLanes = kWordBytes <= 2 ? kPairLanes : kQuadLanes;
    const auto registers = static_cast<uint16_t>((count + kLanes - 1) / kLanes);
    for (uint16_t i = 0; i < registers; ++i) {
      Reg::LocalMemBar<Reg::MemType::VEC_STORE, Reg::MemType::VEC_LOAD>();
      BytePointer from = differences + i * kLanes * kWordBytes;
      if constexpr (kWordBytes <= 2) {
        Reg::MaskReg inside = Reg::UpdateMask<uint16_t>(count);
        Pairs at;
        Reg::LoadAlign(at, places + i * kLanes);
        AddNarrow(block, at, from, inside);
      } else {
        Reg::MaskReg inside = Reg::UpdateMask<uint32_t>(count);
        Quads at;
        LoadWidened(at, places + i * kLanes);
        AddWide(reinterpret_cast<QuadPointer>(block), at, reinterpret_cast<QuadPointer>(from),
                inside);
      }
    }
  }

  __simd_callee__ static inline void AddNarrow(BytePointer block, Pairs& at, BytePointer from,
                                               Reg::MaskReg& inside) {
    Pairs words, added;
    if constexpr (kWordBytes == 1) {
      Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_UNPACK_B8>(View<Bytes>(added), from);
      Reg::Gather(words, block, at, inside);
      Reg::Add(words, words, added, inside);
      AwaitGathers();
      Reg::Scatter(block, View<Bytes>(words), at, inside);
    } else {
      Reg::LoadAlign(View<Bytes>(added), from);
      Reg::Gather(words, reinterpret_cast<PairPointer>(block), at, inside);
      Reg::Add(words, words, added, inside);
      AwaitGathers();
      Reg::Scatter(reinterpret_cast<PairPointer>(block), words, at, inside);
    }
  }

  __simd_callee__ static inline void AddWide(QuadPointer block, Quads& places, QuadPointer from,
                                             Reg::MaskReg& inside) {
    if constexpr (kWordBytes == sizeof(uint32_t)) {
      Quads words, added;
      Reg::LoadAlign(added, from);
      Reg::Gather(words, block, places, inside);
      Reg::Add(words, words, added, inside);
      AwaitGathers();
      Reg::Scatter(block, words, places, inside);
    } else {
      Halves at, words, added;
      Quads carry;
      Reg::LoadAlign<uint32_t, Reg::LoadDist::DIST_DINTLV_B32>(added.low, added.high, from);
      HalvesAt(at, places, inside);
      GatherHalves(words, block, at, inside);
      Reg::Add(words.low, words.low, added.low, inside);
      OneIfLess(carry, words.low, added.low, inside);
      Reg::Add(words.high, words.high, added.high, inside);
      Reg::Add(words.high, words.high, carry, inside);
      AwaitGathers();
      Reg::Scatter(block, words.low, at.low, inside);
      Reg::Scatter(block, words.high, at.high, inside);
    }
  }
};

// Its part of UB follows `Previous`. It takes at most kMostChanges, at rising places in the block.
template <typename Previous>
class ScatterPatcher {
  using Places = Region<uint8_t, kMostChanges * sizeof(uint16_t), Previous>;
  // A forged list may name more than a quarter of the words.
  using Differences = Region<uint8_t, kBlockBytes, Places>;

 public:
  using Last = Differences;

  template <typename Memory>
  __aicore__ inline ScatterPatcher(Memory& ub, const Room& block, uint32_t word_bytes)
      : block_(block),
        places_(ub.template Get<Places>()),
        differences_(ub.template Get<Differences>()),
        place_writer_(places_, 0, Places::kCount),
        difference_writer_(differences_, 0, Differences::kCount),
        word_bytes_(word_bytes) {}

  __aicore__ inline void Add(uint32_t at, uint64_t difference) {
    place_writer_.Put(at, 8 * sizeof(uint16_t));
    PutWide(difference_writer_, difference & Ones<uint64_t>(8 * word_bytes_), 8 * word_bytes_);
  }

  // Afterwards the block is as if the scalar unit had written it.
  __aicore__ inline void Finish() {
    const uint32_t count = place_writer_.Finish() / sizeof(uint16_t);
    difference_writer_.Finish();
    Fence<HardEvent::S_V>();
    CallForWords<AddDifferences>(word_bytes_, Pointer<uint8_t>(block_), Pointer<uint16_t>(places_),
                                 Pointer<uint8_t>(differences_), count);
    Fence<HardEvent::V_S>();
  }

 private:
  Room block_;
  Room places_;
  Room differences_;
  BitWriter place_writer_;
  BitWriter difference_writer_;
  uint32_t word_bytes_;
};

}  // namespace hans_npu::delta::on_a950
