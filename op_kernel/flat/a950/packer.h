// Surveys and packs a tile on an Ascend 950, a value to a lane.
#pragma once

#include <cstdint>

#include "hans_npu/flat_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/flat/a950/registers.h"
#include "op_kernel/flat/encode_map.h"

namespace hans_npu::flat::on_a950 {

using Lanes = Reg::RegTensor<uint16_t>;

// `kBits` bits of each value, from bit `kLowest` up. Masked lanes are zero.
template <int16_t kLowest, int16_t kBits>
__simd_callee__ inline void Field(Lanes& field, Lanes& values, Reg::MaskReg& mask) {
  Reg::ShiftLefts(field, values, static_cast<int16_t>(16 - kLowest - kBits), mask);
  Reg::ShiftRights(field, field, static_cast<int16_t>(16 - kBits), mask);
}

__simd_callee__ inline void Magnitudes(Lanes& magnitudes, Lanes& values, Reg::MaskReg& mask) {
  Field<kByteBits, kByteBits - 1>(magnitudes, values, mask);
}

template <int16_t kShift>
__simd_callee__ inline void Insert(Lanes& into, Lanes& field, Reg::MaskReg& all) {
  Lanes moved;
  Reg::ShiftLefts(moved, field, kShift, all);
  Reg::Or(into, into, moved, all);
}

// A row is at most two registers.
__simd_vf__ inline void FindBases(__ubuf__ uint16_t* bases, __ubuf__ uint16_t* values,
                                  uint16_t rows, uint32_t columns) {
  constexpr auto kTop = static_cast<uint16_t>(kTopStep);
  uint32_t left = columns;
  Reg::MaskReg all = Reg::CreateMask<uint16_t>();
  Reg::MaskReg first = Reg::UpdateMask<uint16_t>(left);
  Reg::MaskReg second = Reg::UpdateMask<uint16_t>(left);
  Lanes top;
  Reg::Duplicate(top, kTop);
  for (uint16_t row = 0; row < rows; ++row) {
    Lanes a, b, base;
    Reg::LoadAlign(a, values + row * columns);
    Reg::LoadAlign(b, values + row * columns + kRegisterWords);
    Magnitudes(a, a, first);
    Magnitudes(b, b, second);
    Reg::Max(a, a, b, all);
    Reg::Reduce<Reg::ReduceType::MAX>(base, a, all);
    Reg::Max(base, base, top, all);
    Reg::Sub(base, base, top, all);
    Reg::StoreAlign<uint16_t, Reg::StoreDist::DIST_FIRST_ELEMENT_B16>(bases + row, base, all);
  }
}

// Appends the places of the magnitudes from `least` up to, but not including, `least` + base: those
// that a mode misses, if `least` is its first step that takes the base. Their bytes are left in AR.
__simd_vf__ inline void ListMisses(__ubuf__ uint16_t* missed, __ubuf__ uint16_t* values,
                                   __ubuf__ uint16_t* bases, uint16_t least, uint16_t rows,
                                   uint32_t columns, uint16_t row_registers) {
  Reg::MaskReg all = Reg::CreateMask<uint16_t>();
  Reg::UnalignRegForStore pending;
  Reg::RegTensor<int16_t> places, kept;
  Lanes lowest;
  Reg::Duplicate(lowest, least);
  Reg::ClearSpr<AscendC::SpecialPurposeReg::AR>();
  for (uint16_t row = 0; row < rows; ++row) {
    Lanes base;
    Reg::LoadAlign<uint16_t, Reg::LoadDist::DIST_BRC_B16>(base, bases + row);
    uint32_t left = columns;
    for (uint16_t part = 0; part < row_registers; ++part) {
      const uint32_t at = row * columns + part * kRegisterWords;
      Reg::MaskReg inside = Reg::UpdateMask<uint16_t>(left);
      Reg::MaskReg misses;
      Lanes magnitudes;
      Reg::LoadAlign(magnitudes, values + at);
      Magnitudes(magnitudes, magnitudes, inside);
      // What is below `least` wraps round, and so is not below the base.
      Reg::Sub(magnitudes, magnitudes, lowest, all);
      Reg::Compare<uint16_t, AscendC::CMPMODE::LT>(misses, magnitudes, base, inside);
      Reg::Arange(places, static_cast<int16_t>(at));
      Reg::Squeeze<int16_t, Reg::GatherMaskMode::STORE_REG>(kept, places, misses);
      Reg::StoreUnAlign(reinterpret_cast<__ubuf__ int16_t*>(missed), kept, pending);
    }
  }
  Reg::StoreUnAlignPost(reinterpret_cast<__ubuf__ int16_t*>(missed), pending);
}

// Adds eight rows of one quarter to their lines of low bytes, of codes and, if wide, of extras.
template <bool kWide, uint32_t kQuarter>
__simd_callee__ inline void PackQuarter(Lanes& lows, Lanes& codes, Lanes& extras,
                                        __ubuf__ uint16_t* slab, uint32_t row_lines, Lanes& bases,
                                        Reg::MaskReg& all) {
  constexpr auto kShift = static_cast<int16_t>(CodeShift(kQuarter));
  Lanes values, field;
  Reg::LoadAlign<uint16_t, Reg::DataCopyMode::DATA_BLOCK_COPY>(values, slab + kQuarter * kLineWords,
                                                               row_lines, all);
  Field<0, kByteBits>(field, values, all);
  Insert<kQuarter % 2 * kByteBits>(lows, field, all);
  if constexpr (kWide) {
    Field<kTopCodeShift, kCodeBits>(field, values, all);
    Insert<kShift>(extras, field, all);
    Field<kByteBits, kCodeBits>(field, values, all);
  } else {
    Field<15, 1>(field, values, all);
    Insert<kShift + kStepBits>(codes, field, all);
    Magnitudes(field, values, all);
    Reg::Max(field, field, bases, all);
    Reg::Sub(field, field, bases, all);
  }
  Insert<kShift>(codes, field, all);
}

template <bool kWide>
__simd_vf__ inline void PackTile(__ubuf__ uint16_t* out, __ubuf__ uint16_t* values,
                                 __ubuf__ uint16_t* row_bases, uint16_t halves, uint16_t slabs) {
  constexpr uint16_t kZero = 0;
  const uint32_t row_lines = slabs * kQuarters;
  Reg::MaskReg all = Reg::CreateMask<uint16_t>();
  Reg::MaskReg band = Reg::CreateMask<uint16_t, Reg::MaskPattern::VL16>();
  Lanes bases;
  if constexpr (kWide) {
    Reg::Duplicate(bases, kZero);
  } else {
    Reg::LoadAlign<uint16_t, Reg::LoadDist::DIST_BLK>(bases, row_bases);
  }
  Reg::StoreAlign<uint16_t, Reg::StoreDist::DIST_PACK_B16>(out + encoding::kBasesPart, bases, band);

  for (uint16_t half = 0; half < halves; ++half) {
    Reg::LoadAlign<uint16_t, Reg::LoadDist::DIST_E2B_B16>(bases, row_bases + half * kRegisterLines);
    for (uint16_t slab = 0; slab < slabs; ++slab) {
      __ubuf__ uint16_t* from = values + half * row_lines * kRegisterWords + slab * kSlabColumns;
      __ubuf__ uint16_t* lines = out + half * kRegisterWords;
      __ubuf__ uint16_t* planes = lines + encoding::kBodyPart + slab * kSlabPlanes * kPlaneWords;
      Lanes left, right, codes, extras;
      Reg::Duplicate(left, kZero);
      Reg::Duplicate(right, kZero);
      Reg::Duplicate(codes, kZero);
      if constexpr (kWide) Reg::Duplicate(extras, kZero);
      PackQuarter<kWide, 0>(left, codes, extras, from, row_lines, bases, all);
      PackQuarter<kWide, 1>(left, codes, extras, from, row_lines, bases, all);
      PackQuarter<kWide, 2>(right, codes, extras, from, row_lines, bases, all);
      PackQuarter<kWide, 3>(right, codes, extras, from, row_lines, bases, all);
      Reg::StoreAlign(planes, left, all);
      Reg::StoreAlign(planes + kPlaneWords, right, all);
      Reg::StoreAlign(planes + kLowPlanes * kPlaneWords, codes, all);
      if constexpr (kWide) {
        Reg::StoreAlign(lines + encoding::kSidePart + slab * kPlaneWords, extras, all);
      }
    }
  }
}

class Packer {
  static constexpr uint32_t kNarrowModes = 2;

