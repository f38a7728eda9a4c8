#include "op_cpu/parallel.h"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

namespace hans_npu::cpu {
namespace {

struct Job {
  size_t count;
  const std::function<void(size_t, int)>& task;
  const Meanwhile& meanwhile;
  int workers;
  std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> next_worker{0};
  std::atomic<size_t> next_index{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};
  std::exception_ptr meanwhile_error{};
};

void RunMeanwhile(Job& job) {
  try {
    job.meanwhile();
  } catch (...) {
    job.meanwhile_error = std::current_exception();
    job.failed = true;
  }
}

void Work(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  if (job.meanwhile && std::this_thread::get_id() == job.caller) RunMeanwhile(job);
  const int worker = job.next_worker++;
  if (worker >= job.workers) return;
  try {
    for (size_t index; !job.failed && (index = job.next_index++) < job.count;) {
      job.task(index, worker);
    }
  } catch (...) {
    if (!job.failed.exchange(true)) job.error = std::current_exception();
  }
}

// torch's OpenMP workers spin for milliseconds after each operator, so threads of our own would
// compete with them for the cores. Borrowing them also avoids the cost of waking a thread.
using OpenMpParallel = void (*)(void (*)(void*), void*, unsigned threads, unsigned flags);

// OpenMP's workers do not exist in a forked child, and it would wait for them for ever.
std::atomic<bool> forked{false};
[[maybe_unused]] const int kForkWatched = pthread_atfork(nullptr, nullptr, [] { forked = true; });

OpenMpParallel FindOpenMp() {
  static const auto parallel =
      reinterpret_cast<OpenMpParallel>(dlsym(RTLD_DEFAULT, "GOMP_parallel"));
  return forked ? nullptr : parallel;
}

void WorkOnNewThreads(Job& job) {
  std::vector<std::thread> helpers;
  helpers.reserve(job.workers - 1);
  try {
    while (static_cast<int>(helpers.size()) < job.workers - 1) helpers.emplace_back(Work, &job);
  } catch (const std::system_error&) {
    // The threads that did start share the work.
  }
  Work(&job);
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace

void ParallelFor(size_t count, int threads, const std::function<void(size_t, int)>& task,
                 const Meanwhile& meanwhile) {
  if (threads <= 1 || count <= 1) {
    if (meanwhile) meanwhile();
    for (size_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  Job job{count, task, meanwhile, static_cast<int>(std::min<size_t>(threads, count))};
  if (const OpenMpParallel parallel = FindOpenMp()) {
    // Always the full team: OpenMP ends the threads that a smaller one leaves out.
    parallel(Work, &job, threads, 0);
  } else {
    WorkOnNewThreads(job);
  }
  if (job.meanwhile_error) std::rethrow_exception(job.meanwhile_error);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace hans_npu::cpu
