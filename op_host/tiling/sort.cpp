#include "op_host/tiling/sort.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "op_host/tiling/splitter.h"

namespace hans_npu::sort {
namespace {

// Sorting or merging fewer values than this takes a core no longer than getting ready does.
constexpr uint64_t kLeastShare = 512;
// A core takes long rows through all their passes about this many values at a time: enough to keep
// its pipes full, and few enough that the records of all cores stay in L2.
constexpr uint32_t kWaveValues = 128 * 1024;

// A whole tile ends in a two-way pass, which is wasted unless it saves a pass through memory.
uint32_t RunFor(uint64_t length) {
  return MergePasses(kTile, length) < MergePasses(kTile / 2, length) ? kTile : kTile / 2;
}

}  // namespace

Launch Tile(const Problem& problem, const Chip& chip) {
  if (problem.length == 0 || problem.length > kMaxLength) {
    throw std::invalid_argument("the sort kernels take rows of 1 to " + std::to_string(kMaxLength) +
                                " values, not " + std::to_string(problem.length));
  }
  Plan plan{};
  plan.length = problem.length;
  plan.format = problem.format;
  plan.descending = problem.descending;

  if (problem.length <= kTile) {
    plan.run = RoundUp(plan.length, a2::kSortRun);
    // The kernel's buffers have a fixed size, so the splitter is given only the room in one.
    const Chip tile{chip.vector_cores, chip.cube_cores, kTile};
    plan.rows = SplitWork({problem.rows, 1, plan.run, 0, kLeastShare / plan.run}, tile);
    return MakeLaunch("sort_short_rows", plan.rows.cores, plan);
  }

  const uint64_t shared = problem.rows % chip.vector_cores;
  plan.run = RunFor(problem.length);
  const Chip wave{chip.vector_cores, chip.cube_cores, std::max(kWaveValues, plan.length)};
  plan.rows = SplitWork({problem.rows - shared, 1, plan.length}, wave);
  plan.shared_rows = SplitWork({shared}, chip);
  plan.shared_runs = SplitWork({shared * CeilDiv(problem.length, plan.run)}, chip);
  plan.shared_values = SplitWork(
      {shared * problem.length, a2::kGmLineBytes / a2::kSortRecordBytes, 0, 0, kLeastShare}, chip);
  const uint64_t rows_in_flight =
      std::min<uint64_t>(problem.rows, plan.rows.tile * chip.vector_cores);
  return MakeLaunch("sort_long_rows",
                    std::max({plan.rows.cores, plan.shared_runs.cores, plan.shared_values.cores}),
                    plan, rows_in_flight * problem.length * a2::kSortRecordBytes);
}

}  // namespace hans_npu::sort
