#include "op_host/tiling/matmul.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>

#include "hans_npu/integer.h"

namespace hans_npu {
namespace {

// A longer edge would leave room in L0C only for a sliver, which reads more for each product.
constexpr uint32_t kLongestEdge = 256;
// DMA moves a row in pieces of at least this, so tiles do not cut rows any finer.
constexpr uint32_t kLeastRowBytes = 128;
// A chunk this large has paid for starting its copies; a larger one only delays the first Mmad.
constexpr uint32_t kAmpleChunkBytes = 64 * 1024;
// The edges of a tile that fits L0C are at most this long together.
constexpr uint32_t kLongestEdges = kLongestEdge + a2::kL0CBytes / a2::kSumBytes / kLongestEdge;
static_assert(std::max(kLongestEdges * a2::kGmLineBytes, 2 * kAmpleChunkBytes) <=
              a2::kL1Bytes / kMatmulSlots);
// Rough rates for one core, with all cores at work. They only rank the candidate grids.
constexpr double kFetchBytesPerCycle = 96;
constexpr double kStoreBytesPerCycle = 64;
constexpr double kStoreStartCycles = 500;
constexpr double kHandoverCycles = 80;

uint32_t ElementBytes(MatmulType type) { return type == MatmulType::kInt8 ? 1 : 2; }

// The axis m of A, or n of B.
class Side {
 public:
  Side(uint64_t size, bool transposing, uint32_t element_bytes)
      : size_(size),
        // A single row or column is the same bytes either way, and loads faster as a row.
        k_contiguous_(!transposing || size == 1),
        grain_(k_contiguous_ ? a2::kFractalLines : kLeastRowBytes / element_bytes),
        padded_(RoundUp(size, k_contiguous_ ? a2::kFractalLines : a2::kBlockBytes / element_bytes)),
        grains_(CeilDiv(size, grain_)) {}

  bool k_contiguous() const { return k_contiguous_; }
  uint64_t grains() const { return grains_; }
  uint64_t MostGrainsInATile() const { return std::min<uint64_t>(grains_, kLongestEdge / grain_); }

  uint32_t LongestEdge(uint64_t tiles) const {
    return static_cast<uint32_t>(std::min(CeilDiv(grains_, tiles) * grain_, padded_));
  }
  // Over the tiles of a core that gets its share of the longer ones, rounded up.
  double MeanEdge(uint64_t tiles, uint64_t rounds) const {
    const double grains = std::ceil(static_cast<double>(rounds) * grains_ / tiles) / rounds;
    return std::min<double>(grains * grain_, padded_);
  }

  MatmulOperand Cut(uint64_t tiles, uint64_t k, bool batched) const {
    return {{size_, grain_, static_cast<uint32_t>(tiles), LongestEdge(tiles)},
            batched ? size_ * k : 0,
            k_contiguous_};
  }

 private:
  uint64_t size_;
  bool k_contiguous_;
  uint32_t grain_;
  uint64_t padded_;
  uint64_t grains_;
};

// How many tiles each side is cut into.
struct Grid {
  uint64_t rows;
  uint64_t columns;
};

// How tiles of at most m x n use the core's memories.
struct Buffering {
  uint32_t chunk_bytes;  // Of k: whole lines of global memory.
  uint32_t step_bytes;   // Of k: a power of two, so that steps divide chunks.
  uint32_t l0b_slots;
  uint32_t accumulators;  // 0 if the tile is too large.
};

Buffering BufferingFor(uint32_t m, uint32_t n) {
  uint32_t chunk = a2::kGmLineBytes;
  while ((m + n) * chunk < kAmpleChunkBytes) chunk *= 2;
  uint32_t step = chunk;
  while (std::max(m, n) * step > kMatmulL0SlotBytes) step /= 2;
  const bool spare_slot = n * step <= MatmulL0BSlotBytes(kMatmulSlots + 1);
  return {chunk, step, kMatmulSlots + spare_slot,
          std::min(a2::kL0CBytes / (m * n * a2::kSumBytes), 2U)};
}

// Finds the grid on which the busiest core should finish first.
class GridSearch {
 public:
  GridSearch(const MatmulProblem& problem, const Side& m, const Side& n, uint32_t cores)
      : problem_(problem), m_(m), n_(n), cores_(cores) {}

  Grid Best() {
    for (uint64_t width = n_.MostGrainsInATile(); width > 0; --width) {
      for (uint64_t height = m_.MostGrainsInATile(); height > 0; --height) {
        const Grid grid{CeilDiv(m_.grains(), height), CeilDiv(n_.grains(), width)};
        Consider(grid);
        // The same number of rounds, with a side cut finer so that no core idles in the last.
        const uint64_t room = Rounds(grid) * cores_ / problem_.batch;
        Consider({std::min(room / grid.columns, m_.grains()), grid.columns});
        Consider({grid.rows, std::min(room / grid.rows, n_.grains())});
      }
    }
    return best_;
  }

