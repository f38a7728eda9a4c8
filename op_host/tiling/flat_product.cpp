#include "op_host/tiling/flat_product.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>

#include "op_host/tiling/cube.h"
#include "op_host/tiling/flat.h"

namespace hans_npu::flat {
namespace {

constexpr uint32_t kLongestEdgeBands = kLongestEdge / kBandRows;
// A larger team would save little more decoding.
constexpr uint32_t kLargestTeam = 8;
// Rough figures, which only rank the candidates.
constexpr double kDecodeCyclesPerTile = 380;
constexpr double kMeetingCycles = 2000;
constexpr double kL2BytesPerCoreCycle = 110;
// To decode a value is to read 12 bits and to write 16.
constexpr double kDecodeBytesPerValue = 3.5;

uint32_t CubeCores(const Chip& chip) {
  return std::min(chip.cube_cores, std::max(chip.vector_cores / kVectorsPerCube, 1U));
}

uint64_t StagesOfBlock(const ProductPlan& plan) {
  return CeilDiv(CodedColumns(plan.source.layout), plan.stage_k);
}

// Finds the blocks and the team with which the busiest core should finish first.
class Search {
 public:
  Search(const ProductProblem& problem, uint32_t cores)
      : problem_(problem),
        source_{LayoutForKernels(problem.groups.value_or(1) * problem.n, problem.k),
                problem.stream_bytes},
        cores_(cores),
        // Group sizes are not known here, so take the rows to be spread evenly.
        busy_groups_(std::max<uint64_t>(std::min(problem.groups.value_or(1), problem.m), 1)),
        group_rows_(std::max<uint64_t>(CeilDiv(problem.m, busy_groups_), 1)),
        bands_(std::max<uint64_t>(CeilDiv(problem.n, kBandRows), 1)) {}

  ProductPlan Best() {
    // Every core of a team must have a block, which only known sizes can promise.
    const uint64_t row_bands = CeilDiv(group_rows_, kBandRows);
    const uint32_t largest_team = problem_.groups ? 1 : std::min(kLargestTeam, cores_);
    for (uint32_t team = 1; team <= largest_team; ++team) {
      for (uint64_t height = std::min<uint64_t>(row_bands, kLongestEdgeBands); height > 0;
           --height) {
        const uint64_t row_blocks = RoundUp(CeilDiv(row_bands, height), team);
        if (row_blocks > row_bands || CeilDiv(row_bands, row_blocks) != height) continue;
        const uint64_t down = busy_groups_ * row_blocks;
        for (uint64_t width = std::min<uint64_t>(bands_, kLongestEdgeBands); width > 0; --width) {
          const uint64_t across = CeilDiv(bands_, width);
          Consider(team, height, down, across);
          // The same number of rounds, with narrower blocks so that no core idles in the last.
          const uint64_t room = RoundUp(down * across, RoundDown(cores_, team));
          Consider(team, height, down, std::min(room / down, bands_));
        }
      }
    }
    return best_;
  }

 private:
  void Consider(uint32_t team, uint64_t height, uint64_t down, uint64_t across) {
    ProductPlan plan{};
    plan.source = source_;
    plan.rows = problem_.m;
    plan.groups = problem_.groups.value_or(1);
    const auto width = static_cast<uint32_t>(CeilDiv(bands_, across) * kBandRows);
    plan.columns = {problem_.n, kBandRows, static_cast<uint32_t>(problem_.n == 0 ? 0 : across),
                    width};
    plan.block_rows = static_cast<uint32_t>(height * kBandRows);
    if (problem_.groups) plan.block_rows = std::max(plan.block_rows, RowsForLargeGroups(width));
    plan.cube = BuffersFor(plan.block_rows, width, kValueBytes);
    if (plan.cube.accumulators == 0) return;
    plan.team = team;
    plan.stage_k = plan.cube.chunk_k * (team > 1 ? 2 : 1);
    plan.slots = kMaxRingSlots;
    const uint64_t rounds = CeilDiv(down * across, RoundDown(cores_, team));
    plan.meetings = team > 1 ? rounds * StagesOfBlock(plan) : 0;

    const double mean_bands = std::ceil(static_cast<double>(rounds * bands_) / across) / rounds;
    const double cycles =
        Cycles(plan, static_cast<double>(height * kBandRows), mean_bands * kBandRows, rounds);
    if (cycles < least_cycles_) {
      least_cycles_ = cycles;
      best_ = plan;
    }
  }

  // Each block decodes its weight anew, so a group that is larger than the mean wants tall ones.
  uint32_t RowsForLargeGroups(uint32_t width) const {
    const uint32_t fitting = RoundDown(a2::kL0CBytes / a2::kSumBytes / width, kBandRows);
    return static_cast<uint32_t>(
        std::min<uint64_t>({RoundUp(problem_.m, kBandRows), fitting, kLongestEdge}));
  }

  double Cycles(const ProductPlan& plan, double m, double n, uint64_t rounds) const {
    const double depth = static_cast<double>(rounds) * static_cast<double>(problem_.k);
    const double cube =
        CubeCycles({m, n, problem_.k, rounds, kValueBytes, kValueBytes, true, true}, plan.cube);
    const double decoded = n * depth / plan.team;
    const double decode = decoded / kTileValues / kVectorsPerCube * kDecodeCyclesPerTile +
                          static_cast<double>(plan.meetings) * kMeetingCycles;
    const double traffic =
        (decoded * kDecodeBytesPerValue + (m + n) * depth * kValueBytes) / kL2BytesPerCoreCycle;
    // Whichever side is quicker still has a stage to do alone, before the other or after it.
    const double stages = std::max(depth / plan.stage_k, 1.0);
    return std::max({cube, decode, traffic}) + std::min(cube, decode) / stages;
  }

  const ProductProblem& problem_;
  Source source_;
  uint32_t cores_;
  uint64_t busy_groups_;
  uint64_t group_rows_;
  uint64_t bands_;
  ProductPlan best_{};
  double least_cycles_ = std::numeric_limits<double>::infinity();
};

}  // namespace

ProductPlan PlanProduct(const ProductProblem& problem, const Chip& chip) {
  if (chip.cube_cores == 0) throw std::invalid_argument("a flat product needs a cube core");
  const uint64_t groups = problem.groups.value_or(1);
  if (std::max({problem.m, problem.n, problem.k, groups}) > std::numeric_limits<uint32_t>::max()) {
    throw std::invalid_argument("the flat product's kernel takes sizes under 2^32, not M " +
                                std::to_string(problem.m) + ", N " + std::to_string(problem.n) +
                                ", K " + std::to_string(problem.k) + " and " +
                                std::to_string(groups) + " groups");
  }
  return Search(problem, CubeCores(chip)).Best();
}

Launch LaunchProduct(const ProductPlan& plan, const Chip& chip) {
  // Each group beyond the first, and the padding, may start a row of blocks of its own.
  const uint64_t down = RowBlocks(plan.rows, plan.block_rows, plan.team).cores;
  const uint64_t most_down = plan.team > 1 ? down : std::min(down + plan.groups, plan.rows);
  const auto cores = static_cast<uint32_t>(std::clamp<uint64_t>(
      most_down * plan.columns.cores, plan.team, RoundDown(CubeCores(chip), plan.team)));
  return MakeLaunch("flat_linear", cores, plan, SlotAt(plan, cores / plan.team, 0));
}

}  // namespace hans_npu::flat
