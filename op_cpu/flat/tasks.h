// Shares the pieces of many matrices among threads.
#pragma once

#include <cstdint>
#include <vector>

#include "op_cpu/flat/runs.h"

namespace hans_npu::cpu::flat {

// Large enough to hide the hand-over between tasks, and the start of their prefetching.
constexpr uint64_t kTaskValues = uint64_t{512} * 1024;

struct Task {
  size_t job;
  Run pieces;
};

inline void AddTasks(std::vector<Task>& tasks, size_t job, Run pieces) {
  constexpr uint64_t kStep = kTaskValues / kBandRows / kTileColumns;
  for (uint64_t first = pieces.first; first < pieces.end; first += kStep) {
    tasks.push_back({job, {first, Lesser(first + kStep, pieces.end)}});
  }
}

}  // namespace hans_npu::cpu::flat
