// How the CPU code cuts up a matrix. A band's pieces are its tiles, and then its edge as if that
// were a tile of one slab. Pieces are counted band after band.
#pragma once

#include <cstdint>

#include "hans_npu/flat_format.h"

namespace hans_npu::cpu::flat {

using namespace ::hans_npu::flat;

// Of rows, bands or pieces.
struct Run {
  uint64_t first;
  uint64_t end;
};

inline uint64_t BandPieces(const Layout& layout) {
  return layout.band_tiles + (layout.edge_columns != 0 ? 1 : 0);
}

inline uint64_t PaddedSlabs(const Layout& layout) { return CeilDiv(layout.columns, kSlabColumns); }

inline uint64_t FirstSlabOf(const Layout& layout, uint64_t piece_of_band) {
  return Lesser(piece_of_band * kTileSlabs, layout.band_slabs);
}

inline Run BandsOf(Run rows) {
  if (rows.first == rows.end) return {};
  return {rows.first / kBandRows, CeilDiv(rows.end, kBandRows)};
}

inline Run PiecesOf(const Layout& layout, Run rows) {
  const Run bands = BandsOf(rows);
  return {bands.first * BandPieces(layout), bands.end * BandPieces(layout)};
}

// Those of the rows that lie in one of their bands, counted from its top.
inline Run WithinBand(Run rows, uint64_t band) {
  const uint64_t top = band * kBandRows;
  return {Greater(rows.first, top) - top, Lesser<uint64_t>(rows.end - top, kBandRows)};
}

// Where the body of this piece, or else of the next tile, starts.
inline uint64_t BodyAt(const Layout& layout, uint64_t piece) {
  if (piece == layout.bands * BandPieces(layout)) return layout.edge_at;
  return SlabAt(layout, piece / BandPieces(layout),
                FirstSlabOf(layout, piece % BandPieces(layout)));
}

}  // namespace hans_npu::cpu::flat
