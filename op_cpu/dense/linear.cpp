#include "op_cpu/dense/linear.h"

#include <cstring>
#include <stdexcept>

#include "op_cpu/dense/dot.h"
#include "op_cpu/dense/plane_dot.h"
#include "op_cpu/dense/stream.h"
#include "op_cpu/dense/tasks.h"
#include "op_cpu/groups.h"

namespace hans_npu::cpu::dense {
namespace {

// The rows decoded at a time, if that many fit: half of L1.
constexpr size_t kPanelBytes = 16 * 1024;
// Neighbouring tasks both decode the block in which they meet, so a task is many blocks long.
constexpr uint64_t kTaskWords = uint64_t{64} * kBlockWords;

struct Product {
  const Stream& stream;
  uint64_t top;  // The stream's row that is the weight's first.
  uint64_t rows;
  uint64_t columns;
  size_t padded_columns;
  size_t panel_rows;
  const DotInput& x;
  uint8_t* out;
};

// Both ways write the results of the weight's rows from `first` up to `end`.
void MultiplyPanels(const Product& product, uint64_t first, uint64_t end, WordReader& reader) {
  const auto& [stream, top, rows, columns, padded, panel_rows, x, out] = product;
  const Layout& layout = stream.code().layout;
  const size_t pitch = padded * layout.word_bytes;
  Lines<uint8_t> panel(panel_rows * pitch);
  std::vector<float> sums(x.batch * panel_rows);
  for (uint64_t row = first; row < end; row += panel_rows) {
    const size_t count = std::min<uint64_t>(panel_rows, end - row);
    const size_t together = padded == columns ? count : 1;
    for (size_t r = 0; r < count; r += together) {
      reader.Read(stream, (top + row + r) * columns, together * columns, panel.data() + r * pitch,
                  false);
    }
    const Dots dots = {panel.data(), count, padded, x, sums.data()};
    HANS_NPU_DISPATCH(dense, ComputeDots)(layout, dots);
    for (size_t b = 0; b < x.batch; ++b) {
      std::memcpy(out + (b * rows + row) * sizeof(float), &sums[b * count], count * sizeof(float));
    }
  }
}

void MultiplyPlanes(const Product& product, uint64_t first, uint64_t end, WordReader& reader) {
  const Code& code = product.stream.code();
  const uint64_t columns = product.columns;
  const size_t batch = product.x.batch;
  std::vector<float> sums((end - first) * batch);
  reader.ReadPlanes(
      product.stream, (product.top + first) * columns, (end - first) * columns,
      [&](uint64_t word, uint32_t count, const ConstPlanes& planes, Upcoming& upcoming) {
        float* from_row = &sums[(word / columns - product.top - first) * batch];
        const PlaneDots dots = {planes, code.offsets, word, count, columns, product.x, from_row};
        HANS_NPU_DISPATCH(dense, AddPlaneDots)(code.layout, dots, upcoming);
      });
  for (size_t b = 0; b < batch; ++b) {
    for (uint64_t row = first; row < end; ++row) {
      StoreUnaligned(product.out + (b * product.rows + row) * sizeof(float),
                     sums[(row - first) * batch + b]);
    }
  }
}

// Planes measured no faster than panels for fp16, nor with AVX-512 on Zen 5.
bool SuitsPlanes(const Product& product) {
  return product.x.batch <= kMostAtOnce && product.padded_columns == product.columns &&
         product.stream.code().layout.arrangement == Arrangement::kWideFloat &&
         ActivePath() != Path::kAvx512 && ActivePath() != Path::kAvx512Bw;
}

void MultiplyGroup(const Stream& stream, const Group& group, uint64_t rows, uint64_t columns,
                   Bytes x, Bytes out, int threads) {
  const Layout& layout = stream.code().layout;
  const size_t row_bytes = columns * layout.word_bytes;
  const size_t batch = group.batch;
  const size_t padded = RoundUp(std::max<size_t>(columns, 1), kDotColumns);
  const size_t pitch = padded * layout.word_bytes;
  DotInput input = {batch, Lines<uint8_t>(batch * pitch)};
  for (size_t b = 0; b < batch; ++b) {
    std::copy_n(x.data + (group.first_x_row + b) * row_bytes, row_bytes,
                input.words.data() + b * pitch);
  }
  HANS_NPU_DISPATCH(dense, PrepareInput)(layout, padded, input);

  const size_t panel_rows =
      std::max(RoundDown(kPanelBytes / pitch, DotRows(batch)), DotRows(batch));
  uint8_t* sums = out.data + group.first_x_row * rows * sizeof(float);
  const Product product = {stream, group.number * rows, rows,  columns,
                           padded, panel_rows,          input, sums};
  const auto multiply = SuitsPlanes(product) ? MultiplyPlanes : MultiplyPanels;
  const uint64_t words = rows * padded;
  const uint64_t tasks =
      std::min(RoundUp(CeilDiv(words, kTaskWords), threads), CeilDiv(words, 2 * kBlockWords));
  // Whole panels, because the rows of one can affect how each other's sums are rounded.
  const uint64_t task_rows = RoundUp(CeilDiv(rows, tasks), panel_rows);
  RunWithScratch<WordReader>(
      CeilDiv(rows, task_rows), threads, [&](size_t task, WordReader& reader) {
        multiply(product, task * task_rows, std::min(rows, (task + 1) * task_rows), reader);
      });
}

}  // namespace

void Linear(const Layout& layout, Bytes stream_bytes, uint64_t width, uint64_t columns, Bytes sizes,
            uint64_t batch, Bytes x, Bytes out, int threads) {
  if (!HasOffsets(layout.arrangement) || layout.word_bytes > sizeof(float) ||
      !Holds(x, batch, columns * layout.word_bytes) || !Holds(out, batch, width * sizeof(float))) {
    throw std::invalid_argument("x and out do not suit the weight");
  }
  const Stream stream(layout, stream_bytes);
  stream.RequireRows(RowsOfGroups(sizes, width), columns);
  const std::vector<Group> groups = ChosenGroups(sizes, batch);
  ZeroPadding(groups, width * sizeof(float), out);
  if (out.size == 0) return;
  for (const Group& group : groups) MultiplyGroup(stream, group, width, columns, x, out, threads);
}

}  // namespace hans_npu::cpu::dense
