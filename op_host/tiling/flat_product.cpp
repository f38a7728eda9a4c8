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
// A ring must cover the time that a stage and its two flags are under way, and each stage costs
// those flags. A ring any larger is only more for L2 to write back.
constexpr uint32_t kLeastStageTiles = 6;
constexpr uint32_t kAmpleRingTiles = 24;
constexpr uint32_t kLeastSlots = 3;
// A team's stage must outlast its meeting.
constexpr uint32_t kTeamStageChunks = 3;

// Rough figures for a cube core and its vector cores, which only rank the candidates.
constexpr double kMeetingCycles = 2000;
constexpr double kBlockCycles = 1000;
constexpr double kMemoryBytesPerCycle = 32;
constexpr double kL2BytesPerCycle = 110;
constexpr double kCodedBytesPerValue = 1.5;

double DecodeCyclesPerTile(Arch arch) { return arch == Arch::kA950 ? 80 : 160; }

// On a 950 the ring lies in L1, which only a cube core's own vector cores can write.
bool RingIsInL1(Arch arch) { return arch == Arch::kA950; }

uint32_t CubeCores(const Chip& chip) {
  return std::min(chip.cube_cores, std::max(chip.vector_cores / kVectorsPerCube, 1U));
}

uint64_t StagesOfBlock(const ProductPlan& plan) {
  return CeilDiv(CodedColumns(plan.source.layout), plan.stage_k);
}

// Finds the blocks and the team with which the busiest core should finish first.
class Search {
 public:
  Search(const ProductProblem& problem, const Chip& chip)
      : problem_(problem),
        source_{LayoutForKernels(problem.groups.value_or(1) * problem.n, problem.k),
                problem.stream_bytes},
        arch_(chip.arch),
        cores_(CubeCores(chip)),
        // Group sizes are not known here, so take the rows to be spread evenly.
        busy_groups_(std::max<uint64_t>(std::min(problem.groups.value_or(1), problem.m), 1)),
        group_rows_(std::max<uint64_t>(CeilDiv(problem.m, busy_groups_), 1)),
        bands_(std::max<uint64_t>(CeilDiv(problem.n, kBandRows), 1)) {}

  ProductPlan Best() {
    // Every core of a team must have a block, which only known sizes can promise.
    const uint64_t row_bands = CeilDiv(group_rows_, kBandRows);
    const uint32_t largest_team =
        problem_.groups || RingIsInL1(arch_) ? 1 : std::min(kLargestTeam, cores_);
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
    plan.cube = BuffersFor(arch_, plan.block_rows, width, kValueBytes);
    if (plan.cube.accumulators == 0) return;
    plan.team = team;
    SizeRing(plan);
    const uint64_t rounds = CeilDiv(down * across, RoundDown(cores_, team));
    plan.meetings = team > 1 ? rounds * StagesOfBlock(plan) : 0;

    const double mean_bands = std::ceil(static_cast<double>(rounds * bands_) / across) / rounds;
    const double cycles =
        Estimate(plan, static_cast<double>(height * kBandRows), mean_bands * kBandRows, rounds);
    if (cycles < least_cycles_) {
      least_cycles_ = cycles;
      best_ = plan;
    }
  }

  // Each block decodes its weight anew, so a group that is larger than the mean wants tall ones.
  uint32_t RowsForLargeGroups(uint32_t width) const {
    const uint32_t fitting = RoundDown(L0CSums(arch_) / width, kBandRows);
    return static_cast<uint32_t>(
        std::min<uint64_t>({RoundUp(problem_.m, kBandRows), fitting, kLongestEdge}));
  }

  void SizeRing(ProductPlan& plan) const {
    const auto tiles = [&](uint32_t depth) { return plan.columns.tile * depth / kTileValues; };
    CubeBuffers& cube = plan.cube;
    while (cube.chunk_k > kTileColumns && tiles(cube.chunk_k / 2) >= kLeastStageTiles) {
      cube.chunk_k /= 2;
    }
    plan.stage_k = cube.chunk_k * (plan.team > 1 ? kTeamStageChunks : 1);
    const bool ample = plan.team == 1 && kLeastSlots * tiles(plan.stage_k) >= kAmpleRingTiles;
    plan.slots = ample && !RingIsInL1(arch_) ? kLeastSlots : kMaxRingSlots;
    const auto overflows = [&] {
      const uint32_t ring = RingIsInL1(arch_) ? plan.slots * StageElements(plan) : 0;
      return (ring + L1ElementsBesideWeight(plan)) * kValueBytes > L1Bytes(arch_);
    };
    while (overflows() && plan.slots > kMatmulSlots) --plan.slots;
    while (overflows()) cube.chunk_k /= 2;
    cube.step_k = std::min(cube.step_k, cube.chunk_k);
  }

  // Returns the busiest core's cycles, and notes in the plan which side it waits for.
  double Estimate(ProductPlan& plan, double m, double n, uint64_t rounds) const {
    const double depth = static_cast<double>(rounds) * static_cast<double>(problem_.k);
    const double cube = CubeCycles(
        arch_, {m, n, problem_.k, rounds, kValueBytes, kValueBytes, true, true}, plan.cube);
    const double decoded = n * depth / plan.team;
    double from_memory = n * static_cast<double>(problem_.k) * kCodedBytesPerValue *
                         static_cast<double>(rounds) / static_cast<double>(RowBlocksOfGroup(plan));
    double through_l2 = decoded * kCodedBytesPerValue + m * depth * kValueBytes;
    if (!RingIsInL1(arch_)) {
      from_memory += static_cast<double>(SlotAt(plan, 1, 0)) / plan.team;
      through_l2 += (decoded + n * depth) * kValueBytes;
    }
    const double decode = std::max(decoded / kTileValues * DecodeCyclesPerTile(arch_) +
                                       static_cast<double>(plan.meetings) * kMeetingCycles,
                                   from_memory / kMemoryBytesPerCycle);
    plan.waits_for_decoding = decode > cube;
    // Whichever side is quicker still has a stage to do alone, before the other or after it.
    const double stages = std::max(depth / plan.stage_k, 1.0);
    return std::max({cube, decode, through_l2 / kL2BytesPerCycle}) +
           std::min(cube, decode) / stages + static_cast<double>(rounds) * kBlockCycles;
  }

  uint32_t RowBlocksOfGroup(const ProductPlan& plan) const {
    return RowBlocks(group_rows_, plan.block_rows, plan.team).cores;
  }

  const ProductProblem& problem_;
  Source source_;
  Arch arch_;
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
  return Search(problem, chip).Best();
}

Launch LaunchProduct(const ProductPlan& plan, const Chip& chip) {
  // Each group beyond the first, and the padding, may start a row of blocks of its own.
  const uint64_t down = RowBlocks(plan.rows, plan.block_rows, plan.team).cores;
  const uint64_t most_down = plan.team > 1 ? down : std::min(down + plan.groups, plan.rows);
  const auto cores = static_cast<uint32_t>(std::clamp<uint64_t>(
      most_down * plan.columns.cores, plan.team, RoundDown(CubeCores(chip), plan.team)));
  const uint64_t rings = RingIsInL1(chip.arch) ? 0 : SlotAt(plan, cores / plan.team, 0);
  return MakeLaunch("flat_linear", cores, plan, rings);
}

}  // namespace hans_npu::flat
