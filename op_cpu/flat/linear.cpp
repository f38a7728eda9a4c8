#include "op_cpu/flat/linear.h"

#include <stdexcept>
#include <vector>

#include "op_cpu/flat/multiplier.h"
#include "op_cpu/groups.h"
#include "op_cpu/lines.h"
#include "op_cpu/parallel.h"

namespace hans_npu::cpu::flat {
namespace {

// With fewer rows of x, fp32 multiply-adds keep up with memory.
constexpr uint64_t kLeastBfloat16Batch = 3;
constexpr uint64_t kMostVectorBatch = 16;
// A unit for bf16 beats panels and a GEMM at any batch.
constexpr uint64_t kMostBfloat16Batch = UINT32_MAX;
// Less than this is not worth another thread's while.
constexpr uint64_t kLeastTaskValues = uint64_t{32} << 10;
// More tasks than threads even out the work, but each must start its prefetching afresh.
constexpr uint64_t kMostTaskValues = uint64_t{2} << 20;
constexpr uint64_t kTaskRowsMultiple = 2 * kBandRows;

const Multiplier* Bfloat16Unit(uint64_t batch) {
  const Multiplier* const matrix = MatrixUnit();
  return matrix != nullptr ? matrix : PairUnit(batch);
}

// Chosen once for a call, during which another thread may change the path.
std::vector<const Multiplier*> MultipliersFor(const std::vector<Group>& groups) {
  std::vector<const Multiplier*> chosen;
  chosen.reserve(groups.size());
  for (const Group& group : groups) {
    const Multiplier* unit =
        group.batch >= kLeastBfloat16Batch ? Bfloat16Unit(group.batch) : nullptr;
    chosen.push_back(unit != nullptr ? unit : &HANS_NPU_DISPATCH(flat, kVectorUnit));
  }
  return chosen;
}

struct BlockOfX {
  const Multiplier& multiplier;
  Run rows;
  uint64_t batch;
  uint64_t prepared_at;
};

// Returns where each group's blocks start.
std::vector<uint64_t> PrepareX(const Layout& layout,
                               const std::vector<const Multiplier*>& multipliers,
                               const std::vector<Group>& groups, Bytes x, Lines<uint8_t>& prepared,
                               int threads) {
  std::vector<uint64_t> starts;
  std::vector<BlockOfX> blocks;
  uint64_t bytes = 0;
  for (const Group& group : groups) {
    const Multiplier& multiplier = *multipliers[starts.size()];
    starts.push_back(bytes);
    const uint64_t end = group.first_x_row + group.batch;
    for (uint64_t first = group.first_x_row; first < end; first += multiplier.block_rows) {
      const uint64_t rows = Lesser(end - first, multiplier.block_rows);
      blocks.push_back({multiplier, {first, first + rows}, group.batch, bytes});
      bytes += multiplier.slab_bytes(rows, group.batch) * PaddedSlabs(layout);
    }
  }
  prepared = Lines<uint8_t>(bytes);
  const bool small = x.size < 2 * kLeastTaskValues * kValueBytes;
  ParallelFor(blocks.size(), small ? 1 : threads, [&](size_t index, int /*worker*/) {
    const auto& [multiplier, rows, batch, at] = blocks[index];
    multiplier.prepare(layout, x.data + rows.first * layout.columns * kValueBytes,
                       rows.end - rows.first, batch, prepared.data() + at);
  });
  return starts;
}

uint64_t RowsOfTask(uint64_t groups, uint64_t width, uint64_t columns, int threads) {
  const uint64_t values = groups * width * columns;
  const uint64_t tasks =
      Lesser(RoundUp(CeilDiv(values, kMostTaskValues), threads), values / kLeastTaskValues);
  return RoundUp(CeilDiv(width, CeilDiv(Greater<uint64_t>(tasks, 1), groups)), kTaskRowsMultiple);
}

}  // namespace

uint64_t MostFusedBatch() {
  return Bfloat16Unit(kMostBfloat16Batch) != nullptr ? kMostBfloat16Batch : kMostVectorBatch;
}

void Linear(Bytes stream_bytes, uint64_t width, uint64_t columns, Bytes sizes, uint64_t batch,
            Bytes x, Bytes bias, Bytes out, int threads) {
  const uint64_t rows = RowsOfGroups(sizes, width);
  const Stream stream(stream_bytes, rows, columns);
  if (!Holds(x, batch, columns * kValueBytes) || !Holds(out, batch, width * kValueBytes) ||
      (bias.size != 0 && !Holds(bias, rows, kValueBytes))) {
    throw std::invalid_argument("x, bias and out do not suit the weight");
  }
  const std::vector<Group> groups = ChosenGroups(sizes, batch);
  ZeroPadding(groups, width * kValueBytes, out);
  if (out.size == 0 || groups.empty()) return;

  const std::vector<const Multiplier*> multipliers = MultipliersFor(groups);
  Lines<uint8_t> prepared;
  const std::vector<uint64_t> starts =
      PrepareX(stream.layout(), multipliers, groups, x, prepared, threads);
  const uint64_t task_rows = RowsOfTask(groups.size(), width, columns, threads);
  const uint64_t group_tasks = CeilDiv(width, task_rows);
  ParallelFor(groups.size() * group_tasks, threads, [&](size_t task, int /*worker*/) {
    const Group& group = groups[task / group_tasks];
    const Run weight_rows = {group.number * width, (group.number + 1) * width};
    const Product product = {stream,
                             weight_rows,
                             group.batch,
                             prepared.data() + starts[task / group_tasks],
                             bias.size == 0 ? nullptr : bias.data + weight_rows.first * kValueBytes,
                             out.data + group.first_x_row * width * kValueBytes};
    const uint64_t first = weight_rows.first + task % group_tasks * task_rows;
    multipliers[task / group_tasks]->multiply(product,
                                              {first, Lesser(first + task_rows, weight_rows.end)});
  });
}

}  // namespace hans_npu::cpu::flat
