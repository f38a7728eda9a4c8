// The encoding kernel. A side's place depends on the sizes of all before it, so each core passes
// over its tiles twice: to add up their sides and, once the cores have met, to write them.
#pragma once

#include <cstdint>

#include "hans_npu/flat_plan.h"
#include "hans_npu/split.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/rows.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/flat/edge.h"
#include "op_kernel/flat/encode_map.h"

namespace hans_npu::flat::encoding {

// `Packer` is a chip's steps, which work on one tile:
//
//   void Survey(Words values, Tile);
//   uint32_t Misses(Mode);         // After Survey: counts the exceptions that a mode would have.
//   Words Missed(Mode);            // After Misses: their places among the values, in order.
//   void Pack(Words out, Words values, Tile, Mode);  // The body, the bases and any extras.
template <typename Packer>
class Encoder {
 public:
  using Memory = typename Packer::Memory;

  __aicore__ inline Encoder(Memory& ub, GM_ADDR x, GM_ADDR stream, const EncodePlan& plan)
      : layout_(plan.layout),
        tiles_(ShareOf(plan.tiles, AscendC::GetBlockIdx())),
        x_(x),
        stream_(stream),
        packer_(ub),
        inputs_(ub.template Get<Inputs>(), kTileValues),
        outputs_(ub.template Get<Outputs>(), kOutputWords) {}

  // Returns where the last side ends, if the first starts at `side_at`.
  template <bool kWrites>
  __aicore__ inline uint64_t Pass(uint64_t side_at) {
    Fetch(tiles_.begin);
    for (uint64_t number = tiles_.begin; number < tiles_.end; ++number) {
      Fetch(number + 1);
      const Tile tile = Numbered(number);
      const Words values = inputs_.BeginUse();
      const Entry entry = Choose(values, tile, side_at);
      if constexpr (kWrites) Write(values, tile, entry);
      inputs_.EndUse();
      side_at += SideBytes(entry, tile.Lines());
    }
    return side_at;
  }

 private:
  __aicore__ inline Tile Numbered(uint64_t number) const {
    return TileOf(layout_, number / layout_.band_tiles, number % layout_.band_tiles);
  }

  __aicore__ inline void Fetch(uint64_t number) {
    if (number >= tiles_.end) return;
    const Tile tile = Numbered(number);
    const uint32_t row_bytes = tile.Columns() * kValueBytes;
    LoadRows(inputs_.BeginFill(), x_,
             ValueAt(layout_, tile.band * kBandRows, tile.index * kTileColumns),
             {row_bytes, ValueAt(layout_, 1, 0), row_bytes}, tile.rows);
    inputs_.EndFill();
  }

  __aicore__ inline Entry Choose(const Words& values, const Tile& tile, uint64_t side_at) {
    packer_.Survey(values, tile);
    Entry entry{side_at, packer_.Misses(Mode::kWindow), Mode::kWindow};
    if (entry.exceptions == 0) return entry;
    const uint32_t with_zero = packer_.Misses(Mode::kWithZero);
    if (with_zero < entry.exceptions) entry = {side_at, with_zero, Mode::kWithZero};
    return entry.exceptions > tile.Lines() ? Entry{side_at, 0, Mode::kWide} : entry;
  }

  __aicore__ inline void Write(const Words& values, const Tile& tile, const Entry& entry) {
    const Words out = outputs_.BeginFill();
    packer_.Pack(out, values, tile, entry.mode);
    Fence<HardEvent::V_S>();
    for (uint32_t number = 0; number < entry.exceptions; ++number) {
      const uint32_t place = packer_.Missed(entry.mode).GetValue(number);
      const uint32_t high = values.GetValue(place) >> kByteBits;
      As<uint32_t>(out[kSidePart])
          .SetValue(number, PackException({place / tile.Columns(), place % tile.Columns(), high}));
    }
    As<uint64_t>(out[kEntryPart]).SetValue(0, PackEntry(entry));
    // Both rings take their signals from the vector pipe.
    Fence<HardEvent::S_V>();
    outputs_.EndFill();

    outputs_.BeginUse();
    const RowLayout planes{tile.rows * kLineBytes, tile.rows * kLineBytes, a2::kFractalBytes};
    StoreRows(stream_, BodyAt(layout_, tile), out[kBodyPart], planes, tile.slabs * kSlabPlanes);
    StoreBytes(stream_ + BasesAt(layout_, tile.band, tile.index), out[kBasesPart], tile.rows);
    StoreBytes(stream_ + EntryAt(layout_, tile.band, tile.index), out[kEntryPart], kEntryBytes);
    if (entry.mode == Mode::kWide) {
      StoreRows(stream_, entry.side_at, out[kSidePart], planes, tile.slabs);
    } else if (entry.exceptions > 0) {
      StoreBytes(stream_ + entry.side_at, out[kSidePart], entry.exceptions * kExceptionBytes);
    }
    outputs_.EndUse();
  }

