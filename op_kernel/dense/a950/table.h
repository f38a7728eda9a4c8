// The table in UB, where vector functions read its symbols, and its offsets or its alphabet.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/a950/registers.h"

namespace hans_npu::dense::on_a950 {

// Words are dealt and joined a tile at a time.
constexpr uint32_t kTileBytes = kBlockWords;

// Lays `copies` of the `steps` times kPeriodStep bytes at `from` end to end.
__simd_vf__ inline void RepeatPeriod(BytePointer to, BytePointer from, uint16_t steps,
                                     uint16_t copies) {
  static_assert(kPeriodStep * sizeof(uint32_t) == kLanes);
  Reg::MaskReg all = Reg::CreateMask<uint8_t>();
  for (uint16_t step = 0; step < steps; ++step) {
    Bytes lanes;
    Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_UNPACK4_B8>(lanes, from + step * kPeriodStep);
    for (uint16_t copy = 0; copy < copies; ++copy) {
      Reg::StoreAlign<uint8_t, Reg::StoreDist::DIST_PACK4_B32>(
          to + (copy * steps + step) * kPeriodStep, lanes, all);
    }
  }
}

class TableInUb {
  static constexpr uint32_t kCodesBytes =
      RoundUp(kTableBytes - kMaxPeriod + kLoadReach, a2::kBlockBytes);
  // The offsets run on for a tile past their period, so that no loop has to wrap round.
  static constexpr uint32_t kRunOn = kTileBytes / sizeof(uint16_t);

 public:
  static constexpr uint32_t kBytes = kCodesBytes + kMaxPeriod + kRunOn + kLoadReach;

  __aicore__ inline TableInUb(const ByteTensor& storage, const Table& table)
      : codes_(Pointer<uint8_t>(storage)), span_(Greater(table.period, 1U)) {}

  // This one also loads it.
  __aicore__ inline TableInUb(const ByteTensor& storage, GM_ADDR table_bytes, const Table& table,
                              Arrangement arrangement)
      : TableInUb(storage, table) {
    LoadBytes(storage, table_bytes, table.offsets_at);
    // A table has offsets or an alphabet, never both.
    if (table.bytes > table.offsets_at) {
      LoadBytes(storage[kCodesBytes], table_bytes + table.offsets_at,
                table.bytes - table.offsets_at);
    }
    Fence<HardEvent::MTE2_V>();
    if (HasOffsets(arrangement)) RunOn(codes_ + kCodesBytes);
  }

  __aicore__ inline BytePointer Symbols(const PlaneCode& code, uint32_t tier) const {
    return codes_ + code.symbols_at[tier];
  }
  __aicore__ inline BytePointer FirstByte() const { return codes_; }
  __aicore__ inline BytePointer Alphabet() const { return codes_ + kCodesBytes; }
  // Those of a tile whose first word is this one of the stream.
  __aicore__ inline BytePointer Offsets(uint64_t word) const {
    return codes_ + kCodesBytes + word % span_;
  }

 private:
  __aicore__ inline void RunOn(BytePointer offsets) const {
    if (span_ == 1) {
      asc_vf_call<RepeatByte>(offsets, offsets, RegistersFor(kRunOn));
      return;
    }
    const auto copies = static_cast<uint16_t>(kRunOn / span_);
    asc_vf_call<RepeatPeriod>(offsets + span_, offsets, static_cast<uint16_t>(span_ / kPeriodStep),
                              copies);
    asc_vf_call<RepeatPeriod>(offsets + span_ * (1 + copies), offsets,
                              static_cast<uint16_t>(kRunOn % span_ / kPeriodStep), uint16_t{1});
  }

  BytePointer codes_;
  uint32_t span_;
};

}  // namespace hans_npu::dense::on_a950
