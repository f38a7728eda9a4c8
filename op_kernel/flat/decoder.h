// Decodes pieces of a stream on one vector core, three batches at a time: MTE2 loads one, the
// vector unit expands the one before, and the scalar unit puts the exceptions into the one before
// that.
//
// Bad data never changes the order of events. A tile with a bad entry is decoded as if it had no
// side, and the decoder remembers that the stream is not sound.
#pragma once

#include <cstdint>

#include "hans_npu/flat_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/rows.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/flat/batch.h"

namespace hans_npu::flat::decoding {

// Whether everything whose place follows from the shape lies inside the bytes given.
__aicore__ inline bool HoldsLayout(const Source& source) {
  return source.bytes >= source.layout.side_at;
}

// `Expander` is a chip's steps. `Job` says what to decode and where it goes:
//
//   using Order, Place;
//   bool Next(Piece&, Place&);                       // False from the end on.
//   void Store(const Piece&, const Place&, Words);   // On MTE3, from the piece's first value.
template <typename Expander, typename Job>
class Decoder {
 public:
  using Memory = typename Expander::Memory;

  // The source must hold its layout.
  __aicore__ inline Decoder(Memory& ub, GM_ADDR stream, const Source& source, Job& job)
      : ub_(ub),
        stream_(stream),
        source_(source),
        job_(job),
        expander_(ub),
        bodies_(ub.template Get<Bodies>(), kBatchBodyWords),
        outputs_(ub.template Get<typename Expander::Outputs>(), kOutputWords) {}

  // Returns whether all that it read was sound.
  __aicore__ inline bool Run() {
    Fetch(0);
    ReadHeader();
    uint64_t turn = 0;
    for (; BatchOf(turn).count > 0; ++turn) {
      FetchSides(BatchOf(turn));
      Fetch(turn + 1);
      Expand(BatchOf(turn));
      if (turn > 0) Finish(turn - 1);
    }
    if (turn > 0) Finish(turn - 1);
    return sound_;
  }

 private:
  using Order = typename Job::Order;
  static constexpr uint32_t kInFlight = 3;

  __aicore__ inline Batch& BatchOf(uint64_t turn) { return batches_[turn % kInFlight]; }

  __aicore__ inline void ReadHeader() {
    const auto words = GlobalAt<uint64_t>(stream_);
    const Header header{words.GetValue(0), words.GetValue(1), words.GetValue(2), words.GetValue(3)};
    sound_ = IsValid(header, source_.layout, source_.bytes);
    stream_bytes_ = sound_ ? header.bytes : 0;
  }

  // Entries come by DMA: the scalar unit would wait for memory once for each band.
  __aicore__ inline void Fetch(uint64_t turn) {
    const Layout& layout = source_.layout;
    Batch& batch = BatchOf(turn);
    for (batch.count = 0; batch.count < kBatchTiles; ++batch.count) {
      Piece& piece = batch.pieces[batch.count];
      if (!job_.Next(piece, places_[turn % kInFlight][batch.count])) break;
      LoadBytes(ub_.template Get<Entries>()[batch.count * kBlockLanes<uint64_t>],
                stream_ + EntryAt(layout, piece.tile.band, piece.tile.index), kEntryBytes);
    }
    if (batch.count == 0) return;
    entries_loaded_.Set();

    const uint32_t slot = turn % kSlots;
    batch.bodies = bodies_.BeginFill();
    batch.bases = ub_.template Get<Bases>()[slot * kBatchBaseBytes];
    batch.sides = ub_.template Get<typename Expander::Sides>()[slot * kBatchSideWords];
    for (uint32_t i = 0; i < batch.count; ++i) {
      const Tile& tile = batch.pieces[i].tile;
      LoadBytes(batch.bases[i * a2::kBlockBytes], stream_ + BasesAt(layout, tile.band, tile.index),
                tile.rows);
      LoadPlanes(batch.bodies[i * kTileBodyWords], BodyAt(layout, tile), batch.pieces[i],
                 tile.slabs * kSlabPlanes);
    }
  }

