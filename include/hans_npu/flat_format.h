// The flat stream, for the CPU codec, tiling and kernels alike. docs/flat-format.md specifies it.
#pragma once

#include <cstdint>

#include "hans_npu/integer.h"
#include "hans_npu/portable.h"

namespace hans_npu::flat {

constexpr uint32_t kMagic = 0x46534E48;  // "HNSF"
constexpr uint32_t kVersion = 1;
constexpr uint64_t kSignature = kMagic | uint64_t{kVersion} << 32;

struct Header {
  uint64_t signature;
  uint64_t rows;
  uint64_t columns;
  uint64_t bytes;  // Of the whole stream.
};
constexpr uint32_t kHeaderBytes = 32;
static_assert(sizeof(Header) == kHeaderBytes);
constexpr uint64_t kMaxValues = uint64_t{1} << 44;  // Also the most rows, and the most columns.

constexpr uint32_t kValueBytes = 2;
constexpr uint32_t kBandRows = 16;
constexpr uint32_t kSlabColumns = 64;
constexpr uint32_t kTileSlabs = 4;
constexpr uint32_t kTileColumns = kTileSlabs * kSlabColumns;
// A slab is two planes of low bytes and one of codes. Each has a line for each of its rows.
constexpr uint32_t kLineBytes = 32;
constexpr uint32_t kLowPlanes = 2;
constexpr uint32_t kSlabPlanes = kLowPlanes + 1;
constexpr uint32_t kSlabRowBytes = kSlabPlanes * kLineBytes;
// The copy engines are fastest from such a boundary, on which every whole slab then starts.
constexpr uint32_t kBodyAlignment = 512;

// A code is a sign bit above a step. The steps count up from the row's base.
constexpr uint32_t kStepBits = 3;
constexpr uint32_t kTopStep = (1U << kStepBits) - 1;

enum class Mode : uint32_t {
  kWindow = 0,    // The high byte is sign × 128 + base + step.
  kWithZero = 1,  // The same, except that step 0 takes no base.
  kWide = 2,      // The code is the high byte's low half, and the side holds its high half.
};

// An exception is the bytes row, column, high byte and 0. Row and column count within the tile.
constexpr uint32_t kExceptionBytes = 4;
constexpr uint32_t kMaxExceptions = kBandRows * kTileSlabs;

struct Exception {
  uint32_t row;
  uint32_t column;
  uint32_t high;
};

HANS_NPU_SHARED uint32_t PackException(const Exception& e) {
  return e.row | e.column << 8 | e.high << 16;
}

HANS_NPU_SHARED Exception UnpackException(uint32_t word) {
  return {word & 0xFF, word >> 8 & 0xFF, word >> 16 & 0xFF};
}

constexpr uint32_t kEntryBytes = 8;

struct Entry {
  uint64_t side_at;  // From the stream's start.
  uint32_t exceptions;
  Mode mode;
};

HANS_NPU_SHARED uint64_t PackEntry(const Entry& entry) {
  return entry.side_at | uint64_t{entry.exceptions} << 48 | static_cast<uint64_t>(entry.mode) << 56;
}

HANS_NPU_SHARED Entry UnpackEntry(uint64_t word) {
  return {word & ((uint64_t{1} << 48) - 1), static_cast<uint32_t>(word >> 48 & 0xFF),
          static_cast<Mode>(word >> 56)};
}

// `lines` is a tile's rows times its slabs: the lines of codes that it has, and so both the lines
// of a wide tile's side and the most exceptions of any other.
HANS_NPU_SHARED uint32_t SideBytes(const Entry& entry, uint32_t lines) {
  return entry.mode == Mode::kWide ? lines * kLineBytes : entry.exceptions * kExceptionBytes;
}

// Where a line of a low plane keeps column `column` of its 32, and the other way round.
HANS_NPU_SHARED uint32_t ByteOfColumn(uint32_t column) { return column % 16 * 2 + column / 16; }
HANS_NPU_SHARED uint32_t ColumnOfByte(uint32_t byte) { return byte / 2 + byte % 2 * 16; }

// Every position but those inside the side follows from the matrix's shape.
struct Layout {
  uint64_t rows;
  uint64_t columns;
  uint64_t bands;
  uint64_t band_slabs;
  uint64_t band_tiles;
  uint64_t edge_columns;
  uint64_t bases_at;
  uint64_t body_at;
  uint64_t edge_at;
  uint64_t side_at;
};

HANS_NPU_SHARED bool Fits(uint64_t rows, uint64_t columns) {
  return rows <= kMaxValues && columns <= kMaxValues / Greater<uint64_t>(rows, 1);
}

HANS_NPU_SHARED Layout LayoutOf(uint64_t rows, uint64_t columns) {
  const uint64_t bands = CeilDiv(rows, kBandRows);
  const uint64_t slabs = columns / kSlabColumns;
  const uint64_t tiles = CeilDiv(slabs, kTileSlabs);
  const uint64_t edge = columns % kSlabColumns;
  const uint64_t bases_at = kHeaderBytes + bands * tiles * kEntryBytes;
  const uint64_t body_at =
      bases_at == kHeaderBytes ? bases_at : RoundUp(bases_at + rows * tiles, kBodyAlignment);
  const uint64_t edge_at = body_at + rows * slabs * kSlabRowBytes;
  const uint64_t side_at = RoundUp(edge_at + rows * edge * kValueBytes, kExceptionBytes);
  return {rows, columns, bands, slabs, tiles, edge, bases_at, body_at, edge_at, side_at};
}

// The size of a stream whose tiles are all wide.
HANS_NPU_SHARED uint64_t StreamBound(const Layout& layout) {
  return layout.side_at + layout.rows * layout.band_slabs * kLineBytes;
}

HANS_NPU_SHARED uint32_t RowsOfBand(const Layout& layout, uint64_t band) {
  return static_cast<uint32_t>(Lesser<uint64_t>(layout.rows - band * kBandRows, kBandRows));
}

HANS_NPU_SHARED uint32_t SlabsOfTile(const Layout& layout, uint64_t tile) {
  return static_cast<uint32_t>(Lesser<uint64_t>(layout.band_slabs - tile * kTileSlabs, kTileSlabs));
}

HANS_NPU_SHARED uint64_t EntryAt(const Layout& layout, uint64_t band, uint64_t tile) {
  return kHeaderBytes + (band * layout.band_tiles + tile) * kEntryBytes;
}

HANS_NPU_SHARED uint64_t BasesAt(const Layout& layout, uint64_t band, uint64_t tile) {
  return layout.bases_at + band * kBandRows * layout.band_tiles + tile * RowsOfBand(layout, band);
}

HANS_NPU_SHARED uint64_t SlabAt(const Layout& layout, uint64_t band, uint64_t slab) {
  const uint64_t lines = band * kBandRows * layout.band_slabs + slab * RowsOfBand(layout, band);
  return layout.body_at + lines * kSlabRowBytes;
}

HANS_NPU_SHARED uint64_t EdgeAt(const Layout& layout, uint64_t row) {
  return layout.edge_at + row * layout.edge_columns * kValueBytes;
}

// Whether a stream in `available` bytes has this header. Its bytes are then enough for the layout.
HANS_NPU_SHARED bool IsValid(const Header& header, const Layout& layout, uint64_t available) {
  return header.signature == kSignature && header.rows == layout.rows &&
         header.columns == layout.columns && header.bytes >= layout.side_at &&
         header.bytes <= available;
}

// Whether a tile of `lines` may have this entry. Its exceptions' places are still to be checked.
HANS_NPU_SHARED bool IsValid(const Entry& entry, uint32_t lines, const Layout& layout,
                             uint64_t stream_bytes) {
  return entry.mode <= Mode::kWide && entry.exceptions <= (entry.mode == Mode::kWide ? 0 : lines) &&
         entry.side_at % kExceptionBytes == 0 && entry.side_at >= layout.side_at &&
         entry.side_at + SideBytes(entry, lines) <= stream_bytes;
}

}  // namespace hans_npu::flat
