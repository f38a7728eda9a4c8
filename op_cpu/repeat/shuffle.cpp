#include "op_cpu/repeat/shuffle.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace hans_npu::cpu::repeat {
namespace {

constexpr size_t kMostRunBytes = size_t{256} << 10;  // The program stays in the second cache.
constexpr size_t kLeastRuns = 64;                    // Compiling costs about as much as 20.
constexpr size_t kAmple = 16;

}  // namespace

Program Compile(const Counts& counts, size_t row_bytes, size_t batches) {
  const size_t batch_bytes = std::max<size_t>(counts.rows(), counts.total()) * row_bytes;
  const auto pays = [&](size_t per_run) {
    return batch_bytes <= kMostRunBytes / per_run && batches >= kLeastRuns * per_run;
  };
  // So many batches fill whole lines. Larger ones are taken together only if that costs little.
  size_t per_run = kLineBytes / std::gcd<size_t>(counts.total() * row_bytes, kLineBytes);
  if (batch_bytes > kLineBytes && !pays(kAmple * per_run)) per_run = 1;
  if (row_bytes > Shuffle::kBytesIn || !pays(per_run)) return {};

  Program program{per_run * counts.rows() * row_bytes, per_run * counts.total() * row_bytes, {}};
  std::vector<Shuffle>& shuffles = program.shuffles;
  shuffles.reserve(2 * program.bytes_out / kLineBytes + 2);
  uint32_t to = 0;
  for (uint32_t row = 0; row < per_run * counts.rows(); ++row) {
    const uint32_t start = row * row_bytes;
    const size_t end = std::min(to + counts[row % counts.rows()] * row_bytes, program.bytes_out);
    for (uint32_t byte = 0; to < end; ++to, byte = byte + 1 == row_bytes ? 0 : byte + 1) {
      const uint32_t lane = to % kLineBytes;
      if (lane == 0 || start + byte - shuffles.back().from >= Shuffle::kBytesIn) {
        if (lane != 0) shuffles.back().ends_line = false;
        shuffles.push_back({{}, start, true});
        std::memset(shuffles.back().sources, Shuffle::kNone, kLineBytes);
      }
      shuffles.back().sources[lane] = start + byte - shuffles.back().from;
    }
  }
  return program;
}

}  // namespace hans_npu::cpu::repeat
