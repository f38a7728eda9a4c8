// Narrow rows under one count. A fixed shuffle fills a register with copies of the rows at its
// start, and unaligned stores lay such registers end to end.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/repeat_interleave/a950/tiles.h"

namespace hans_npu::repeat::on_a950 {

// Where bytes of the output come from, from byte `first` on, if a row's copies take `span` bytes.
__simd_callee__ inline void SourceBytes(Words& sources, int16_t first, uint16_t row_bytes,
                                        uint16_t span, Reg::MaskReg& all) {
  Words rows, columns, unused;
  DivideLanes(rows, unused, first, span, all);
  DivideLanes(unused, columns, first, row_bytes, all);
  Reg::Muls(sources, rows, row_bytes, all);
  Reg::Add(sources, sources, columns, all);
}

// Each step takes `step_in` bytes. It stores `fulls` times `full_bytes`, and then `last_bytes`.
__simd_vf__ inline void SpreadRows(__ubuf__ uint8_t* out, __ubuf__ uint8_t* in, uint16_t row_bytes,
                                   uint16_t span, uint16_t steps, uint32_t step_in, uint16_t fulls,
                                   uint32_t full_bytes, uint32_t last_bytes) {
  Reg::MaskReg all = Reg::CreateMask<uint16_t>();
  Words lower, upper;
  SourceBytes(lower, 0, row_bytes, span, all);
  SourceBytes(upper, kWordLanes, row_bytes, span, all);
  Bytes shuffle, zeros, rows, copies;
  Reg::DeInterleave(shuffle, zeros, reinterpret_cast<Bytes&>(lower),
                    reinterpret_cast<Bytes&>(upper));

  Reg::UnalignRegForLoad loading;
  Reg::UnalignRegForStore storing;
  for (uint16_t step = 0; step < steps; ++step) {
    Reg::LoadUnAlignPre(loading, in);
    Reg::LoadUnAlign(rows, loading, in, step_in);
    Reg::Gather(copies, rows, shuffle);
    for (uint16_t full = 0; full < fulls; ++full) {
      Reg::StoreUnAlign(out, copies, storing, full_bytes);
    }
    Reg::StoreUnAlign(out, copies, storing, last_bytes);
  }
  Reg::StoreUnAlignPost(out, storing, 0);
}

class EvenRows {
 public:
  using Map = NarrowOutputs;
  using Counts = on_a950::Counts;

  __aicore__ inline EvenRows(Ub<Map>& ub, Counts& /*counts*/, GM_ADDR x, GM_ADDR out,
                             const Plan& plan, uint64_t /*outputs*/)
      : x_(x),
        out_(out),
        total_(plan.total),
        row_bytes_(static_cast<uint32_t>(plan.row_bytes)),
        inputs_(ub.Get<NarrowInputs>(), NarrowInputs::kCount / 2),
        outputs_(ub.Get<NarrowOutputs>(), NarrowOutputs::kCount / 2) {}

  // Each batch is one row. If its copies are more than a tile, the same tile leaves many times.
  __aicore__ inline void Write(const Patch& patch) {
    const uint64_t span = patch.positions * row_bytes_;
    const auto held =
        static_cast<uint32_t>(Lesser<uint64_t>(span, RoundDown(kOutputBytes, row_bytes_)));
    const uint32_t per_tile = kOutputBytes / held;
    const uint64_t end = patch.batch + patch.batches;
    for (uint64_t row = patch.batch; row < end; row += per_tile) {
      const auto rows = static_cast<uint32_t>(Lesser<uint64_t>(per_tile, end - row));
      Load(inputs_, x_ + row * row_bytes_, rows * row_bytes_);
      const LocalTensor<uint8_t> input = inputs_.BeginUse();
      Spread(outputs_.BeginFill(), input, rows, held);
      inputs_.EndUse();
      outputs_.EndFill();

      const LocalTensor<uint8_t> tile = outputs_.BeginUse();
      GM_ADDR to = out_ + (row * total_ + patch.position) * row_bytes_;
      const uint32_t tile_bytes = rows * held;
      for (uint64_t at = 0; at < rows * span; at += tile_bytes) {
        StoreBytes(to + at, tile,
                   static_cast<uint32_t>(Lesser<uint64_t>(tile_bytes, rows * span - at)));
      }
      outputs_.EndUse();
    }
  }

 private:
  __aicore__ inline void Spread(const LocalTensor<uint8_t>& to, const LocalTensor<uint8_t>& from,
                                uint32_t rows, uint32_t span) const {
    const uint32_t per_step = Greater(a950::kRegisterBytes / span, 1U);
    const uint32_t full_bytes = RoundDown(a950::kRegisterBytes, row_bytes_);
    const uint32_t fulls = (per_step * span - 1) / full_bytes;
    asc_vf_call<SpreadRows>(Pointer<uint8_t>(to), Pointer<uint8_t>(from),
                            static_cast<uint16_t>(row_bytes_), static_cast<uint16_t>(span),
                            static_cast<uint16_t>(CeilDiv(rows, per_step)), per_step * row_bytes_,
                            static_cast<uint16_t>(fulls), full_bytes,
                            per_step * span - fulls * full_bytes);
  }

  GM_ADDR x_;
  GM_ADDR out_;
  uint64_t total_;
  uint32_t row_bytes_;
  InputRing<uint8_t> inputs_;
  OutputRing<uint8_t> outputs_;
};

}  // namespace hans_npu::repeat::on_a950