  using Bases = Region<uint16_t, kBandRows, encoding::Shared>;
  using MissedPlaces = Region<uint16_t, kNarrowModes * kTileValues, Bases>;

 public:
  using Memory = Ub<MissedPlaces>;

  __aicore__ inline explicit Packer(Memory& ub) : ub_(ub), bases_(ub.Get<Bases>()) {}

  __aicore__ inline void Survey(const Words& values, const Tile& tile) {
    values_ = values;
    tile_ = tile;
    asc_vf_call<FindBases>(Pointer<uint16_t>(bases_), Pointer<uint16_t>(values),
                           static_cast<uint16_t>(tile.rows), tile.Columns());
  }

  __aicore__ inline uint32_t Misses(Mode mode) {
    asc_vf_call<ListMisses>(
        Pointer<uint16_t>(Missed(mode)), Pointer<uint16_t>(values_), Pointer<uint16_t>(bases_),
        static_cast<uint16_t>(mode == Mode::kWithZero), static_cast<uint16_t>(tile_.rows),
        tile_.Columns(), static_cast<uint16_t>(CeilDiv(tile_.Columns(), kRegisterWords)));
    Fence<HardEvent::V_S>();
    return static_cast<uint32_t>(AscendC::GetSpr<AscendC::SpecialPurposeReg::AR>()) / kValueBytes;
  }

  __aicore__ inline Words Missed(Mode mode) {
    return ub_.Get<MissedPlaces>()[static_cast<uint32_t>(mode) * kTileValues];
  }

  __aicore__ inline void Pack(const Words& out, const Words& values, const Tile& tile, Mode mode) {
    __ubuf__ uint16_t* to = Pointer<uint16_t>(out);
    __ubuf__ uint16_t* from = Pointer<uint16_t>(values);
    const auto halves = static_cast<uint16_t>(CeilDiv(tile.rows, kRegisterLines));
    const auto slabs = static_cast<uint16_t>(tile.slabs);
    if (mode == Mode::kWide) {
      asc_vf_call<PackTile<true>>(to, from, Pointer<uint16_t>(bases_), halves, slabs);
    } else {
      asc_vf_call<PackTile<false>>(to, from, Pointer<uint16_t>(bases_), halves, slabs);
    }
  }

 private:
  Memory& ub_;
  Words bases_;
  // What was last surveyed.
  Words values_;
  Tile tile_{};
};

}  // namespace hans_npu::flat::on_a950
