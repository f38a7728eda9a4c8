// Shares the blocks of many tensors among threads.
#pragma once

#include <cstdint>
#include <vector>

#include "hans_npu/delta_format.h"

namespace hans_npu::cpu::delta {

constexpr uint64_t kTaskBlocks = 32;

// The blocks [first, last) of one job.
struct Task {
  size_t job;
  uint64_t first;
  uint64_t last;
};

inline void AddTasks(std::vector<Task>& tasks, size_t job, uint64_t bytes) {
  const uint64_t blocks = ::hans_npu::delta::BlockCount(bytes);
  for (uint64_t first = 0; first < blocks; first += kTaskBlocks) {
    tasks.push_back({job, first, Lesser(first + kTaskBlocks, blocks)});
  }
}

}  // namespace hans_npu::cpu::delta
