// A core's pipes, and what each knows to have finished. Instructions really run one by one in
// program order; this keeps the order that a chip would give them, and tells the timeline.
#pragma once

#include <array>

#include "op_sim/core/hearsay.h"
#include "op_sim/core/stamp.h"
#include "op_sim/timing/timeline.h"

namespace hans_npu::sim {

struct Rates;

class Pipes {
 public:
  // What a flag carries from the pipe that set it.
  struct Signal {
    Clock clock;
    Moment moment = kLaunched;
  };

  void Start(CoreTimeline& timeline, Hearsay& hearsay, const Rates& rates);
  // Everything up to `now` has finished.
  void Restart(Stamp now);

  // Puts it last in its pipe. Issue also charges the scalar pipe for that.
  void Enqueue(Stamp stamp) { pipes_[PipeOf(stamp)].last = stamp; }
  void Issue(Stamp stamp);
  void SpendScalar(double cycles) { time_->Work(PIPE_S, cycles); }

  // What is known once the pipe's work so far has finished.
  Clock ClockAfter(pipe_t pipe) const;
  Signal SignalFrom(pipe_t pipe);
  // The time for which these hold the pipe up counts at `line`.
  void Await(pipe_t pipe, const Signal& signal, uint32_t line = kNoLine);
  void Drain(pipe_t pipe, uint32_t line = kNoLine);
  // Costs what a wait for `other` would, and orders nothing.
  void Delay(pipe_t pipe, pipe_t other, double cycles);

  const Clock& ClockOf(pipe_t pipe) const { return pipes_[pipe].clock; }
  void AssumeDrained(pipe_t pipe, Stamp stamp) { pipes_[pipe].clock.finished[pipe] = stamp; }
  CoreTimeline& time() const { return *time_; }

 private:
  struct Pipe {
    Clock clock;
    Stamp last = 0;
  };

  void Learn(Clock& clock, const Clock& other);

  std::array<Pipe, kPipes> pipes_;
  CoreTimeline* time_ = nullptr;
  Hearsay* hearsay_ = nullptr;
  const Rates* rates_ = nullptr;
};

}  // namespace hans_npu::sim
