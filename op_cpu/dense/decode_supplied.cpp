#include <algorithm>
#include <mutex>
#include <optional>

#include "op_cpu/dense/codec.h"
#include "op_cpu/dense/stream.h"
#include "op_cpu/dense/tasks.h"
#include "op_cpu/huge_pages.h"

namespace hans_npu::cpu::dense {
namespace {

// A thread takes a long run of the output. Where two runs meet, both fetch the same chunk, and
// both may clear the same huge page.
constexpr uint64_t kLeastRunBytes = uint64_t{1} << 20;
constexpr uint64_t kMostRunBytes = uint64_t{16} << 20;
constexpr uint64_t kRunsPerThread = 2;

struct Scratch {
  Window window;
  WordReader reader{&window};
};

// A stream's header, table and index, which the first thread to need them fetches.
class Front {
 public:
  const Stream& Of(const SuppliedJob& job, Window& window) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (!stream_) {
      const uint64_t words = job.words.size / job.layout.word_bytes;
      const uint64_t size = std::min(job.stream_bytes, BlocksAt(kTableBytes, words));
      const uint8_t* const fetched = window.Cover(0, size);
      bytes_.assign(fetched, fetched + size);
      Stream stream(job.layout, {bytes_.data(), bytes_.size()}, job.stream_bytes);
      stream.RequireExactly(words);
      stream_ = std::move(stream);
    }
    return *stream_;
  }

 private:
  std::mutex mutex_;
  std::vector<uint8_t> bytes_;
  std::optional<Stream> stream_;
};

// Each is small tensors whole, or part of a large one.
std::vector<std::vector<Task>> RunsOf(const std::vector<SuppliedJob>& jobs, uint64_t run_bytes) {
  std::vector<std::vector<Task>> runs;
  uint64_t filled = run_bytes;
  for (size_t job = 0; job < jobs.size(); ++job) {
    const uint64_t word_bytes = jobs[job].layout.word_bytes;
    const uint64_t words = jobs[job].words.size / word_bytes;
    const uint64_t parts = std::max<uint64_t>(jobs[job].words.size / run_bytes, 1);
    const uint64_t step = RoundUp<uint64_t>(CeilDiv(words, parts), kBlockWords);
    uint64_t first = 0;
    do {  // An empty tensor's stream is checked too.
      if (filled >= run_bytes) {
        runs.emplace_back();
        filled = 0;
      }
      const uint64_t count = std::min(step, words - first);
      runs.back().push_back({job, first, count});
      filled += count * word_bytes;
      first += count;
    } while (first < words);
  }
  return runs;
}

}  // namespace

void DecodeSupplied(const std::vector<SuppliedJob>& jobs, const Supply& supply, int threads) {
  std::vector<Bytes> outputs;
  uint64_t total = 0;
  for (const SuppliedJob& job : jobs) total += outputs.emplace_back(job.words).size;
  const uint64_t run_bytes =
      std::clamp(total / kRunsPerThread / std::max(threads, 1), kLeastRunBytes, kMostRunBytes);
  if (run_bytes < 2 * kHugePageBytes) FaultIn(outputs, threads);

  const std::vector<std::vector<Task>> runs = RunsOf(jobs, run_bytes);
  std::vector<Front> fronts(jobs.size());
  RunWithScratch<Scratch>(runs.size(), threads, [&](size_t run, Scratch& scratch) {
    for (const auto& [at, first, count] : runs[run]) {
      const SuppliedJob& job = jobs[at];
      const uint64_t word_bytes = job.layout.word_bytes;
      scratch.window.Open(supply, at, job.stream_bytes);
      if (count * word_bytes == job.words.size) scratch.window.ReadAheadTo(job.stream_bytes);
      const Stream& stream = fronts[at].Of(job, scratch.window);
      scratch.window.ReadAheadTo(stream.ExtentOf(0, BlockCount(first + count)).end);
      scratch.reader.Read(stream, first, count, job.words.data + first * word_bytes,
                          total >= kStreamingFromBytes);
    }
  });
}

}  // namespace hans_npu::cpu::dense
