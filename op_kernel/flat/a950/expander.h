// Turns a batch's planes into values on an Ascend 950, a byte to a lane. Split into its even and
// its odd bytes, a plane fills two registers, and each then serves one whole fractal: 16 rows of a
// quarter's 16 columns.
#pragma once

#include <cstdint>

#include "hans_npu/flat_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/flat/a950/registers.h"
#include "op_kernel/flat/batch.h"

namespace hans_npu::flat::on_a950 {

using Bytes = Reg::RegTensor<uint8_t>;
constexpr uint32_t kPlaneBytes = kBandRows * kLineBytes;
static_assert(kPlaneBytes == 2 * a950::kRegisterBytes);
constexpr int16_t kNibble = kCodeBits;

__simd_callee__ inline void LoadPlane(Bytes& even, Bytes& odd, __ubuf__ uint8_t* planes,
                                      uint32_t plane) {
  Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_DINTLV_B8>(even, odd, planes + plane * kPlaneBytes);
}

// `quarter` counts through all the slabs of the tile that starts at `out`.
template <typename Order>
__simd_callee__ inline void StoreFractal(__ubuf__ uint8_t* out, uint32_t quarter, Bytes& low,
                                         Bytes& high, Reg::MaskReg& all) {
  __ubuf__ uint8_t* to = out + quarter * Order::kQuarter * kLineBytes;
  if constexpr (Order::kRow == 1) {
    Reg::StoreAlign<uint8_t, Reg::StoreDist::DIST_INTLV_B8>(to, low, high, all);
  } else {
    Bytes upper, lower;
    Reg::Interleave(upper, lower, low, high);
    Reg::StoreAlign<uint8_t, Reg::DataCopyMode::DATA_BLOCK_COPY>(to, upper, Order::kRow, all);
    Reg::StoreAlign<uint8_t, Reg::DataCopyMode::DATA_BLOCK_COPY>(
        to + kRegisterLines * Order::kRow * kLineBytes, lower, Order::kRow, all);
  }
}

// The high bytes of the codes in one nibble of each lane. A masked sum is zero, so steps below
// `least` take no base.
template <bool kUpperNibble>
__simd_callee__ inline void NarrowHighs(Bytes& high, Bytes& codes, Bytes& bases, Bytes& step_bits,
                                        Bytes& sign_bit, uint8_t least, Reg::MaskReg& all) {
  Bytes step, sign;
  if constexpr (kUpperNibble) {
    Reg::ShiftRights(step, codes, kNibble, all);
    Reg::And(step, step, step_bits, all);
    Reg::And(sign, codes, sign_bit, all);
  } else {
    Reg::ShiftLefts(sign, codes, kNibble, all);
    Reg::And(step, codes, step_bits, all);
    Reg::And(sign, sign, sign_bit, all);
  }
  Reg::MaskReg based;
  Reg::Compares<uint8_t, AscendC::CMPMODE::GE>(based, step, least, all);
  Reg::Add(high, step, bases, based);
  Reg::Xor(high, high, sign, all);
}

template <typename Order>
__simd_vf__ inline void ExpandNarrow(__ubuf__ uint8_t* out, __ubuf__ uint8_t* body,
                                     __ubuf__ uint8_t* row_bases, uint8_t least, uint16_t slabs) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Bytes rows, listed, bases, step_bits, sign_bit;
  Reg::Duplicate(step_bits, static_cast<uint8_t>(kTopStep));
  Reg::Duplicate(sign_bit, static_cast<uint8_t>(0x80));
  // Arange counts only in signed bytes.
  Reg::RegTensor<int8_t> lanes;
  Reg::Arange(lanes, static_cast<int8_t>(-128));
  Reg::Xor(rows, reinterpret_cast<Bytes&>(lanes), sign_bit, all);
  Reg::ShiftRights(rows, rows, kNibble, all);
  Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_BLK>(listed, row_bases);
  Reg::Gather(bases, listed, rows);

