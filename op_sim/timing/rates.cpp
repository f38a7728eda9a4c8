// FITTED figures name the row of `scripts/bench calibration` that set them.
#include "op_sim/timing/rates.h"

namespace hans_npu::sim {
namespace {

constexpr double kMicrosecond = 1e-6;

// What a cube core needs on its way to reach its full rate from L2.
double BytesInFlight(const Rates& rates) {
  return rates.cube_port.bytes_per_cycle * rates.l2_latency;
}

void SetA2(Rates& rates, const Part& part) {
  const double microsecond = kMicrosecond * rates.cycles_per_second;
  // FITTED: the large read into UB, as a multiple of the configured rate; the same by quarters.
  rates.memory_bytes_per_cycle = 1.04 * part.memory_bytes_per_cycle * part.cube_cores;
  rates.l2_bytes_per_cycle = 128.0 * part.cube_cores;
  // FITTED: the loads and the stores of Add on one core.
  rates.memory_latency = 366;
  rates.l2_latency = 170;
  // FITTED: the reads of long rows, of short ones and with an odd pitch. The cube core's cycles for
  // a burst: matmul 6144^3.
  rates.vector_port = {64, 0, 1, 12, 0.785};
  rates.cube_port = {128, 1.4, 0.91, 41, 0.51};
  rates.full_rate_alignment = a2::kGmLineBytes;
  rates.dma_call = 21;  // FITTED: the read in calls of 128 bytes.
  rates.l0b_bytes_per_cycle = a2::kL0BBytesPerCycle;
  // MEASURED, roughly: Add's task outlasts its one core by 0.5 us, and the mean of 48 by 2 to 9.
  rates.launch = 0.5 * microsecond;
  rates.launch_per_core = 0.1 * microsecond;
  // ASSUMED: no source gives these.
  rates.event = 10;
  rates.issue = 8;
  rates.group_flag = 0.5 * microsecond;
  rates.chip_flag = 1 * microsecond;
}

// Fitted to the same kernels. What none of them shows is taken from the A2.
void SetA950(Rates& rates, const Part& part) {
  const double microsecond = kMicrosecond * rates.cycles_per_second;
  SetA2(rates, part);
  rates.memory_bytes_per_cycle = 0.99 * part.memory_bytes_per_cycle * part.cube_cores;
  rates.l2_bytes_per_cycle = 100.0 * part.cube_cores;
  rates.memory_latency = 434;
  rates.vector_port = {64, 0, 1, 14, 0.98};
  rates.cube_port = {128, rates.cube_port.burst_cycles, 0.99, 37, 0.92};
  rates.full_rate_alignment = 128;
  rates.dma_call = 39.4;
  rates.l0b_bytes_per_cycle = a950::kL0BBytesPerCycle;
  rates.launch = 0.7 * microsecond;
  rates.launch_per_core = 0.02 * microsecond;
}

}  // namespace

Rates RatesOf(const Part& part) {
  Rates rates{};
  rates.cycles_per_second = part.megahertz / kMicrosecond;
  rates.l2_bytes = uint64_t{part.l2_mebibytes} << 20;
  part.arch == Arch::kA2 ? SetA2(rates, part) : SetA950(rates, part);
  rates.miss_bytes_per_cycle = BytesInFlight(rates) / rates.memory_latency;
  return rates;
}

}  // namespace hans_npu::sim
