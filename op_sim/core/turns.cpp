#include "op_sim/core/turns.h"

#include <algorithm>

namespace hans_npu::sim {

void Turns::Run(const std::function<bool(uint32_t)>& body) {
  body_ = &body;
  {
    std::unique_lock lock(turn_);
    Work();
    all_over_.wait(lock, [&] { return stopped_; });
  }
  for (std::thread& thread : threads_) thread.join();
}

void Turns::Work() {
  while (!stopped_ && !ResumeAWaiter()) {
    if (started_ == cores || !(*body_)(started_++)) Stop();
  }
}

bool Turns::ResumeAWaiter() {
  auto next = std::find_if(waiters_.begin(), waiters_.end(),
                           [](const auto& waiter) { return waiter.second->ready(); });
  if (next == waiters_.end() && started_ == cores) next = waiters_.begin();
  if (next == waiters_.end()) return false;
  next->second->has_turn = true;
  next->second->woken.notify_one();
  waiters_.erase(next);
  return true;
}

Turns::Outcome Turns::Await(uint32_t core, const std::function<bool()>& ready) {
  Waiter waiter{ready};
  waiters_[core] = &waiter;
  try {
    if (!ResumeAWaiter()) {
      threads_.emplace_back([this] {
        const std::lock_guard lock(turn_);
        Work();
      });
    }
  } catch (...) {  // The system has no more threads.
    waiters_.erase(core);
    throw;
  }
  std::unique_lock lock(turn_, std::adopt_lock);
  waiter.woken.wait(lock, [&] { return waiter.has_turn || stopped_; });
  lock.release();
  if (stopped_) return kStopped;
  return ready() ? kReady : kStuck;
}

void Turns::Stop() {
  stopped_ = true;
  for (const auto& [core, waiter] : waiters_) waiter->woken.notify_one();
  waiters_.clear();
  all_over_.notify_one();
}

}  // namespace hans_npu::sim
