// The fingerprint on an Ascend 950. A row is one register, and a block's sums never leave theirs.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/delta/a950/registers.h"
#include "op_kernel/delta/blocks.h"

namespace hans_npu::delta::on_a950 {

static_assert(kRowLanes == kQuadLanes);

// Each row's whole key, and then its upper one.
constexpr uint32_t kKeys = 2 * kBlockRows;

template <uint32_t kBits>
__simd_callee__ inline void Stir(Quads& lanes, Reg::MaskReg& all) {
  Quads shifted;
  Reg::ShiftRights(shifted, lanes, int16_t{kBits}, all);
  Reg::Xor(lanes, lanes, shifted, all);
}

__simd_callee__ inline void Mix(Quads& lanes, Reg::MaskReg& all) {
  Stir<fingerprint::kMixOuterShift>(lanes, all);
  Reg::Muls(lanes, lanes, fingerprint::kMixFirstFactor, all);
  Stir<fingerprint::kMixInnerShift>(lanes, all);
  Reg::Muls(lanes, lanes, fingerprint::kMixSecondFactor, all);
  Stir<fingerprint::kMixOuterShift>(lanes, all);
}

__simd_vf__ inline void MakeKeys(QuadPointer keys) {
  Reg::MaskReg all = Reg::CreateMask<uint32_t>();
  Quads one;
  Reg::Duplicate(one, 1U);
  for (uint16_t i = 0; i < kKeys / kQuadLanes; ++i) {
    Quads key;
    Reg::Arange(View<Reg::RegTensor<int32_t>>(key),
                static_cast<int32_t>(fingerprint::kFirstKey + i * kQuadLanes));
    Mix(key, all);
    Reg::Or(key, key, one, all);
    Reg::StoreAlign(keys + i * kQuadLanes, key, all);
  }
}

__simd_vf__ inline void ClearTotals(QuadPointer totals) {
  Reg::MaskReg all = Reg::CreateMask<uint32_t>();
  Quads zeros;
  Reg::Duplicate(zeros, 0U);
  Reg::StoreAlign(totals, zeros, all);
  Reg::StoreAlign(totals + kRowLanes, zeros, all);
}

__simd_callee__ inline void AddKeyed(Quads& sums, Quads& row, QuadPointer key, Reg::MaskReg& all) {
  Quads product;
  Reg::LoadAlign<uint32_t, Reg::LoadDist::DIST_BRC_B32>(product, key);
  Reg::Mul(product, product, row, all);
  Reg::Add(sums, sums, product, all);
}

__simd_callee__ inline void AddToTotal(QuadPointer total, Quads& lanes, Reg::MaskReg& all) {
  Quads sums;
  Reg::LoadAlign(sums, total);
  Reg::Add(sums, sums, lanes, all);
  Reg::StoreAlign(total, sums, all);
}

// The lanes' salts start at `salt` and rise by `salt_step`.
__simd_vf__ inline void SumBlock(QuadPointer totals, BytePointer block, QuadPointer keys,
                                 uint32_t salt, uint32_t salt_step, uint32_t bytes, uint16_t rows) {
  Reg::MaskReg all = Reg::CreateMask<uint32_t>();
  Quads wholes, uppers;
  Reg::Arange(View<Reg::RegTensor<int32_t>>(wholes), 0);
  Reg::Muls(wholes, wholes, salt_step, all);
  Reg::Duplicate(uppers, salt);
  for (uint16_t r = 0; r < rows; ++r) {
    Reg::MaskReg inside = Reg::UpdateMask<uint8_t>(bytes);
    Bytes row;
    Quads upper;
    Reg::LoadAlign(row, block + r * kRowBytes);
    Reg::And(row, row, row, inside);  // Zeros follow the last byte.
    Reg::ShiftRights(upper, View<Quads>(row), int16_t{fingerprint::kHalfBits}, all);
    AddKeyed(wholes, View<Quads>(row), keys + 2 * r, all);
    AddKeyed(uppers, upper, keys + 2 * r + 1, all);
  }
  Reg::Add(wholes, wholes, uppers, all);
  Mix(wholes, all);
  AddToTotal(totals, wholes, all);
  Reg::Mul(wholes, wholes, wholes, all);
  AddToTotal(totals + kRowLanes, wholes, all);
}

__simd_vf__ inline void FoldTotals(QuadPointer value, QuadPointer totals) {
  Reg::MaskReg all = Reg::CreateMask<uint32_t>();
  for (uint16_t half = 0; half < 2; ++half) {
    Quads lanes;
    Reg::LoadAlign(lanes, totals + half * kRowLanes);
    StoreSum(value + half, lanes, all);
  }
}

// Its part of UB follows `Previous`.
template <typename Previous>
class RegisterSummer {
  using Keys = Region<uint32_t, kKeys, Previous>;
  // The plain sums of the lanes, then the squared.
  using Totals = Region<uint32_t, 2 * kRowLanes, Keys>;
  using Value = Region<uint64_t, 1, Totals>;

 public:
  using Last = Value;

  template <typename Memory>
  __aicore__ inline explicit RegisterSummer(Memory& ub)
      : keys_(Pointer<uint32_t>(ub.template Get<Keys>())),
        totals_(Pointer<uint32_t>(ub.template Get<Totals>())),
        value_(ub.template Get<Value>()) {
    asc_vf_call<MakeKeys>(keys_);
    asc_vf_call<ClearTotals>(totals_);
  }

  // A mask ends the last row, so there is nothing to fill.
  __aicore__ static inline void Pad(const Room& /*block*/, uint32_t /*bytes*/) {}

  __aicore__ inline void Add(const Room& block, uint32_t bytes, uint64_t number) {
    asc_vf_call<SumBlock>(totals_, Pointer<uint8_t>(block), keys_, fingerprint::Salt(number, 0),
                          fingerprint::Salt(0, 1) - fingerprint::Salt(0, 0), bytes,
                          static_cast<uint16_t>(CeilDiv(bytes, kRowBytes)));
  }

  // The sums of all blocks so far, as one value. Then it starts afresh.
  __aicore__ inline uint64_t Take() {
    asc_vf_call<FoldTotals>(Pointer<uint32_t>(value_), totals_);
    asc_vf_call<ClearTotals>(totals_);
    Fence<HardEvent::V_S>();
    const uint64_t value = value_.GetValue(0);
    Fence<HardEvent::S_V>();
    return value;
  }

 private:
  QuadPointer keys_;
  QuadPointer totals_;
  LocalTensor<uint64_t> value_;
};

}  // namespace hans_npu::delta::on_a950
