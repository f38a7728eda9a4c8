#include "op_cpu/flat/stream.h"

#include <stdexcept>
#include <string>

#include "hans_npu/errors.h"

namespace hans_npu::cpu::flat {
namespace {

std::string ShapeText(uint64_t rows, uint64_t columns) {
  return std::to_string(rows) + " x " + std::to_string(columns);
}

std::string FaultOf(const Header& header, const Layout& layout, uint64_t available) {
  if (static_cast<uint32_t>(header.signature) != kMagic) return "does not start with HNSF";
  if (header.signature != kSignature) {
    return "has version " + std::to_string(header.signature >> 32) +
           ": it is damaged, or needs a newer hans_npu";
  }
  if (header.rows != layout.rows || header.columns != layout.columns) {
    return "holds a matrix of " + ShapeText(header.rows, header.columns) + ", not " +
           ShapeText(layout.rows, layout.columns);
  }
  return "is truncated or damaged: it declares " + std::to_string(header.bytes) +
         " bytes, needs at least " + std::to_string(layout.side_at) + ", and has " +
         std::to_string(available);
}

constexpr HighBytesOfCodes TabulateHighBytes() {
  HighBytesOfCodes table{};
  for (uint32_t mode = 0; mode < table.size(); ++mode) {
    for (uint32_t base = 0; base < table[mode].size(); ++base) {
      for (uint32_t code = 0; code < table[mode][base].size(); ++code) {
        const uint32_t step = code & kTopStep;
        const bool zero = static_cast<Mode>(mode) == Mode::kWithZero && step == 0;
        table[mode][base][code] = (code >> kStepBits << 7) + (zero ? 0 : base + step);
      }
    }
  }
  return table;
}

}  // namespace

const HighBytesOfCodes kHighBytesOfCodes = TabulateHighBytes();

Layout CheckedLayout(uint64_t rows, uint64_t columns) {
  if (!Fits(rows, columns)) {
    throw std::invalid_argument("a matrix of " + ShapeText(rows, columns) +
                                " is too large for a flat stream");
  }
  return LayoutOf(rows, columns);
}

Stream::Stream(Bytes bytes, uint64_t rows, uint64_t columns) : data_(bytes.data) {
  if (bytes.size < kHeaderBytes) throw CorruptData("the flat stream ends inside its header");
  if (!Fits(rows, columns)) {
    throw CorruptData("no flat stream holds a matrix of " + ShapeText(rows, columns));
  }
  layout_ = LayoutOf(rows, columns);
  const auto header = LoadUnaligned<Header>(data_);
  if (!IsValid(header, layout_, bytes.size)) {
    throw CorruptData("the flat stream " + FaultOf(header, layout_, bytes.size));
  }
  bytes_ = header.bytes;
}

void Stream::RequireRows(uint64_t first, uint64_t count) const {
  if (first > layout_.rows || count > layout_.rows - first) {
    throw std::invalid_argument(std::to_string(count) + " rows from row " + std::to_string(first) +
                                " are outside a matrix of " + std::to_string(layout_.rows));
  }
}

std::array<std::pair<uint64_t, uint64_t>, 3> Stream::ExtentsOf(uint64_t first,
                                                               uint64_t count) const {
  RequireRows(first, count);
  const Run bands = BandsOf({first, first + count});
  Run side = {bytes_, layout_.side_at};
  for (uint64_t band = bands.first; band < bands.end && layout_.band_tiles != 0; ++band) {
    for (uint64_t tile = 0; tile < layout_.band_tiles; ++tile) {
      const Entry entry = EntryOf(band, tile);
      const uint32_t lines = RowsOfBand(layout_, band) * SlabsOfTile(layout_, tile);
      side = {Lesser(side.first, entry.side_at),
              Greater(side.end, entry.side_at + SideBytes(entry, lines))};
    }
  }
  const Run pieces = PiecesOf(layout_, {first, first + count});
  return {{{BodyAt(layout_, pieces.first), BodyAt(layout_, pieces.end)},
           {EdgeAt(layout_, first), EdgeAt(layout_, first + count)},
           {side.first, Greater(side.first, side.end)}}};
}

void Stream::Refuse(uint64_t band, uint64_t tile, const char* fault) {
  throw CorruptData("the flat stream is damaged: tile " + std::to_string(tile) + " of band " +
                    std::to_string(band) + " " + fault);
}

}  // namespace hans_npu::cpu::flat
