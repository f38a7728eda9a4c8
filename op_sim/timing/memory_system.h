// The time that L2 and the memory behind it take, when all cores ask in the order of time.
//
// L2 keeps the lines that were used last. A write stays there and leaves in the background, so it
// holds up no core; but a launch lasts until the memory bus could have carried it.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "op_sim/timing/rates.h"
#include "op_sim/timing/timeline.h"

namespace hans_npu::sim {

class MemorySystem {
 public:
  struct Served {
    double at;
    bool from_memory;
  };

  explicit MemorySystem(const Rates& rates) : rates_(rates) {}

  // These bytes start in L2, and writing them adds nothing that must be written back.
  void Preload(uint64_t address, uint64_t bytes);
  // A part of one of the transfer's bursts.
  Served Serve(const Transfer& transfer, uint64_t address, uint64_t bytes, double now);

  double written_back_at() const { return bus_free_at_; }
  uint64_t memory_bytes() const { return memory_bytes_; }

 private:
  struct CacheLine {
    uint32_t older = 0;
    uint32_t newer = 0;
    float filled_at = 0;
    uint8_t valid = 0;  // A bit for each piece. The line is in L2 if any is set.
    uint8_t dirty = 0;
  };

  uint32_t IndexOf(uint64_t address);
  void Unlink(uint32_t index);
  CacheLine& Use(uint64_t address);

  const Rates& rates_;
  // Element 0 closes the ring of cached lines: its `newer` is the oldest.
  std::vector<CacheLine> lines_ = {{}};
  std::unordered_map<uint64_t, uint32_t> pages_;
  uint64_t cached_bytes_ = 0;
  uint64_t memory_bytes_ = 0;
  double l2_free_at_ = 0;
  double reads_free_at_ = 0;
  double bus_free_at_ = 0;
};

}  // namespace hans_npu::sim
