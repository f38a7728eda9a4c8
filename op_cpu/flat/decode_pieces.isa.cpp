#include <cstring>

#include "op_cpu/flat/piece_reader.h"
#include "op_cpu/flat/pieces.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::flat::HANS_NPU_PATH {
namespace {

struct StoreRow {
  uint8_t* out;
  uint32_t first;
  size_t row_bytes;

  template <typename Row>
  HANS_NPU_INLINE void operator()(uint32_t row, const Row& values, uint32_t slabs) const {
    uint8_t* to = out + (row - first) * row_bytes;
    for (size_t slab = 0; slab < slabs; ++slab, to += kSlabValueBytes) {
      for (size_t part = 0; part < kParts; ++part) StoreValues(to, part, values.At(slab, part));
    }
  }
};

}  // namespace

void DecodePieces(const Stream& stream, Run pieces, Rows rows) {
  const Layout& layout = stream.layout();
  const size_t row_bytes = layout.columns * kValueBytes;
  Ahead ahead = rows.run.end - rows.run.first < kBandRows ? Ahead() : Ahead(stream, pieces);
  for (uint64_t at = pieces.first; at < pieces.end; ++at) {
    const uint64_t band = at / BandPieces(layout);
    const uint64_t piece = at % BandPieces(layout);
    const auto [first, end] = WithinBand(rows.run, band);
    const uint64_t row = band * kBandRows + first;
    uint8_t* out = rows.out + (row - rows.run.first) * row_bytes +
                   FirstSlabOf(layout, piece) * kSlabValueBytes;
    if (piece < layout.band_tiles) {
      ReadPiece(stream, band, piece, {first, end}, ahead,
                StoreRow{out, static_cast<uint32_t>(first), row_bytes});
      continue;
    }
    for (uint64_t edge = 0; edge < end - first; ++edge) {
      std::memcpy(out + edge * row_bytes, stream.At(EdgeAt(layout, row + edge)),
                  layout.edge_columns * kValueBytes);
    }
  }
}

}  // namespace hans_npu::cpu::flat::HANS_NPU_PATH
HANS_NPU_PATH_END
