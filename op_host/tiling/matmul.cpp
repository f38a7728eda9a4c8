#include "op_host/tiling/matmul.h"

#include <algorithm>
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
              kMatmulL1SlotBytes);
// Rough rates for one core, with all cores at work. They only rank the candidate grids.
constexpr double kFetchBytesPerCycle = 96;
constexpr double kStoreBytesPerCycle = 64;
constexpr double kTileStartCycles = 200;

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
  double MeanEdge(uint64_t tiles) const { return static_cast<double>(padded_) / tiles; }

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

uint32_t TilesInL0C(uint32_t m, uint32_t n) { return a2::kL0CBytes / (m * n * a2::kSumBytes); }

// The bytes of k in one Mmad: a power of two, so that steps divide chunks.
uint32_t StepBytes(uint32_t longer_edge, uint32_t chunk_bytes) {
  uint32_t bytes = chunk_bytes;
  while (longer_edge * bytes > kMatmulL0SlotBytes) bytes /= 2;
  return bytes;
}

// The bytes of k in one copy into L1: whole lines of global memory.
uint32_t ChunkBytes(uint32_t both_edges) {
  uint32_t bytes = a2::kGmLineBytes;
  while (both_edges * bytes < kAmpleChunkBytes) bytes *= 2;
  return bytes;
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

  // A step takes one instruction for each block of k, or one in all for a B that is stored n x k.
  double FeedCycles(double m, double n, double depth_bytes, uint32_t step_bytes) const {
    const double blocks = static_cast<double>(step_bytes) / a2::kBlockBytes;
    const double loads = std::min(blocks, m / a2::kFractalLines) +
                         (n_.k_contiguous() ? 1 : std::min(blocks, n / a2::kFractalLines));
    return depth_bytes * (m / a2::kL0ABytesPerCycle + n / a2::kL0BBytesPerCycle +
                          loads * a2::kL0LoadStartCycles / step_bytes);
  }

  double TileCycles(double m, double n, uint32_t step_bytes, bool store_overlaps) const {
    const double depth_bytes = static_cast<double>(problem_.k) * ElementBytes(problem_.type);
    // The cube multiplies one fractal of A by one of B in a cycle.
    const double multiply = std::max(m * n * depth_bytes / (a2::kFractalLines * a2::kFractalBytes),
                                     FeedCycles(m, n, depth_bytes, step_bytes));
    const double fetch = (m + n) * depth_bytes / kFetchBytesPerCycle;
    const double store = m * n * (problem_.wide_result ? a2::kSumBytes : 2) / kStoreBytesPerCycle;
    return kTileStartCycles +
           std::max(fetch, store_overlaps ? std::max(multiply, store) : multiply + store);
  }

  void Consider(const Grid& grid) {
    const uint32_t m = m_.LongestEdge(grid.rows);
    const uint32_t n = n_.LongestEdge(grid.columns);
    const uint32_t held = TilesInL0C(m, n);
    if (held == 0) return;
    const uint32_t step = StepBytes(std::max(m, n), ChunkBytes(m + n));
    const double later =
        TileCycles(m_.MeanEdge(grid.rows), n_.MeanEdge(grid.columns), step, held > 1);
    const double cycles =
        TileCycles(m, n, step, false) + static_cast<double>(Rounds(grid) - 1) * later;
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
  plan.accumulators = std::min(TilesInL0C(plan.a.side.tile, plan.b.side.tile), 2U);
  plan.type = problem.type;
  plan.wide_result = problem.wide_result || problem.type == MatmulType::kInt8;
  const uint32_t chunk_bytes = ChunkBytes(plan.a.side.tile + plan.b.side.tile);
  const uint32_t step_bytes = StepBytes(std::max(plan.a.side.tile, plan.b.side.tile), chunk_bytes);
  plan.chunk_k = chunk_bytes / ElementBytes(problem.type);
  plan.step_k = step_bytes / ElementBytes(problem.type);
  return plan;
}

Launch LaunchMatmul(const MatmulPlan& plan, const Chip& chip) {
  const uint64_t tiles = plan.batch * plan.a.side.cores * plan.b.side.cores;
  return MakeLaunch("hans_matmul", std::min<uint64_t>(tiles, chip.cube_cores), plan);
}

}  // namespace hans_npu
