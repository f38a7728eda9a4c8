// How long a vector function takes. Its operations start out of order, as soon as their operands
// and a unit are ready, within a window of those that have not finished.
//
// The rates are the vendor's theoretical ones, and the latencies those of pto-isa's VfSim.
#pragma once

#include <array>
#include <cstdint>

namespace hans_npu::sim {

struct RegisterCost {
  enum Unit : uint8_t { kLoad, kStore, kArithmetic };

  Unit unit;
  double cycles = 1;
  bool has_two_ports = true;
  double latency = 4;  // A simple result is forwarded sooner than it is written.

  static constexpr RegisterCost Load(double cycles, bool dual) { return {kLoad, cycles, dual, 9}; }
  static constexpr RegisterCost Store(double cycles) { return {kStore, cycles, false, 9}; }
  static constexpr RegisterCost Simple(double cycles = 1) { return {kArithmetic, cycles}; }
  static constexpr RegisterCost AcrossLanes(double cycles, double latency = 8) {
    return {kArithmetic, cycles, false, latency};
  }
  // What it takes of its unit's time.
  double Share() const { return has_two_ports ? cycles / 2 : cycles; }
};

class RegisterSchedule {
 public:
  // Returns when its `results` registers are ready.
  double Add(const RegisterCost& cost, double operands_at, int results);
  // Nothing starts until all so far has finished. Returns the wait.
  double Barrier();
  double Total() const;
  static double Overhead();

 private:
  // FITTED: VfSim's queues hold 110 operations, and the measured GELU needs about as many.
  static constexpr uint32_t kWindow = 128;

  std::array<double, kWindow> finished_{};
  uint64_t count_ = 0;
  double dispatched_ = 0;
  double end_ = 0;
  // When each is free: the one-ported part of each unit, and what units share.
  std::array<double, 3> single_ports_{};
  double ub_ = 0;
  double arithmetic_ = 0;
  double results_ = 0;
};

}  // namespace hans_npu::sim
