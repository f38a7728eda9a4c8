#include "op_sim/core/pipes.h"

#include <algorithm>

#include "op_sim/timing/rates.h"

namespace hans_npu::sim {

void Pipes::Start(CoreTimeline& timeline, Hearsay& hearsay, const Rates& rates) {
  time_ = &timeline;
  hearsay_ = &hearsay;
  rates_ = &rates;
}

void Pipes::Restart(Stamp now) {
  Clock clock;
  clock.finished.fill(now);
  pipes_.fill({clock, now});
}

void Pipes::Issue(Stamp stamp) {
  Enqueue(stamp);
  if (PipeOf(stamp) != PIPE_S) SpendScalar(rates_->issue);
}

Clock Pipes::ClockAfter(pipe_t pipe) const {
  Clock clock = pipes_[pipe].clock;
  clock.finished[pipe] = std::max(clock.finished[pipe], pipes_[pipe].last);
  return clock;
}

Pipes::Signal Pipes::SignalFrom(pipe_t pipe) {
  return {ClockAfter(pipe), time_->Signal(pipe, rates_->event)};
}

void Pipes::Learn(Clock& clock, const Clock& other) {
  Advance(clock.finished, other.finished);
  clock.heard = hearsay_->Join(clock.heard, other.heard);
}

void Pipes::Await(pipe_t pipe, const Signal& signal, uint32_t line) {
  Learn(pipes_[pipe].clock, signal.clock);
  if (pipe == PIPE_S) {  // It issues the work of every pipe, so they all wait with it.
    const Clock known{signal.clock.finished, pipes_[PIPE_S].clock.heard};
    for (Pipe& each : pipes_) Learn(each.clock, known);
  }
  time_->Wait(pipe, signal.moment, line);
}

void Pipes::Drain(pipe_t pipe, uint32_t line) {
  if (pipe != PIPE_ALL) {
    pipes_[pipe].clock = ClockAfter(pipe);
    return time_->Drain(pipe, line);
  }
  Signal all{{}, time_->whole().NewMoment()};
  for (int each = 0; each < kPipes; ++each) Learn(all.clock, ClockAfter(static_cast<pipe_t>(each)));
  time_->SignalFromAll(all.moment, rates_->event);
  Await(PIPE_S, all, line);
}

void Pipes::Delay(pipe_t pipe, pipe_t other, double cycles) {
  time_->Wait(pipe, time_->Signal(other, cycles));
}

}  // namespace hans_npu::sim
