// The figures of the cost model that differ between parts, or that were fitted to measurements.
// Times are in core cycles. rates.cpp says where each comes from.
#pragma once

#include <cstdint>

#include "hans_npu/parts.h"

namespace hans_npu::sim {

// One kind of core's way to global memory.
struct Port {
  double bytes_per_cycle;
  double burst_cycles;
  double memory_rate;        // Its share of memory's full rate.
  double short_burst_bytes;  // What a burst of less than a line costs memory, beyond its own.
  double unaligned_rate;     // Measured off a block; on one, every port is given the vector core's.
};

struct Rates {
  double cycles_per_second;
  double memory_bytes_per_cycle;  // For all cores together, as is L2's.
  double l2_bytes_per_cycle;
  uint64_t l2_bytes;
  double memory_latency;
  double l2_latency;
  // A pipe has only so many bytes on their way, so it reads more slowly from memory than from L2.
  double miss_bytes_per_cycle;
  Port vector_port;
  Port cube_port;
  uint32_t full_rate_alignment;
  double dma_call;  // The least that a copy takes.
  double l0b_bytes_per_cycle;
  double launch;
  double launch_per_core;
  double issue;  // Scalar time to work out a call's arguments. Other scalar C++ is free.
  double event;
  double group_flag;  // From a set to its wait, within a cube core and its vector cores.
  double chip_flag;   // The same among all cores, as in SyncAll.
};

Rates RatesOf(const Part& part);

}  // namespace hans_npu::sim
