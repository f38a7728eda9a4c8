// Spreads work over threads.
#pragma once

#include <cstddef>
#include <functional>

namespace hans_npu::cpu {

// Other work for the calling thread alone, which it does while the others start on the tasks.
// Its exception goes before any task's, since it may be the user's Ctrl-C.
using Meanwhile = std::function<void()>;

// Calls task(index, worker) for each index below count, on at most `threads` threads, the caller
// among them. Tasks start in order of index; worker is below `threads` and names the thread, for
// scratch. The first exception stops further tasks from starting and is rethrown here.
void ParallelFor(size_t count, int threads, const std::function<void(size_t, int)>& task,
                 const Meanwhile& meanwhile = {});

}  // namespace hans_npu::cpu
