// A flat stream that is being read. Its header is checked at once, and each tile as it is reached.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "hans_npu/bytes.h"
#include "op_cpu/flat/runs.h"

namespace hans_npu::cpu::flat {

// Throws std::invalid_argument if no stream can hold such a matrix.
Layout CheckedLayout(uint64_t rows, uint64_t columns);

// For the two modes that have a base, and for each base: the high byte of each code.
using HighBytesOfCodes = std::array<std::array<std::array<uint8_t, 16>, 256>, 2>;
extern const HighBytesOfCodes kHighBytesOfCodes;

struct Tile {
  uint32_t rows;
  uint32_t slabs;
  Mode mode;
  uint32_t exceptions;
  uint32_t rows_with_side;  // A bit for each row that its codes and base do not give alone.
  const uint8_t* bases;
  const uint8_t* body;
  const uint8_t* side;
};

class Stream {
 public:
  // Throws CorruptData unless the bytes start with a stream of this shape.
  Stream(Bytes bytes, uint64_t rows, uint64_t columns);

  const Layout& layout() const { return layout_; }
  uint64_t bytes() const { return bytes_; }
  const uint8_t* At(uint64_t offset) const { return data_ + offset; }

  // Throws std::invalid_argument unless the matrix has these rows.
  void RequireRows(uint64_t first, uint64_t count) const;

  // Where the body, the edge and the side of these rows start and end. Reads only the entries.
  std::array<std::pair<uint64_t, uint64_t>, 3> ExtentsOf(uint64_t first, uint64_t count) const;

  Entry EntryOf(uint64_t band, uint64_t tile) const {
    const Entry entry = UnpackEntry(LoadUnaligned<uint64_t>(At(EntryAt(layout_, band, tile))));
    if (!IsValid(entry, RowsOfBand(layout_, band) * SlabsOfTile(layout_, tile), layout_, bytes_)) {
      Refuse(band, tile, "has an invalid entry");
    }
    return entry;
  }

  Tile TileAt(uint64_t band, uint64_t number) const {
    const Entry entry = EntryOf(band, number);
    Tile tile = {RowsOfBand(layout_, band),
                 SlabsOfTile(layout_, number),
                 entry.mode,
                 entry.exceptions,
                 entry.mode == Mode::kWide ? ~0U : 0U,
                 At(BasesAt(layout_, band, number)),
                 At(SlabAt(layout_, band, number * kTileSlabs)),
                 At(entry.side_at)};
    for (uint32_t at = 0; at < tile.exceptions; ++at) {
      const Exception exception = ExceptionOf(tile, at);
      if (exception.row >= tile.rows || exception.column >= tile.slabs * kSlabColumns) {
        Refuse(band, number, "has an exception outside it");
      }
      tile.rows_with_side |= 1U << exception.row;
    }
    return tile;
  }

  static Exception ExceptionOf(const Tile& tile, uint32_t at) {
    return UnpackException(LoadUnaligned<uint32_t>(tile.side + at * kExceptionBytes));
  }

 private:
  [[noreturn]] static void Refuse(uint64_t band, uint64_t tile, const char* fault);

  const uint8_t* data_;
  Layout layout_;
  uint64_t bytes_;
};

}  // namespace hans_npu::cpu::flat
