#include "op_cpu/repeat/shuffle.h"

#include <algorithm>

namespace hans_npu::cpu::repeat {
namespace {

constexpr size_t kMostBatchBytes = size_t{256} << 10;  // The program stays in the second cache.
constexpr size_t kLeastRuns = 64;                      // Compiling costs about as much as 20.
// Small batches are taken several at a time, so that few shuffles are cut short.
constexpr size_t kSmallBatchBytes = 64;
constexpr size_t kSmallBatchesPerRun = 16;

}  // namespace

Program Compile(const Counts& counts, size_t row_bytes, size_t batches) {
  const size_t batch_bytes = std::max<size_t>(counts.rows(), counts.total()) * row_bytes;
  const size_t per_run = batch_bytes <= kSmallBatchBytes ? kSmallBatchesPerRun : 1;
  if (row_bytes > Shuffle::kBytesIn || batch_bytes > kMostBatchBytes ||
      batches < kLeastRuns * per_run) {
    return {};
  }
  Program program{per_run * counts.rows() * row_bytes, per_run * counts.total() * row_bytes, {}};
  uint32_t to = 0;
  for (uint32_t row = 0; row < per_run * counts.rows(); ++row) {
    const uint32_t start = row * row_bytes;
    const size_t end = std::min(to + counts[row % counts.rows()] * row_bytes, program.bytes_out);
    for (uint32_t byte = 0; to < end; ++to, byte = byte + 1 == row_bytes ? 0 : byte + 1) {
      if (to == 0 || to - program.shuffles.back().to == Shuffle::kBytesOut ||
          start + byte - program.shuffles.back().from >= Shuffle::kBytesIn) {
        program.shuffles.push_back({start, to, {}});
      }
      Shuffle& shuffle = program.shuffles.back();
      shuffle.sources[to - shuffle.to] = start + byte - shuffle.from;
    }
  }
  return program;
}

}  // namespace hans_npu::cpu::repeat
