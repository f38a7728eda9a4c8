#include "op_host/tiling/hans.h"

#include <algorithm>

#include "hans_npu/hans_plan.h"
#include "op_host/tiling/splitter.h"

namespace hans_npu::hans {
namespace {

Split SplitCounting(uint64_t values, Chip chip) {
  chip.vector_cores = std::min(chip.vector_cores, kMaxCountRows);
  Work work{PaddedValues(values)};
  work.grain = a2::kGmLineBytes;
  work.least_share = 2 * kTileValues;
  return SplitWork(work, chip);
}

}  // namespace

EncodeLaunches PlanEncode(const Problem& problem, bool statistic, uint32_t cores,
                          const Chip& chip) {
  const Split counting = SplitCounting(problem.values, chip);
  EncodePlan plan{};
  plan.values = problem.values;
  plan.item_bytes = problem.item_bytes;
  plan.var_bytes = problem.var_bytes;
  plan.reshuff = problem.reshuff;
  plan.cores = StreamCores(problem.values, cores);
  plan.room = Room(problem.values, plan.cores, problem.fixed_bytes, problem.reshuff);
  plan.count_rows = statistic ? counting.cores : 0;
  plan.staging_offset = kCountsOffset + plan.count_rows * kCountsBytes;
  if (problem.reshuff) {
    plan.staging_pitch =
        RoundUp(SlotBytes(plan.room, plan.cores, plan.cores - 1), a2::kGmLineBytes);
  }
  const uint64_t workspace = StagingOffset(plan, plan.cores);
  const uint32_t blocks = std::min(plan.cores, chip.vector_cores);

  EncodeLaunches launches{std::nullopt, MakeLaunch("hans_encode", blocks, plan, workspace),
                          MakeLaunch("hans_finish", blocks, plan, workspace)};
  if (statistic) {
    const CountPlan count{counting, problem.values, problem.item_bytes};
    launches.count = MakeLaunch("hans_count", counting.cores, count, workspace);
  }
  return launches;
}

Launch PlanDecode(const Problem& problem, const Chip& chip) {
  const DecodePlan plan{problem.values, problem.fixed_bytes, problem.var_bytes, problem.item_bytes,
                        problem.reshuff};
  // Only the header knows the stream's cores, so start as many blocks as it could have.
  return MakeLaunch("hans_decode", StreamCores(problem.values, chip.vector_cores), plan);
}

}  // namespace hans_npu::hans
