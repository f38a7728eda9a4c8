#include "op_sim/timing/register_schedule.h"

#include <algorithm>

namespace hans_npu::sim {
namespace {

constexpr double kStartCycles = 23;
constexpr double kDrainCycles = 12;
constexpr double kDispatchedPerCycle = 5;
// UB, the arithmetic units and the writing of results each serve two a cycle.
constexpr double kPorts = 2;

}  // namespace

double RegisterSchedule::Add(const RegisterCost& cost, double operands_at, int results) {
  double& oldest = finished_[count_++ % kWindow];
  dispatched_ = std::max(dispatched_ + 1 / kDispatchedPerCycle, oldest);
  const auto take = [&](double& free_at, double cycles) {
    return free_at = std::max(free_at, dispatched_) + cycles;
  };
  double done = std::max(operands_at + cost.cycles - 1, take(results_, results / kPorts));
  done = std::max(
      done, take(cost.unit == RegisterCost::kArithmetic ? arithmetic_ : ub_, cost.cycles / kPorts));
  if (!cost.has_two_ports) done = std::max(done, take(single_ports_[cost.unit], cost.cycles));
  oldest = done + cost.latency;
  end_ = std::max(end_, oldest);
  return oldest;
}

double RegisterSchedule::Barrier() {
  const double busy_until = std::max({dispatched_, ub_, arithmetic_});
  dispatched_ = std::max(dispatched_, end_);
  return std::max(dispatched_ - busy_until, 0.0);
}

double RegisterSchedule::Total() const { return end_ + Overhead(); }
double RegisterSchedule::Overhead() { return kStartCycles + kDrainCycles; }

}  // namespace hans_npu::sim