  for (uint16_t slab = 0; slab < slabs; ++slab) {
    Bytes even_codes, odd_codes, even_low, odd_low, high;
    LoadPlane(even_codes, odd_codes, body, slab * kSlabPlanes + kLowPlanes);
    LoadPlane(even_low, odd_low, body, slab * kSlabPlanes);
    NarrowHighs<false>(high, even_codes, bases, step_bits, sign_bit, least, all);
    StoreFractal<Order>(out, slab * kQuarters, even_low, high, all);
    NarrowHighs<false>(high, odd_codes, bases, step_bits, sign_bit, least, all);
    StoreFractal<Order>(out, slab * kQuarters + 1, odd_low, high, all);
    LoadPlane(even_low, odd_low, body, slab * kSlabPlanes + 1);
    NarrowHighs<true>(high, even_codes, bases, step_bits, sign_bit, least, all);
    StoreFractal<Order>(out, slab * kQuarters + 2, even_low, high, all);
    NarrowHighs<true>(high, odd_codes, bases, step_bits, sign_bit, least, all);
    StoreFractal<Order>(out, slab * kQuarters + 3, odd_low, high, all);
  }
}

// Trades the codes' upper nibbles for the extras' lower ones, which leaves two quarters' high
// bytes.
__simd_callee__ inline void TradeNibbles(Bytes& codes, Bytes& extras, Bytes& lower_nibble,
                                         Reg::MaskReg& all) {
  Bytes difference;
  Reg::ShiftRights(difference, codes, kNibble, all);
  Reg::Xor(difference, difference, extras, all);
  Reg::And(difference, difference, lower_nibble, all);
  Reg::Xor(extras, extras, difference, all);
  Reg::ShiftLefts(difference, difference, kNibble, all);
  Reg::Xor(codes, codes, difference, all);
}

template <typename Order>
__simd_vf__ inline void ExpandWide(__ubuf__ uint8_t* out, __ubuf__ uint8_t* body,
                                   __ubuf__ uint8_t* side, uint16_t slabs) {
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  Bytes lower_nibble;
  Reg::Duplicate(lower_nibble, static_cast<uint8_t>(0x0F));
  for (uint16_t slab = 0; slab < slabs; ++slab) {
    Bytes even_codes, odd_codes, even_extras, odd_extras, even_low, odd_low;
    LoadPlane(even_codes, odd_codes, body, slab * kSlabPlanes + kLowPlanes);
    LoadPlane(even_extras, odd_extras, side, slab);
    TradeNibbles(even_codes, even_extras, lower_nibble, all);
    TradeNibbles(odd_codes, odd_extras, lower_nibble, all);
    LoadPlane(even_low, odd_low, body, slab * kSlabPlanes);
    StoreFractal<Order>(out, slab * kQuarters, even_low, even_codes, all);
    StoreFractal<Order>(out, slab * kQuarters + 1, odd_low, odd_codes, all);
    LoadPlane(even_low, odd_low, body, slab * kSlabPlanes + 1);
    StoreFractal<Order>(out, slab * kQuarters + 2, even_low, even_extras, all);
    StoreFractal<Order>(out, slab * kQuarters + 3, odd_low, odd_extras, all);
  }
}

class Expander {
 public:
  using Sides = decoding::SidesAfter<decoding::Report>;
  using Outputs = decoding::OutputsAfter<Sides>;
  using Memory = Ub<Outputs>;

  __aicore__ inline explicit Expander(Memory& /*ub*/) {}

  template <typename Order, typename Ring>
  __aicore__ static inline void Expand(const Words& out, const Batch& batch, Ring& bodies) {
    for (uint32_t i = 0; i < batch.count; ++i) {
      __ubuf__ uint8_t* to = Pointer<uint8_t>(out[Order::At(i, 0, 0)]);
      __ubuf__ uint8_t* body = Pointer<uint8_t>(batch.bodies[i * kTileBodyWords]);
      const auto slabs = static_cast<uint16_t>(batch.pieces[i].tile.slabs);
      const Mode mode = batch.entries[i].mode;
      if (mode == Mode::kWide) {
        asc_vf_call<ExpandWide<Order>>(to, body, Pointer<uint8_t>(batch.sides[i * kTileSideWords]),
                                       slabs);
      } else {
        asc_vf_call<ExpandNarrow<Order>>(to, body,
                                         Pointer<uint8_t>(batch.bases[i * a2::kBlockBytes]),
                                         static_cast<uint8_t>(mode == Mode::kWithZero), slabs);
      }
    }
    bodies.EndUse();
  }
};

}  // namespace hans_npu::flat::on_a950
