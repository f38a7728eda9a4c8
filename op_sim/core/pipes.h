// A core's pipes: what each knows to have finished, and when each is free. Instructions really run
// one by one in program order; this keeps the order and the times that a chip would give them.
#pragma once

#include <array>

#include "op_sim/core/stamp.h"

namespace hans_npu::sim {

class Pipes {
 public:
  // What a flag carries from the pipe that set it.
  struct Signal {
    Clock clock;
    double time = 0;
  };

  // Everything up to `now` has finished, at `time`.
  void Restart(Stamp now, double time);

  // Puts it last in its pipe. Issue also charges the scalar pipe for that.
  void Enqueue(Stamp stamp) { pipes_[PipeOf(stamp)].last = stamp; }
  void Issue(Stamp stamp);
  // Returns when the work starts.
  double Occupy(pipe_t pipe, double cycles, double latency);
  void SpendScalar(double cycles) { Occupy(PIPE_S, cycles, 0); }

  Signal SignalFrom(pipe_t pipe) const;
  // These return how long they hold the pipe up.
  double Await(pipe_t pipe, const Signal& signal);
  double Drain(pipe_t pipe);
  double Delay(pipe_t pipe, double until);

  const Clock& ClockOf(pipe_t pipe) const { return pipes_[pipe].clock; }
  void AssumeDrained(pipe_t pipe, Stamp stamp) { pipes_[pipe].clock.finished[pipe] = stamp; }
  double DoneAt(pipe_t pipe) const;
  double AllDoneAt() const;

  std::array<double, kPipes> busy{};

 private:
  struct Pipe {
    Clock clock;
    Stamp last = 0;
    double free_at = 0;
    double done_at = 0;
  };
  std::array<Pipe, kPipes> pipes_;
};

}  // namespace hans_npu::sim
