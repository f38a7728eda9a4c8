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

// A pass through memory costs this much more than one in UB. If the cores share it, they also wait
// for each other and search for their parts, for as long as merging this many records takes.
constexpr double kMemoryPass = 1.1;
constexpr double kSharedPassRecords = 4000;
// Making the keys of a run, and starting its instructions, as a number of merged records.
constexpr double kRunRecords = 400;

// How many records the busiest core puts through Sort32 or MrgSort, with allowances for the rest.
double WorkWith(uint64_t run, const Problem& problem, uint64_t cores) {
  const uint64_t own = problem.rows / cores;
  const uint64_t shared = problem.rows % cores;
  const uint64_t runs = CeilDiv(problem.length, run);
  const auto in_ub =
      static_cast<double>(own * problem.length + CeilDiv(shared * runs, cores) * run);
  const auto merged = static_cast<double>(CeilDiv(problem.rows * problem.length, cores));
  return in_ub * (1 + MergePasses(a2::kSortRun, run) + kRunRecords / static_cast<double>(run)) +
         MergePasses(run, problem.length) *
             (merged * kMemoryPass + (shared > 0 ? kSharedPassRecords : 0));
}

// Longer runs save passes through memory, and shorter ones leave no core idle. Each starts a line.
uint32_t RunFor(const Problem& problem, uint32_t cores) {
  constexpr uint32_t kStep = a2::kGmLineBytes / a2::kSortRecordBytes;
  uint32_t best = kTile;
  for (uint32_t run = kTile - kStep; run >= kLeastShare; run -= kStep) {
    if (WorkWith(run, problem, cores) < WorkWith(best, problem, cores)) best = run;
  }
  return best;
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
  plan.run = RunFor(problem, chip.vector_cores);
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
