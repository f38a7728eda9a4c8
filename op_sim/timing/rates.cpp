// FITTED figures name the row of `scripts/bench calibration` that set them.
#include "op_sim/timing/rates.h"

namespace hans_npu::sim {
namespace {

constexpr double kMicrosecond = 1e-6;

void SetA2(Rates& rates, const Part& part) {
  const double microsecond = kMicrosecond * rates.cycles_per_second;
  // FITTED: the large read, as a multiple of the configured rate; the read in quarters.
  rates.memory_bytes_per_cycle = 1.04 * part.memory_bytes_per_cycle * part.cube_cores;
  rates.l2_bytes_per_cycle = 128.0 * part.cube_cores;
  // FITTED: Add on one core.
  rates.memory_latency = 440;
  rates.l2_latency = 170;
  // FITTED: the reads of 128-byte rows, and with an odd pitch. The cube's burst: matmul 6144.
  rates.vector_port = {64, 0, 12, 0.785};
  rates.cube_port = {128, 1.5, 41, 0.51};
  rates.full_rate_alignment = a2::kGmLineBytes;
  rates.unaligned_rate = rates.vector_port.off_block_rate;
  rates.dma_call = 20.6;  // FITTED: the read in calls of 128 bytes.
  rates.l0b_bytes_per_cycle = a2::kL0BBytesPerCycle;
  // MEASURED: a task lasts this much longer than its one core, and than the mean of its 48.
  rates.launch = 0.5 * microsecond;
  rates.launch_per_core = 0.1 * microsecond;
  // ASSUMED: no source gives these.
  rates.issue = 8;
  rates.event = 10;
  rates.group_flag = 0.5 * microsecond;
  rates.chip_flag = 1 * microsecond;
}

void SetA950(Rates& rates, const Part& part) {
  const double microsecond = kMicrosecond * rates.cycles_per_second;
  SetA2(rates, part);
  rates.memory_bytes_per_cycle = 0.99 * part.memory_bytes_per_cycle * part.cube_cores;
  rates.l2_bytes_per_cycle = 100.0 * part.cube_cores;
  rates.vector_port = {64, 0, 14, 0.98};
  rates.cube_port = {128, 1.5, 37, 0.92};
  rates.full_rate_alignment = 128;
  rates.unaligned_rate = rates.vector_port.off_block_rate;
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
  return rates;
}

}  // namespace hans_npu::sim
