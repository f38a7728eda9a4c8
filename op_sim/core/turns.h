// Runs cores one at a time, always the first that can go on, so that a launch is deterministic.
// They share the calling thread until one must wait. Its stack then stays, and another thread takes
// over.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace hans_npu::sim {

class Turns {
 public:
  enum Outcome : uint8_t { kReady, kStuck, kStopped };

  // Calls body(0), body(1) and so on while they are below `cores`. A result of false stops all.
  void Run(const std::function<bool(uint32_t)>& body);
  // Lets the others run until `ready` holds. If none can, the first that waits is told kStuck.
  Outcome Await(uint32_t core, const std::function<bool()>& ready);

  uint32_t cores = 0;  // The first core may raise it.

 private:
  struct Waiter {
    const std::function<bool()>& ready;
    std::condition_variable woken = {};
    bool has_turn = false;
  };

  void Work();
  bool ResumeAWaiter();
  void Stop();

  const std::function<bool(uint32_t)>* body_ = nullptr;
  std::mutex turn_;  // Whichever thread runs holds it.
  std::condition_variable all_over_;
  std::map<uint32_t, Waiter*> waiters_;
  std::vector<std::thread> threads_;
  uint32_t started_ = 0;
  bool stopped_ = false;
};

}  // namespace hans_npu::sim
