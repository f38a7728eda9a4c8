// Hands the rows of a tile or an edge to whatever consumes them, as parts in registers.
#pragma once

#include <cstdint>

#include "op_cpu/flat/ahead.h"
#include "op_cpu/flat/slab.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::flat::HANS_NPU_PATH {

// A row whose codes and base say everything, read straight from the stream.
struct CodedRow {
  const uint8_t* line;
  size_t plane_bytes;
  const uint8_t* high_bytes;

  HANS_NPU_INLINE Part At(size_t slab, size_t part) const {
    const uint8_t* low = line + slab * kSlabPlanes * plane_bytes;
    return {LoadLines(low, low + plane_bytes, part),
            Lookup16(high_bytes, LoadNibbles(low + kLowPlanes * plane_bytes, part))};
  }
};

// Any other row, put together in memory.
struct StagedRow {
  alignas(kLanes) uint8_t low[kTileColumns];
  alignas(kLanes) uint8_t high[kTileColumns];

  HANS_NPU_INLINE Part At(size_t slab, size_t part) const {
    const size_t at = slab * kSlabColumns + part * kLanes;
    return {Load(low + at), Load(high + at)};
  }

  HANS_NPU_INLINE void Set(size_t slab, size_t part, Part bytes) {
    const size_t at = slab * kSlabColumns + part * kLanes;
    Store(low + at, bytes.low);
    Store(high + at, bytes.high);
  }
};

HANS_NPU_INLINE CodedRow CodedRowOf(const Tile& tile, uint32_t row) {
  return {tile.body + row * kLineBytes, size_t{tile.rows} * kLineBytes,
          kHighBytesOfCodes[tile.mode == Mode::kWithZero ? 1 : 0][tile.bases[row]].data()};
}

void StageWithSide(const Tile& tile, uint32_t row, StagedRow& staged);
void StageEdge(const Stream& stream, uint64_t row, StagedRow& staged);

// Calls use(row, values, slabs) for these rows of the band.
template <typename Use>
HANS_NPU_INLINE void ReadPiece(const Stream& stream, uint64_t band, uint64_t piece, Run rows,
                               Ahead& ahead, const Use& use) {
  StagedRow staged;
  if (piece == stream.layout().band_tiles) {
    for (uint32_t row = rows.first; row < rows.end; ++row) {
      StageEdge(stream, band * kBandRows + row, staged);
      use(row, staged, 1);
    }
    return;
  }
  const Tile tile = stream.TileAt(band, piece);
  ahead.Advance((tile.rows - (rows.end - rows.first)) * tile.slabs * kSlabRowBytes);
  // Nearly every tile is whole, and then its loops have constant lengths and strides.
  const bool whole = tile.rows == kBandRows && tile.slabs == kTileSlabs;
  for (uint32_t row = rows.first; row < rows.end; ++row) {
    ahead.Advance(tile.slabs * kSlabRowBytes);
    if (__builtin_expect(tile.rows_with_side >> row & 1, 0)) {
      StageWithSide(Tile(tile), row, staged);  // A copy, so that `tile` can stay in registers.
      use(row, staged, tile.slabs);
    } else if (whole) {
      CodedRow coded = CodedRowOf(tile, row);
      coded.plane_bytes = size_t{kBandRows} * kLineBytes;
      use(row, coded, kTileSlabs);
    } else {
      use(row, CodedRowOf(tile, row), tile.slabs);
    }
  }
}

}  // namespace hans_npu::cpu::flat::HANS_NPU_PATH
HANS_NPU_PATH_END
