// What each pipe of each core did, and what it waited for. Cores really run one at a time, so no
// time is known while this is recorded: Replay() works the times out afterwards.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

#include "op_sim/api/types.h"
#include "op_sim/core/launch.h"

namespace hans_npu::sim {

// A time that is not known yet: that of the last of all the signals given to it.
using Moment = uint32_t;
constexpr Moment kLaunched = 0;
constexpr uint32_t kNoLine = ~uint32_t{0};

// Bursts of one size between a core and global memory, evenly spaced.
struct Transfer {
  uint64_t address;
  int64_t stride;
  uint32_t bytes;
  uint32_t bursts;
  float port_cycles;  // What a burst takes if nothing else uses memory.
  float l2_waste;     // How many times its bytes a burst costs L2, and memory.
  float memory_waste;
  bool writes;
  bool bypasses_l2;
};

struct Step {
  enum Kind : uint8_t { kWork, kTransfer, kSignal, kWait, kDrain };

  // The scalar pipe issues it `issued` cycles after the moment `after`.
  double issued;
  Moment after;
  uint32_t line;
  uint32_t subject;  // A moment, or an index into Timeline::transfers.
  float cycles;
  float latency;
  Kind kind;
};

struct Timeline;

class CoreTimeline {
 public:
  CoreTimeline(Timeline& whole, Moment start) : started(start), whole_(whole), after_(start) {}

  // The pipe is busy for `cycles`, and the result is there `latency` later.
  void Work(pipe_t pipe, double cycles, double latency = 0, uint32_t line = kNoLine);
  // One burst. Returns its port_cycles.
  double Move(pipe_t pipe, const Transfer& burst, uint32_t line, bool same_instruction);
  // `moment` comes no sooner than `latency` after the pipe's work so far has finished.
  void Signal(pipe_t pipe, Moment moment, double latency);
  Moment Signal(pipe_t pipe, double latency);
  void SignalFromAll(Moment moment, double latency);
  void Wait(pipe_t pipe, Moment moment, uint32_t line = kNoLine);
  void Drain(pipe_t pipe, uint32_t line = kNoLine);
  Timeline& whole() const { return whole_; }

  std::array<std::vector<Step>, kPipes> steps;
  std::array<double, kPipes> busy{};
  Moment started;
  Moment ended = kLaunched;
  bool is_cube = false;
  bool is_traced = false;

 private:
  void Add(pipe_t pipe, Step::Kind kind, uint32_t line, uint32_t subject, double cycles = 0,
           double latency = 0);

  Timeline& whole_;
  Moment after_;
  double issued_ = 0;
};

struct Timeline {
  Moment NewMoment() {
    signals.push_back(0);
    return signals.size() - 1;
  }

  std::deque<CoreTimeline> cores;
  std::vector<Transfer> transfers;
  std::vector<uint32_t> signals = {0};  // How many each moment is given.
  bool cores_wait_for_each_other = false;
};

}  // namespace hans_npu::sim
