#include "op_host/tiling/flat.h"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <string>

#include "op_host/tiling/splitter.h"

namespace hans_npu::flat {
namespace {

// The kernels' maps of UB are fixed, and fill most of the budget.
Split Shared(const Chip& chip, uint64_t items, uint64_t least_share = 1) {
  Work work{items};
  work.ub_bytes_fixed = a2::kUbBudget;
  work.least_share = least_share;
  return SplitWork(work, chip);
}

// A copy keeps the gap between its rows in 32 bits.
void RequirePitch(uint64_t rows, uint64_t columns) {
  if (rows > 1 && columns > std::numeric_limits<uint32_t>::max() / kValueBytes) {
    throw std::invalid_argument(
        "the flat kernels take several rows only of under 2^31 columns, "
        "not " +
        std::to_string(columns));
  }
}

Launch LaunchDecode(const Chip& chip, const Source& source, uint64_t first_row, uint64_t runs,
                    uint64_t rows) {
  const DecodePlan plan{source, first_row, Shared(chip, runs * source.layout.band_tiles),
                        Shared(chip, rows, kBandRows)};
  return MakeLaunch("flat_decode", std::max(plan.tiles.cores, plan.rows.cores), plan);
}

}  // namespace

Layout LayoutForKernels(uint64_t rows, uint64_t columns) {
  if (!Fits(rows, columns)) {
    throw std::invalid_argument("a flat stream holds at most 2^44 values, not " +
                                std::to_string(rows) + " x " + std::to_string(columns));
  }
  return LayoutOf(rows, columns);
}

Launch TileEncode(const Chip& chip, uint64_t rows, uint64_t columns) {
  const Layout layout = LayoutForKernels(rows, columns);
  RequirePitch(rows, columns);
  Chip usable = chip;
  usable.vector_cores = std::min(chip.vector_cores, kMaxEncodeCores);
  const EncodePlan plan{layout, Shared(usable, layout.bands * layout.band_tiles),
                        Shared(usable, layout.edge_columns > 0 ? rows : 0, kBandRows)};
  const uint32_t cores = std::max(plan.tiles.cores, plan.edge_rows.cores);
  return MakeLaunch("flat_encode", cores, plan, cores * sizeof(uint64_t));
}

Launch TileDecode(const Chip& chip, uint64_t rows, uint64_t columns, uint64_t stream_bytes,
                  uint64_t first_row, uint64_t count) {
  const Source source{LayoutForKernels(rows, columns), stream_bytes};
  RequirePitch(count, columns);
  if (first_row > rows || count > rows - first_row) {
    throw std::invalid_argument(std::to_string(count) + " rows from row " +
                                std::to_string(first_row) + " on are not among the matrix's " +
                                std::to_string(rows));
  }
  const uint64_t bands = count == 0 ? 0 : CeilDiv(first_row % kBandRows + count, kBandRows);
  return LaunchDecode(chip, source, first_row, bands, count);
}

Launch TileGather(const Chip& chip, uint64_t rows, uint64_t columns, uint64_t stream_bytes,
                  uint64_t indices) {
  return LaunchDecode(chip, {LayoutForKernels(rows, columns), stream_bytes}, 0, indices, indices);
}

}  // namespace hans_npu::flat