  const Layout& layout_;
  Share tiles_;
  GM_ADDR x_;
  GM_ADDR stream_;
  Packer packer_;
  InputRing<uint16_t> inputs_;
  OutputRing<uint16_t> outputs_;
};

// The bytes of the sides of all cores before this one. Every core must call it.
template <typename Memory>
__aicore__ inline uint64_t SidesBefore(Memory& ub, GM_ADDR workspace, uint64_t own) {
  const auto core = static_cast<uint32_t>(AscendC::GetBlockIdx());
  ub.template Get<OwnSideBytes>().SetValue(0, own);
  Fence<HardEvent::S_MTE3>();
  StoreBytes(workspace + core * sizeof(own), ub.template Get<OwnSideBytes>(), sizeof(own));
  AscendC::SyncAll();
  if (core == 0) return 0;
  const LocalTensor<uint64_t> all = ub.template Get<AllSideBytes>();
  LoadBytes(all, workspace, core * sizeof(own));
  Fence<HardEvent::MTE2_S>();
  uint64_t before = 0;
  for (uint32_t other = 0; other < core; ++other) before += all.GetValue(other);
  return before;
}

// The header, the size, and the zeros after the bases and after the edge.
template <typename Memory>
__aicore__ inline void WriteFrame(Memory& ub, GM_ADDR stream, GM_ADDR size, const Layout& layout,
                                  uint64_t bytes) {
  const LocalTensor<uint64_t> header = ub.template Get<HeaderWords>();
  const LocalTensor<uint64_t> zeros = ub.template Get<Zeros>();
  const uint64_t words[] = {kSignature, layout.rows, layout.columns, bytes};
  for (uint32_t i = 0; i < HeaderWords::kCount; ++i) header.SetValue(i, words[i]);
  for (uint32_t i = 0; i < Zeros::kCount; ++i) zeros.SetValue(i, uint64_t{0});
  ub.template Get<SizeWord>().SetValue(0, bytes);
  Fence<HardEvent::S_MTE3>();
  StoreBytes(stream, header, kHeaderBytes);
  StoreBytes(size, ub.template Get<SizeWord>(), sizeof(bytes));
  const Share gaps[] = {{layout.bases_at + layout.rows * layout.band_tiles, layout.body_at},
                        {EdgeAt(layout, layout.rows), layout.side_at}};
  for (const Share& gap : gaps) {
    const auto gap_bytes = static_cast<uint32_t>(gap.end - gap.begin);
    if (gap_bytes > 0) StoreBytes(stream + gap.begin, zeros, gap_bytes);
  }
}

template <typename Packer>
__aicore__ inline void Run(GM_ADDR x, GM_ADDR stream, GM_ADDR size, GM_ADDR workspace,
                           const EncodePlan& plan) {
  static_assert(Inputs::kCount >= 2 * EdgeCopier::kSlotWords);
  const Layout& layout = plan.layout;
  typename Packer::Memory ub;
  const Share rows = ShareOf(plan.edge_rows, AscendC::GetBlockIdx());
  EdgeCopier(ub.template Get<Inputs>(), layout)
      .Copy(EdgeOfStream(stream, layout, rows.begin), EdgeOfMatrix(x, layout, rows.begin),
            rows.end - rows.begin);

  Encoder<Packer> encoder(ub, x, stream, plan);
  const uint64_t before = SidesBefore(ub, workspace, encoder.template Pass<false>(0));
  const uint64_t end = encoder.template Pass<true>(layout.side_at + before);
  if (AscendC::GetBlockIdx() + 1 == AscendC::GetBlockNum()) {
    WriteFrame(ub, stream, size, layout, end);
  }
}

}  // namespace hans_npu::flat::encoding
