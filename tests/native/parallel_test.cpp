#include "op_cpu/parallel.h"

#include <stdexcept>

#include "tests/native/check.h"

using hans_npu::cpu::ParallelFor;

int main() {
  for (const int threads : {1, 2, 5}) {
    std::vector<int> runs(1000);
    ParallelFor(runs.size(), threads, [&](size_t index, int worker) {
      CHECK(worker >= 0 && worker < threads);
      ++runs[index];
    });
    CHECK(runs == std::vector<int>(runs.size(), 1));

    CHECK(hans_npu::testing::Throws<std::range_error>([&] {
      ParallelFor(100, threads, [](size_t index, int) {
        if (index == 37) throw std::range_error("from a task");
      });
    }));
  }
}