 private:
  uint64_t Rounds(const Grid& grid) const {
    return CeilDiv(problem_.batch * grid.rows * grid.columns, cores_);
  }

  // Of one step, with feeding and multiplying overlapped as far as the slots of L0 allow.
  double StepCycles(double m, double n, const Buffering& buffering) const {
    const double bytes = buffering.step_bytes;
    const double blocks = bytes / a2::kBlockBytes;
    // Only an operand whose fractals change order on the way to L0 takes more than one load.
    const double loads = (m_.k_contiguous() ? std::min(blocks, m / a2::kFractalLines) : 1) +
                         (n_.k_contiguous() ? 1 : std::min(blocks, n / a2::kFractalLines));
    const double feed = bytes * (m / a2::kL0ABytesPerCycle + n / a2::kL0BBytesPerCycle) +
                        loads * a2::kL0LoadStartCycles;
    // The cube multiplies one fractal of A by one of B in a cycle.
    const double multiply = m / a2::kFractalLines * n / a2::kFractalLines * blocks;
    return std::max({feed, multiply, (feed + multiply + kHandoverCycles) / buffering.l0b_slots});
  }

  double CoreCycles(double m, double n, uint64_t rounds, const Buffering& buffering) const {
    const double depth_bytes = static_cast<double>(problem_.k) * ElementBytes(problem_.type);
    const double fetch = (m + n) * depth_bytes / kFetchBytesPerCycle;
    const double multiply = StepCycles(m, n, buffering) * depth_bytes / buffering.step_bytes;
    const double store = kStoreStartCycles +
                         m * n * (problem_.wide_result ? a2::kSumBytes : 2) / kStoreBytesPerCycle;
    const double tile =
        std::max({fetch, store, multiply + (buffering.accumulators > 1 ? 0 : store)});
    return static_cast<double>(rounds - 1) * tile + std::max(fetch, multiply) + store;
  }

  void Consider(const Grid& grid) {
    const Buffering buffering =
        BufferingFor(m_.LongestEdge(grid.rows), n_.LongestEdge(grid.columns));
    if (buffering.accumulators == 0) return;
    const uint64_t rounds = Rounds(grid);
    const double cycles = CoreCycles(m_.MeanEdge(grid.rows, rounds),
                                     n_.MeanEdge(grid.columns, rounds), rounds, buffering);
    if (cycles < least_cycles_) {
      least_cycles_ = cycles;
      best_ = grid;
    }
  }

  const MatmulProblem& problem_;
  const Side& m_;
  const Side& n_;
  uint32_t cores_;
  Grid best_{};
  double least_cycles_ = std::numeric_limits<double>::infinity();
};

void CheckSizes(const MatmulProblem& problem, const Chip& chip) {
  if (chip.cube_cores == 0) throw std::invalid_argument("matmul needs at least one cube core");
  for (const uint64_t size : {problem.batch, problem.m, problem.n, problem.k}) {
    if (size != 0 && size <= std::numeric_limits<uint32_t>::max()) continue;
    throw std::invalid_argument("the matmul kernel takes sizes from 1 to 2^32 - 1, not batch " +
                                std::to_string(problem.batch) + ", M " + std::to_string(problem.m) +
                                ", N " + std::to_string(problem.n) + " and K " +
                                std::to_string(problem.k));
  }
}

}  // namespace

MatmulPlan PlanMatmul(const MatmulProblem& problem, const Chip& chip) {
  CheckSizes(problem, chip);
  const Side m(problem.m, problem.transpose_a, ElementBytes(problem.type));
  const Side n(problem.n, !problem.transpose_b, ElementBytes(problem.type));
  const Grid grid = GridSearch(problem, m, n, chip.cube_cores).Best();

  MatmulPlan plan{};
  plan.a = m.Cut(grid.rows, problem.k, problem.batched_a);
  plan.b = n.Cut(grid.columns, problem.k, problem.batched_b);
  plan.batch = problem.batch;
  plan.k = problem.k;
  plan.type = problem.type;
  plan.wide_result = problem.wide_result;
  const Buffering buffering = BufferingFor(plan.a.side.tile, plan.b.side.tile);
  plan.chunk_k = buffering.chunk_bytes / ElementBytes(problem.type);
  plan.step_k = buffering.step_bytes / ElementBytes(problem.type);
  plan.l0b_slots = buffering.l0b_slots;
  plan.accumulators = buffering.accumulators;
  return plan;
}

Launch LaunchMatmul(const MatmulPlan& plan, const Chip& chip) {
  const uint64_t tiles = plan.batch * plan.a.side.cores * plan.b.side.cores;
  return MakeLaunch("hans_matmul", std::min<uint64_t>(tiles, chip.cube_cores), plan);
}

}  // namespace hans_npu
