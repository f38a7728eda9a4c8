// Narrow rows with a count each. A register gathers as many whole rows of the output as it holds,
// and unaligned stores lay such registers end to end. One list of sources serves every batch.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/repeat_interleave/a950/source_list.h"

namespace hans_npu::repeat::on_a950 {

template <typename Lane>
__simd_callee__ inline void AppendLanes(__ubuf__ Lane*& out, Reg::UnalignRegForStore& storing,
                                        __ubuf__ Lane* in, Words& sources, uint32_t count,
                                        Reg::MaskReg& all) {
  Words lanes;
  Reg::Gather(lanes, in, sources, all);
  if constexpr (sizeof(Lane) == 1) {
    Bytes bytes;
    Reg::Pack(bytes, lanes);
    Reg::StoreUnAlign(out, bytes, storing, count);
  } else {
    Reg::StoreUnAlign(out, lanes, storing, count);
  }
}

// The sources of the rows from entry `first` of the list on.
__simd_callee__ inline void LookUpSources(Words& sources, __ubuf__ uint16_t* list, uint16_t first,
                                          Words& rows, Words& columns, Reg::MaskReg& all) {
  Words entries;
  Reg::Adds(entries, rows, first, all);
  Reg::Gather(sources, list, entries, all);
  Reg::Add(sources, sources, columns, all);
}

// In each batch, writes the `outputs` rows from entry `first` of the list on. `pitch` is a row's
// lanes, which are more than a register's if kLong, and `batch_pitch` a batch's in the input.
template <typename Lane, bool kLong>
__simd_vf__ inline void GatherRows(__ubuf__ Lane* out, __ubuf__ Lane* in, __ubuf__ uint16_t* list,
                                   uint16_t first, uint16_t outputs, uint16_t pitch,
                                   uint16_t batches, uint16_t batch_pitch) {
  const uint16_t per_step = kLong ? 1 : kWordLanes / pitch;
  const uint16_t steps = (outputs - 1) / per_step;  // And then a last, which may be short.
  Reg::MaskReg all = Reg::CreateMask<uint16_t>();
  Words rows, columns, shifted, sources;
  DivideLanes(rows, columns, 0, pitch, all);
  Reg::UnalignRegForStore storing;
  for (uint16_t batch = 0; batch < batches; ++batch) {
    Reg::Adds(shifted, columns, static_cast<uint16_t>(batch * batch_pitch), all);
    if constexpr (kLong) {
      for (uint16_t row = 0; row < outputs; ++row) {
        LookUpSources(sources, list, first + row, rows, shifted, all);
        AppendLanes(out, storing, in, sources, kWordLanes, all);
        Reg::Adds(sources, sources, kWordLanes, all);
        AppendLanes(out, storing, in, sources, pitch - kWordLanes, all);
      }
    } else {
      for (uint16_t step = 0; step < steps; ++step) {
        LookUpSources(sources, list, first + step * per_step, rows, shifted, all);
        AppendLanes(out, storing, in, sources, per_step * pitch, all);
      }
      LookUpSources(sources, list, first + steps * per_step, rows, shifted, all);
      AppendLanes(out, storing, in, sources, (outputs - steps * per_step) * pitch, all);
    }
  }
  Reg::StoreUnAlignPost(out, storing, 0);
}

class CountedRows {
 public:
  using Map = Starts;
  using Counts = on_a950::Counts;

  __aicore__ inline CountedRows(Ub<Map>& ub, Counts& counts, GM_ADDR x, GM_ADDR out,
                                const Plan& plan, uint64_t /*outputs*/)
      : plan_(plan),
        counts_(counts),
        x_(x),
        out_(out),
        row_bytes_(static_cast<uint32_t>(plan.row_bytes)),
        list_(ub, counts, plan),
        inputs_(ub.Get<NarrowInputs>(), NarrowInputs::kCount / 2),
        outputs_(ub.Get<NarrowOutputs>(), NarrowOutputs::kCount / 2) {}

  __aicore__ inline void Write(const Patch& patch) {
    Cursor cursor = counts_.FindGroup(patch.position);
    const uint64_t end = patch.position + patch.positions;
    for (uint64_t position = patch.position; position < end;) {
      const Listed listed = list_.Next(cursor, end - position);
      if (listed.outputs == 0) continue;
      const uint64_t per_tile = listed.outputs == plan_.total ? WholeBatchesInTile() : 1;
      for (uint64_t done = 0; done < patch.batches; done += per_tile) {
        Move(listed, position, patch.batch + done,
             static_cast<uint32_t>(Lesser(per_tile, patch.batches - done)));
      }
      position += listed.outputs;
    }
  }

 private:
  __aicore__ inline uint64_t WholeBatchesInTile() const {
    return Greater<uint64_t>(
        Lesser(kTileBytes / row_bytes_ / plan_.rows, kOutputBytes / row_bytes_ / plan_.total), 1);
  }

  __aicore__ inline void Move(const Listed& listed, uint64_t position, uint64_t batch,
                              uint32_t batches) {
    Load(inputs_, x_ + (batch * plan_.rows + listed.first_row) * row_bytes_,
         static_cast<uint32_t>((batches - 1) * plan_.rows + listed.rows) * row_bytes_);
    const LocalTensor<uint8_t> input = inputs_.BeginUse();
    for (uint32_t done = 0; done < listed.outputs;) {
      const uint32_t room = batches == 1 ? tile_bytes_ : kOutputBytes;
      const uint32_t outputs = Lesser(room / row_bytes_, listed.outputs - done);
      const LocalTensor<uint8_t> tile = outputs_.BeginFill();
      if (plan_.lane_bytes == sizeof(uint16_t)) {
        Gather<uint16_t, false>(tile, input, listed.skipped + done, outputs, batches);
      } else if (row_bytes_ <= kWordLanes) {
        Gather<uint8_t, false>(tile, input, listed.skipped + done, outputs, batches);
      } else {
        Gather<uint8_t, true>(tile, input, listed.skipped + done, outputs, batches);
      }
      Store(outputs_, out_ + (batch * plan_.total + position + done) * row_bytes_,
            batches * outputs * row_bytes_);
      done += outputs;
      tile_bytes_ = Lesser(2 * tile_bytes_, kOutputBytes);
    }
    inputs_.EndUse();
  }

  template <typename Lane, bool kLong>
  __aicore__ inline void Gather(const LocalTensor<uint8_t>& to, const LocalTensor<uint8_t>& from,
                                uint32_t first, uint32_t outputs, uint32_t batches) const {
    const auto pitch = static_cast<uint16_t>(row_bytes_ / sizeof(Lane));
    asc_vf_call<GatherRows<Lane, kLong>>(
        Pointer<Lane>(to), Pointer<Lane>(from), list_.starts(), static_cast<uint16_t>(first),
        static_cast<uint16_t>(outputs), pitch, static_cast<uint16_t>(batches),
        static_cast<uint16_t>(batches == 1 ? 0 : plan_.rows * pitch));
  }

  const Plan& plan_;
  Counts& counts_;
  GM_ADDR x_;
  GM_ADDR out_;
  uint32_t row_bytes_;
  uint32_t tile_bytes_ = kOutputBytes / 4;  // The first tiles are short, to start memory sooner.
  SourceList list_;
  InputRing<uint8_t> inputs_;
  OutputRing<uint8_t> outputs_;
};

}  // namespace hans_npu::repeat::on_a950