  __aicore__ inline void FetchSides(Batch& batch) {
    entries_loaded_.Wait();
    for (uint32_t i = 0; i < batch.count; ++i) {
      Entry& entry = batch.entries[i];
      entry = UnpackEntry(ub_.template Get<Entries>().GetValue(i * kBlockLanes<uint64_t>));
      if (IsValid(entry, batch.pieces[i].tile.Lines(), source_.layout, stream_bytes_)) continue;
      entry = {0, 0, Mode::kWindow};
      sound_ = false;
    }
    // Frees these entries, and the exceptions that were last in this slot.
    Fence<HardEvent::S_MTE2>();
    for (uint32_t i = 0; i < batch.count; ++i) {
      const Entry& entry = batch.entries[i];
      const Words side = batch.sides[i * kTileSideWords];
      if (entry.mode == Mode::kWide) {
        LoadPlanes(side, entry.side_at, batch.pieces[i], batch.pieces[i].tile.slabs);
      } else if (entry.exceptions > 0) {
        LoadBytes(side, stream_ + entry.side_at, entry.exceptions * kExceptionBytes);
      }
    }
    bodies_.EndFill();
  }

  __aicore__ inline void LoadPlanes(const Words& to, uint64_t at, const Piece& piece,
                                    uint32_t planes) const {
    LoadRows(to[piece.first_row * kLineWords], stream_, at + piece.first_row * kLineBytes,
             {piece.rows * kLineBytes, piece.tile.rows * kLineBytes, a2::kFractalBytes}, planes);
  }

  // The expander frees the bodies and the bases as soon as it has read them.
  __aicore__ inline void Expand(const Batch& batch) {
    bodies_.BeginUse();
    expander_.template Expand<Order>(outputs_.BeginFill(), batch, bodies_);
    outputs_.EndFill();
  }

  __aicore__ inline void Finish(uint64_t turn) {
    const Batch& batch = BatchOf(turn);
    const Words values = outputs_.BeginUse();
    for (uint32_t i = 0; i < batch.count; ++i) PutExceptions(values, batch, i);
    patched_[turn % kSlots].Set();
    patched_[turn % kSlots].Wait();
    for (uint32_t i = 0; i < batch.count; ++i) {
      const Piece& piece = batch.pieces[i];
      job_.Store(piece, places_[turn % kInFlight][i], values[Order::At(i, piece.first_row, 0)]);
    }
    outputs_.EndUse();
  }

  __aicore__ inline void PutExceptions(const Words& values, const Batch& batch, uint32_t i) {
    const Tile& tile = batch.pieces[i].tile;
    const LocalTensor<uint32_t> list = As<uint32_t>(batch.sides[i * kTileSideWords]);
    for (uint32_t number = 0; number < batch.entries[i].exceptions; ++number) {
      const Exception exception = UnpackException(list.GetValue(number));
      if (exception.row >= tile.rows || exception.column >= tile.Columns()) {
        sound_ = false;
        continue;
      }
      const uint32_t low_byte = Order::At(i, exception.row, exception.column) * kValueBytes;
      As<uint8_t>(values).SetValue(low_byte + 1, static_cast<uint8_t>(exception.high));
    }
  }

  Memory& ub_;
  GM_ADDR stream_;
  const Source& source_;
  Job& job_;
  Expander expander_;
  InputRing<uint16_t, kSlots> bodies_;
  Event<HardEvent::MTE2_S> entries_loaded_;
  // An output goes from the vector unit to the scalar unit, to MTE3, and back.
  Ring<uint16_t, HardEvent::V_S, HardEvent::MTE3_V, kSlots> outputs_;
  Event<HardEvent::S_MTE3> patched_[kSlots];
  Batch batches_[kInFlight];
  typename Job::Place places_[kInFlight][kBatchTiles];
  uint64_t stream_bytes_ = 0;
  bool sound_ = false;
};

}  // namespace hans_npu::flat::decoding
