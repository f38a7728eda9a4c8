// A pipe runs ahead by itself until it needs a moment that has not come, or global memory. Only
// transfers meet, so only they go in the order of time, a few kilobytes at once.
#include "op_sim/timing/replay.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

namespace hans_npu::sim {
namespace {

constexpr uint64_t kTurnBytes = 4096;
constexpr uint32_t kNoTrack = ~uint32_t{0};

// One pipe of one core.
struct Track {
  size_t next = 0;
  double free_at = 0;
  double done_at = 0;
  double stalled =
      0;  // What other cores' traffic, or the memory behind L2, added to its transfers.
  uint32_t next_waiter = kNoTrack;
  // Of the transfer under way.
  double began_at = 0;
  uint32_t burst = 0;
  uint64_t offset = 0;
  bool from_memory = false;
};

double Busiest(const PipeCycles& pipes) { return *std::max_element(pipes.begin(), pipes.end()); }

class Player {
 public:
  Player(Timeline& timeline, const Rates& rates, MemorySystem& memory, Report& report)
      : timeline_(timeline),
        rates_(rates),
        memory_(memory),
        report_(report),
        tracks_(timeline.cores.size() * kPipes),
        times_(timeline.signals.size()),
        first_waiters_(times_.size(), kNoTrack) {}

  void Play(double launched_at) {
    times_[kLaunched] = launched_at;
    for (uint32_t id = 0; id < tracks_.size(); ++id) ready_.push_back(id);
    while (!ready_.empty() || !moving_.empty()) {
      if (ready_.empty()) {
        const auto [now, id] = moving_.top();
        moving_.pop();
        TakeTurn(id, now);
      } else {
        const uint32_t id = ready_.back();
        ready_.pop_back();
        Advance(id);
      }
    }
    Summarise();
  }

 private:
  using Turn = std::pair<double, uint32_t>;

  const std::vector<Step>& StepsOf(uint32_t id) const {
    return timeline_.cores[id / kPipes].steps[id % kPipes];
  }

  bool Parks(uint32_t id, Moment moment) {
    if (timeline_.signals[moment] == 0) return false;
    tracks_[id].next_waiter = std::exchange(first_waiters_[moment], id);
    return true;
  }

  void Signal(Moment moment, double time) {
    times_[moment] = std::max(times_[moment], time);
    if (--timeline_.signals[moment] > 0) return;
    for (uint32_t id = first_waiters_[moment]; id != kNoTrack; id = tracks_[id].next_waiter)
      ready_.push_back(id);
  }

  void Trace(uint32_t id, const Step& step, double start, double cycles) {
    if (timeline_.cores[id / kPipes].is_traced && step.line != kNoLine && cycles > 0)
      report_.trace.push_back({id / kPipes, step.line, start, cycles});
  }

  void Advance(uint32_t id) {
    Track& track = tracks_[id];
    for (const std::vector<Step>& steps = StepsOf(id); track.next < steps.size(); ++track.next) {
      const Step& step = steps[track.next];
      if (Parks(id, step.after) || (step.kind == Step::kWait && Parks(id, step.subject))) return;
      const double start = std::max(track.free_at, times_[step.after] + step.issued);
      if (step.kind == Step::kTransfer) {
        track.began_at = start;
        moving_.emplace(start, id);
        return;
      }
      if (step.kind == Step::kWork) {
        track.free_at = start + step.cycles;
        track.done_at = std::max(track.done_at, track.free_at + step.latency);
        Trace(id, step, start, step.cycles);
      } else if (step.kind == Step::kSignal) {
        Signal(step.subject, std::max(start, track.done_at) + step.latency);
      } else {
        track.free_at =
            std::max(start, step.kind == Step::kWait ? times_[step.subject] : track.done_at);
        if (step.line != kNoLine) report_.lines[step.line].stall_cycles += track.free_at - start;
      }
    }
  }

  void TakeTurn(uint32_t id, double now) {
    Track& track = tracks_[id];
    const Step& step = StepsOf(id)[track.next];
    const Transfer& transfer = timeline_.transfers[step.subject];
    double served_at = now;
    uint64_t moved = 0;
    uint64_t missed = 0;
    while (moved < kTurnBytes && track.burst < transfer.bursts) {
      const uint64_t bytes = std::min(transfer.bytes - track.offset, kTurnBytes);
      const MemorySystem::Served served = memory_.Serve(
          transfer, transfer.address + transfer.stride * track.burst + track.offset, bytes, now);
      served_at = std::max(served_at, served.at);
      missed += served.from_memory ? bytes : 0;
      moved += bytes;
      track.offset = (track.offset + bytes) % transfer.bytes;
      track.burst += track.offset == 0;
    }
    const double alone_at = now + double{transfer.port_cycles} * moved / transfer.bytes;
    track.free_at = std::max({alone_at, served_at, now + missed / rates_.miss_bytes_per_cycle});
    track.from_memory |= missed > 0;
    track.stalled += track.free_at - alone_at;
    report_.lines[step.line].cycles += track.free_at - alone_at;
    if (track.burst < transfer.bursts) {
      moving_.emplace(track.free_at, id);
      return;
    }
    const double latency = track.from_memory ? rates_.memory_latency : rates_.l2_latency;
    track.done_at = std::max(track.done_at, track.free_at + latency);
    Trace(id, step, track.began_at, track.free_at - track.began_at);
    track.burst = 0;
    track.from_memory = false;
    ++track.next;
    ready_.push_back(id);
  }

  void Summarise() {
    double last_end = 0;
    for (uint32_t index = 0; index < timeline_.cores.size(); ++index) {
      const CoreTimeline& core = timeline_.cores[index];
      PipeCycles busy = core.busy;
      double stalled = 0;
      for (int pipe = 0; pipe < kPipes; ++pipe) {
        busy[pipe] += tracks_[index * kPipes + pipe].stalled;
        stalled = std::max(stalled, tracks_[index * kPipes + pipe].stalled);
      }
      PipeCycles& of_its_kind = core.is_cube ? report_.cube_cycles : report_.vector_cycles;
      if (Busiest(busy) >= Busiest(of_its_kind)) of_its_kind = busy;
      const double took = times_[core.ended] - times_[core.started];
      last_end = std::max(last_end, times_[core.ended]);
      // Cores that wait for each other take about as long, so the one with the most work counts.
      if (timeline_.cores_wait_for_each_other ? Busiest(busy) >= Busiest(report_.pipe_cycles)
                                              : took >= report_.core_cycles) {
        report_.core_cycles = took;
        report_.pipe_cycles = busy;
        report_.memory_stall_cycles = stalled;
      }
    }
    report_.cycles = std::max(last_end, memory_.written_back_at());
    report_.memory_stall_cycles += report_.cycles - last_end;
    report_.memory_bytes = memory_.memory_bytes();
  }

  Timeline& timeline_;
  const Rates& rates_;
  MemorySystem& memory_;
  Report& report_;
  std::vector<Track> tracks_;
  std::vector<double> times_;
  std::vector<uint32_t> first_waiters_;
  std::vector<uint32_t> ready_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> moving_;
};

}  // namespace

void Replay(Timeline& timeline, const Rates& rates, MemorySystem& memory, double launched_at,
            Report& report) {
  Player(timeline, rates, memory, report).Play(launched_at);
}

}  // namespace hans_npu::sim
