#include "op_host/tiling/matmul.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>

#include "hans_npu/integer.h"
#include "op_host/tiling/cube.h"

namespace hans_npu {
namespace {

// DMA moves a row in pieces of at least this, so tiles do not cut rows any finer.
constexpr uint32_t kLeastRowBytes = 128;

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

// Finds the grid on which the busiest core should finish first.
class GridSearch {
 public:
  GridSearch(const MatmulProblem& problem, const Side& m, const Side& n, const Chip& chip)
      : problem_(problem), m_(m), n_(n), cores_(chip.cube_cores), arch_(chip.arch) {}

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

  void Consider(const Grid& grid) {
    const uint32_t element_bytes = ElementBytes(problem_.type);
    const CubeBuffers buffers =
        BuffersFor(arch_, m_.LongestEdge(grid.rows), n_.LongestEdge(grid.columns), element_bytes);
    if (buffers.accumulators == 0) return;
    const uint64_t rounds = Rounds(grid);
    const CubeWork work{m_.MeanEdge(grid.rows, rounds),
                        n_.MeanEdge(grid.columns, rounds),
                        problem_.k,
                        rounds,
                        element_bytes,
                        problem_.wide_result ? a2::kSumBytes : 2,
                        m_.k_contiguous(),
                        n_.k_contiguous()};
    const double cycles = CubeCycles(arch_, work, buffers);
    if (cycles < least_cycles_) {
      least_cycles_ = cycles;
      best_ = grid;
    }
  }

  const MatmulProblem& problem_;
  const Side& m_;
  const Side& n_;
  uint32_t cores_;
  Arch arch_;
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
  const Grid grid = GridSearch(problem, m, n, chip).Best();

  MatmulPlan plan{};
  plan.a = m.Cut(grid.rows, problem.k, problem.batched_a);
  plan.b = n.Cut(grid.columns, problem.k, problem.batched_b);
  plan.batch = problem.batch;
  plan.k = problem.k;
  plan.type = problem.type;
  plan.wide_result = problem.wide_result;
  plan.cube = BuffersFor(chip.arch, plan.a.side.tile, plan.b.side.tile, ElementBytes(problem.type));
  return plan;
}

Launch LaunchMatmul(const MatmulPlan& plan, const Chip& chip) {
  const uint64_t tiles = plan.batch * plan.a.side.cores * plan.b.side.cores;
  return MakeLaunch("hans_matmul", std::min<uint64_t>(tiles, chip.cube_cores), plan);
}

}  // namespace hans_npu
