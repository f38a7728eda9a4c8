// Chooses the tiers for one plane from a sample's histogram.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace hans_npu::cpu::dense {

using Histogram = std::array<uint32_t, 256>;

// Costs are bits of the whole tensor times the size of the sample, which keeps them whole numbers.
using Cost = unsigned __int128;

struct Fit {
  Cost cost;
  std::vector<uint8_t> table;  // The part of a table that this covers.
};

class TierFitter {
 public:
  TierFitter(uint64_t words, uint32_t sampled) : words_(words), sampled_(sampled) {}

  // With the cheapest tiers for these symbols, and no low bits.
  Cost CostOf(const Histogram& histogram) const;
  Fit FitPlane(const Histogram& histogram) const;

 private:
  uint64_t words_;
  uint32_t sampled_;
};

}  // namespace hans_npu::cpu::dense
