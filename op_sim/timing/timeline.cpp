#include "op_sim/timing/timeline.h"

namespace hans_npu::sim {
namespace {

bool Extend(Transfer& run, const Transfer& burst) {
  const auto distance = static_cast<int64_t>(burst.address - run.address);
  if (burst.bytes != run.bytes || burst.l2_waste != run.l2_waste ||
      (run.bursts > 1 && distance != run.stride * run.bursts)) {
    return false;
  }
  if (run.bursts++ == 1) run.stride = distance;
  return true;
}

}  // namespace

void CoreTimeline::Add(pipe_t pipe, Step::Kind kind, uint32_t line, uint32_t subject, double cycles,
                       double latency) {
  steps[pipe].push_back({issued_, after_, line, subject, static_cast<float>(cycles),
                         static_cast<float>(latency), kind});
}

void CoreTimeline::Work(pipe_t pipe, double cycles, double latency, uint32_t line) {
  busy[pipe] += cycles;
  // The scalar pipe's work only delays what it issues, so it needs no step but to be seen.
  if (pipe != PIPE_S || (is_traced && line != kNoLine))
    Add(pipe, Step::kWork, line, 0, cycles, latency);
  if (pipe == PIPE_S) issued_ += cycles;
}

double CoreTimeline::Move(pipe_t pipe, const Transfer& burst, uint32_t line,
                          bool same_instruction) {
  busy[pipe] += burst.port_cycles;
  if (!same_instruction || !Extend(whole_.transfers.back(), burst)) {
    Add(pipe, Step::kTransfer, line, whole_.transfers.size());
    whole_.transfers.push_back(burst);
  }
  return burst.port_cycles;
}

void CoreTimeline::Signal(pipe_t pipe, Moment moment, double latency) {
  ++whole_.signals[moment];
  Add(pipe, Step::kSignal, kNoLine, moment, 0, latency);
}

Moment CoreTimeline::Signal(pipe_t pipe, double latency) {
  const Moment moment = whole_.NewMoment();
  Signal(pipe, moment, latency);
  return moment;
}

void CoreTimeline::SignalFromAll(Moment moment, double latency) {
  for (int pipe = 0; pipe < kPipes; ++pipe) {
    if (pipe == PIPE_S || !steps[pipe].empty()) Signal(static_cast<pipe_t>(pipe), moment, latency);
  }
}

void CoreTimeline::Wait(pipe_t pipe, Moment moment, uint32_t line) {
  Add(pipe, Step::kWait, line, moment);
  if (pipe != PIPE_S) return;
  after_ = Signal(PIPE_S, 0);
  issued_ = 0;
}

void CoreTimeline::Drain(pipe_t pipe, uint32_t line) { Add(pipe, Step::kDrain, line, 0); }

}  // namespace hans_npu::sim
