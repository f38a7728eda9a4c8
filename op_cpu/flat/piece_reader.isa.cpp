#include "op_cpu/flat/piece_reader.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::flat::HANS_NPU_PATH {

void StageWithSide(const Tile& tile, uint32_t row, StagedRow& staged) {
  const CodedRow coded = CodedRowOf(tile, row);
  for (size_t slab = 0; slab < tile.slabs; ++slab) {
    for (size_t part = 0; part < kParts; ++part) {
      Part bytes = coded.At(slab, part);
      if (tile.mode == Mode::kWide) {
        const uint8_t* codes = coded.line + (slab * kSlabPlanes + kLowPlanes) * coded.plane_bytes;
        const uint8_t* extras = tile.side + slab * coded.plane_bytes + row * kLineBytes;
        bytes.high = LoadNibbles(codes, part) | U8(U16(LoadNibbles(extras, part)) << 4);
      }
      staged.Set(slab, part, bytes);
    }
  }
  for (uint32_t at = 0; at < tile.exceptions; ++at) {
    const auto [its_row, column, high] = Stream::ExceptionOf(tile, at);
    if (its_row == row) {
      staged.high[RoundDown(column, kLineBytes) + ByteOfColumn(column % kLineBytes)] = high;
    }
  }
}

void StageEdge(const Stream& stream, uint64_t row, StagedRow& staged) {
  const Layout& layout = stream.layout();
  for (size_t part = 0; part < kParts; ++part) {
    staged.Set(0, part, LoadPadded(stream.At(EdgeAt(layout, row)), layout.edge_columns, 0, part));
  }
}

}  // namespace hans_npu::cpu::flat::HANS_NPU_PATH
HANS_NPU_PATH_END
