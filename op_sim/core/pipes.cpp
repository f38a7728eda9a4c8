#include "op_sim/core/pipes.h"

#include <algorithm>

#include "op_sim/core/cost.h"

namespace hans_npu::sim {

void Pipes::Restart(Stamp now, double time) {
  Clock clock;
  clock.finished.fill(now);
  pipes_.fill({clock, now, time, time});
}

void Pipes::Issue(Stamp stamp) {
  Enqueue(stamp);
  if (PipeOf(stamp) != PIPE_S) SpendScalar(cost::kIssue);
}

double Pipes::Occupy(pipe_t pipe, double cycles, double latency) {
  Pipe& unit = pipes_[pipe];
  const double start = std::max(unit.free_at, pipes_[PIPE_S].free_at);
  unit.free_at = start + cycles;
  unit.done_at = std::max(unit.done_at, unit.free_at + latency);
  busy[pipe] += cycles;
  return start;
}

double Pipes::DoneAt(pipe_t pipe) const {
  return std::max({pipes_[pipe].done_at, pipes_[pipe].free_at, pipes_[PIPE_S].free_at});
}

double Pipes::AllDoneAt() const {
  double time = 0;
  for (int pipe = 0; pipe < kPipes; ++pipe)
    time = std::max(time, DoneAt(static_cast<pipe_t>(pipe)));
  return time;
}

Pipes::Signal Pipes::SignalFrom(pipe_t pipe) const {
  Signal signal{pipes_[pipe].clock, DoneAt(pipe) + cost::kEvent};
  signal.clock.finished[pipe] = std::max(signal.clock.finished[pipe], pipes_[pipe].last);
  return signal;
}

double Pipes::Delay(pipe_t pipe, double until) {
  const double from = std::max(pipes_[pipe].free_at, pipes_[PIPE_S].free_at);
  pipes_[pipe].free_at = std::max(from, until);
  return pipes_[pipe].free_at - from;
}

double Pipes::Await(pipe_t pipe, const Signal& signal) {
  if (pipe == PIPE_S) {  // It issues the work of every pipe, so they all wait with it.
    for (Pipe& each : pipes_) each.clock.Join(signal.clock);
  } else {
    pipes_[pipe].clock.Join(signal.clock);
  }
  return Delay(pipe, signal.time);
}

double Pipes::Drain(pipe_t pipe) {
  if (pipe == PIPE_ALL) {
    Signal all{{}, AllDoneAt() + cost::kEvent};
    for (int each = 0; each < kPipes; ++each) all.clock.finished[each] = pipes_[each].last;
    return Await(PIPE_S, all);
  }
  return Await(pipe, {SignalFrom(pipe).clock, DoneAt(pipe)});
}

}  // namespace hans_npu::sim
