#include "op_cpu/parallel.h"

#include <atomic>
#include <chrono>
#include <stdexcept>
#include <thread>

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

    for (const size_t count : {0, 1, 2, 100}) {
      std::vector<std::thread::id> asides;
      std::vector<int> done(count);
      const auto task = [&](size_t index, int worker) {
        CHECK(static_cast<size_t>(worker) < count);
        ++done[index];
      };
      ParallelFor(count, threads, task, [&] { asides.push_back(std::this_thread::get_id()); });
      CHECK(asides == std::vector{std::this_thread::get_id()});
      CHECK(done == std::vector<int>(count, 1));
      CHECK(hans_npu::testing::Throws<std::range_error>([&] {
        ParallelFor(count, threads, task, [] { throw std::range_error("from the caller"); });
      }));
    }
  }

  CHECK(hans_npu::testing::Throws<std::range_error>([&] {
    std::atomic<bool> thrown{false};
    ParallelFor(
        2, 2,
        [&](size_t, int) {
          thrown = true;
          throw std::length_error("from a task");
        },
        [&] {
          while (!thrown) std::this_thread::yield();
          std::this_thread::sleep_for(std::chrono::milliseconds(20));
          throw std::range_error("from the caller, later");
        });
  }));
}
