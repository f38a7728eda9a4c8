#include "op_cpu/dense/linear.h"

#include <cstring>
#include <stdexcept>

#include "op_cpu/dense/dot.h"
#include "op_cpu/dense/stream.h"
#include "op_cpu/dense/tasks.h"

namespace hans_npu::cpu::dense {
namespace {

// The rows decoded at a time, if that many fit: half of L1.
constexpr size_t kPanelBytes = 16 * 1024;
// Neighbouring tasks both decode the block in which they meet, so a task is many blocks long.
constexpr uint64_t kTaskWords = uint64_t{64} * kBlockWords;

}  // namespace

void Linear(const Layout& layout, Bytes stream_bytes, uint64_t batch, uint64_t rows,
            uint64_t columns, Bytes x, Bytes out, int threads) {
  const size_t row_bytes = columns * layout.word_bytes;
  if (!HasOffsets(layout.arrangement) || layout.word_bytes > sizeof(float) ||
      x.size != batch * row_bytes || out.size != batch * rows * sizeof(float)) {
    throw std::invalid_argument("x and out do not suit the weight");
  }
  const Stream stream(layout, stream_bytes);
  stream.RequireRows(rows, columns);
  if (out.size == 0) return;

  const size_t padded = RoundUp(std::max<size_t>(columns, 1), kDotColumns);
  const size_t pitch = padded * layout.word_bytes;
  DotInput input = {batch, Lines<uint8_t>(batch * pitch)};
  for (size_t b = 0; b < batch; ++b) {
    std::copy_n(x.data + b * row_bytes, row_bytes, input.words.data() + b * pitch);
  }
  HANS_NPU_DISPATCH(dense, PrepareInput)(layout, padded, input);

  const size_t panel_rows =
      std::max(RoundDown(kPanelBytes / pitch, DotRows(batch)), DotRows(batch));
  const uint64_t words = rows * padded;
  const uint64_t tasks =
      std::min(RoundUp(CeilDiv(words, kTaskWords), threads), CeilDiv(words, 2 * kBlockWords));
  // Whole panels, because the rows of one can affect how each other's sums are rounded.
  const uint64_t task_rows = RoundUp(CeilDiv(rows, tasks), panel_rows);
  RunWithScratch<WordReader>(
      CeilDiv(rows, task_rows), threads, [&](size_t task, WordReader& reader) {
        Lines<uint8_t> panel(panel_rows * pitch);
        std::vector<float> sums(batch * panel_rows);
        const uint64_t end = std::min(rows, (task + 1) * task_rows);
        for (uint64_t row = task * task_rows; row < end; row += panel_rows) {
          const size_t count = std::min<uint64_t>(panel_rows, end - row);
          const size_t together = padded == columns ? count : 1;
          for (size_t r = 0; r < count; r += together) {
            reader.Read(stream, (row + r) * columns, together * columns, panel.data() + r * pitch,
                        false);
          }
          const Dots dots = {panel.data(), count, padded, input, sums.data()};
          HANS_NPU_DISPATCH(dense, ComputeDots)(layout, dots);
          for (size_t b = 0; b < batch; ++b) {
            std::memcpy(out.data + (b * rows + row) * sizeof(float), &sums[b * dots.rows],
                        count * sizeof(float));
          }
        }
      });
}

}  // namespace hans_npu::cpu::dense
