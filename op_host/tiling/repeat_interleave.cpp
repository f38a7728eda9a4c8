#include "op_host/tiling/repeat_interleave.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "hans_npu/repeat_interleave_plan.h"
#include "op_host/tiling/splitter.h"

namespace hans_npu::repeat {
namespace {

// Less output than this takes a core no longer than starting it does.
constexpr uint64_t kLeastShareBytes = 8192;
// Up to here it is quicker for every core to sum all the counts than to wait for the others.
constexpr uint64_t kMostCountsUnshared = 2 * kCountTile;
// Gather's cost grows with a row's lanes; a block copy's is nearly the same for any short row.
constexpr uint64_t kMostNarrowLanes = 32;
// With this many batches each, cores are level enough without cutting one.
constexpr uint64_t kLeastWholeBatches = 8;

uint32_t LaneBytes(uint64_t row_bytes) { return row_bytes % 4 == 0 ? 4 : 2 - row_bytes % 2; }

bool IsNarrow(const Problem& problem) {
  // Under one count, a single strided copy serves a whole tile of rows, even of one block each.
  const bool copies_blocks = problem.row_bytes % a2::kBlockBytes == 0 &&
                             (problem.rows == 1 || problem.row_bytes > a2::kBlockBytes);
  return !copies_blocks && problem.row_bytes / LaneBytes(problem.row_bytes) <= kMostNarrowLanes;
}

const char* WideKernel(uint64_t row_bytes) {
  if (row_bytes % a2::kBlockBytes == 0) return "repeat_wide_rows_by_block";
  // Gather keeps up with memory only on 4-byte lanes.
  if (LaneBytes(row_bytes) == 4) return "repeat_wide_rows_by_lane";
  return LaneBytes(row_bytes) == 2 && row_bytes <= kMostPackedRowBytes
             ? "repeat_wide_rows_packed"
             : "repeat_wide_rows_by_block";
}

// Spreading costs every row what the greatest count does, while gathering costs what the output
// does. This is the greatest count at which spreading is the quicker. Figures are modelled cycles.
uint32_t MostSpread(const Plan& plan) {
  constexpr uint32_t kBlockLanes = a2::kBlockBytes / sizeof(uint16_t);
  constexpr double kSpreadLane = 0.075;
  // Each block of a slot takes a list of addresses for every tile. So in long slots scalar code
  // sets the pace, and a lane costs this much for each lane of its slot.
  constexpr double kListedLane = 0.0005;
  constexpr double kSpreadSlice = 400;
  constexpr double kFindStart = 8000;
  constexpr double kListRow = 4;
  constexpr double kWalkRow = 100;
  constexpr double kGatherLane = 0.22;
  const uint32_t lanes = SpreadLanes(plan.row_bytes);
  const uint64_t gathered_lanes = plan.row_bytes / plan.lane_bytes;

  if (plan.rows == 1) {
    static_assert(kGatherLane / kListedLane <= kMostSlotLanes);
    const double gathering = kGatherLane * static_cast<double>(gathered_lanes);
    return static_cast<uint32_t>(gathering / lanes / kListedLane) / lanes;
  }

  // A core lists the sources, and works out the offsets, for at most one batch. Scalar code lists
  // them for counts past a block's lanes, which a mean of half that suggests, and for groups whose
  // copies exceed a tile.
  const auto rows = static_cast<double>(plan.rows);
  const double batches = static_cast<double>(plan.batches) / plan.outputs.cores;
  const double listed = std::min(batches, 1.0);
  const double mean = static_cast<double>(plan.total) / rows;
  const bool is_walked = 2 * mean >= kBlockLanes ||
                         mean * static_cast<double>(kCountGroup * gathered_lanes) > kTileLanes;
  const double gathering = std::min(kFindStart, kListRow * rows) +
                           listed * rows * (is_walked ? kWalkRow : kListRow) +
                           (batches + (gathered_lanes > 1 ? listed : 0)) * kGatherLane *
                               static_cast<double>(plan.total * gathered_lanes);
  const auto slices = static_cast<double>(
      CeilDiv(plan.batches * plan.slices.cores, std::max(plan.outputs.cores, plan.slices.cores)));
  if (gathering <= slices * kSpreadSlice) return 0;
  const double slice_rows = std::min<double>(plan.slices.tile, rows);
  const double per_row = (gathering / slices - kSpreadSlice) / slice_rows;
  const double slot_lanes = std::min(per_row / kSpreadLane, std::sqrt(per_row / kListedLane));
  const auto affordable = static_cast<uint32_t>(std::min<double>(slot_lanes, kMostSlotLanes));
  return RoundDown(affordable, kBlockLanes) / lanes;
}

uint32_t BatchesPerTile(const Plan& plan) {
  if (plan.rows > kMaxPackedRows || plan.batches == 1) return 0;
  const uint64_t tile_rows = kTileLanes / (plan.row_bytes / plan.lane_bytes);
  const uint64_t fitting = std::min(tile_rows / std::max(plan.rows, plan.total), plan.batches);
  return fitting > 1 ? fitting : 0;
}

// These two name the kernel, and fill in what only it needs of the plan.
const char* ChooseOnA2(const Problem& problem, Plan& plan) {
  if (!IsNarrow(problem)) return WideKernel(plan.row_bytes);
  plan.lane_bytes = LaneBytes(plan.row_bytes);
  plan.packed = BatchesPerTile(plan);
  return "repeat_narrow_rows";
}

const char* ChooseOnA950(Plan& plan) {
  if (plan.row_bytes > a950::kRegisterBytes) return "repeat_wide_rows_by_loop";
  if (plan.rows == 1) return "repeat_narrow_rows_evenly";
  plan.lane_bytes = 2 - plan.row_bytes % 2;  // Gather fills a register with either 2 or 4.
  return "repeat_narrow_rows";
}

}  // namespace

Launch Tile(const Problem& problem, const Chip& chip) {
  if (problem.rows == 0 || (problem.count_bytes == 0 && problem.rows != 1)) {
    throw std::invalid_argument("a repeat_interleave kernel needs a count for each of its rows");
  }
  Chip used = chip;
  used.vector_cores = std::min(chip.vector_cores, kMaxCores);

  Plan plan{};
  // An empty output leaves only the counts to check.
  plan.batches = problem.row_bytes == 0 || problem.total == 0 ? 0 : problem.batches;
  plan.rows = problem.rows;
  plan.row_bytes = std::max<uint64_t>(problem.row_bytes, 1);
  plan.total = problem.total;
  plan.count_bytes = problem.count_bytes;

  const uint64_t pieces = CeilDiv(plan.row_bytes, kMostPieceBytes);
  plan.piece_bytes =
      pieces == 1 ? plan.row_bytes : RoundUp(CeilDiv(plan.row_bytes, pieces), a2::kGmLineBytes);
  const char* kernel = chip.arch == Arch::kA950 ? ChooseOnA950(plan) : ChooseOnA2(problem, plan);

  Work outputs{CeilDiv(plan.row_bytes, plan.piece_bytes) * plan.batches * plan.total};
  const bool has_batches_to_spare =
      chip.arch == Arch::kA950 && plan.batches >= kLeastWholeBatches * used.vector_cores;
  outputs.grain = plan.packed != 0 || has_batches_to_spare ? plan.total : 1;
  outputs.least_share = kLeastShareBytes / plan.piece_bytes;
  plan.outputs = SplitWork(outputs, used);

  Work slices{plan.rows, kCountTile};
  if (plan.rows <= kMostCountsUnshared) slices.least_share = plan.rows;
  plan.slices = SplitWork(slices, used);
  if (chip.arch == Arch::kA2 && plan.lane_bytes != 0) plan.most_spread = MostSpread(plan);

  return MakeLaunch(kernel, std::max(plan.outputs.cores, plan.slices.cores), plan,
                    plan.slices.cores > 1 ? plan.slices.cores * a2::kBlockBytes : 0);
}

}  // namespace hans_npu::repeat
