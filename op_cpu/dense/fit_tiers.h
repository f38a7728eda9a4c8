// Chooses the tiers for each plane from a sample's histogram.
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

// A run of the sample is narrow if some bit is clear in all its bytes, as where a float was
// widened.
struct PlaneSample {
  Histogram narrow;
  Histogram others;

  Histogram All() const;
};

class TierFitter {
 public:
  TierFitter(uint64_t words, uint32_t sampled) : words_(words), sampled_(sampled) {}

  // With the cheapest tiers for these symbols, and no low bits.
  Cost CostOf(const Histogram& histogram) const;
  // One for each plane. With `may_rank`, the fit ends with an alphabet if that pays.
  Fit FitPlanes(const std::vector<PlaneSample>& planes, bool may_rank) const;

 private:
  Fit FitPlane(const Histogram& histogram) const;
  Fit FitAllOrNarrow(const PlaneSample& plane) const;
  Fit FitRanks(const std::vector<PlaneSample>& planes) const;

  uint64_t words_;
  uint32_t sampled_;
};

}  // namespace hans_npu::cpu::dense
