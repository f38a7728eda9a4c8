// Shares the blocks of many streams among threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "op_cpu/dense/planes.h"
#include "op_cpu/parallel.h"

namespace hans_npu::cpu::dense {

// Large enough to hide the hand-over between tasks, and small enough to stay in L2.
constexpr uint32_t kTaskBytes = 256 * 1024;

// Words of one job. Tasks meet at block boundaries, so that no block is coded twice.
struct Task {
  size_t job;
  uint64_t first;
  uint64_t count;
};

inline void AddTasks(std::vector<Task>& tasks, size_t job, const Layout& layout, uint64_t first,
                     uint64_t count) {
  const uint64_t step = kTaskBytes / layout.word_bytes;
  for (const uint64_t end = first + count; first < end; first += tasks.back().count) {
    tasks.push_back({job, first, std::min(step - first % step, end - first)});
  }
}

// Calls run(index, scratch) for each task. Scratch is made beforehand, so `run` need not throw.
template <typename Scratch, typename Run>
void RunWithScratch(size_t tasks, int threads, Run run, const Meanwhile& meanwhile = {}) {
  const std::unique_ptr<Scratch[]> scratch(new Scratch[std::min<size_t>(tasks, threads)]);
  ParallelFor(
      tasks, threads, [&](size_t index, int worker) { run(index, scratch[worker]); }, meanwhile);
}

}  // namespace hans_npu::cpu::dense
