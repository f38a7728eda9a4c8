#include "op_cpu/dense/fit_tiers.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "op_cpu/dense/planes.h"

namespace hans_npu::cpu::dense {
namespace {

constexpr uint32_t kMostTiers = 6;
// What a tier is charged in each block: its count and spare bits, and the time it takes to decode.
constexpr uint32_t kTierBits = 64;
constexpr uint32_t kMostTaken = kMostTiers * SymbolsOf(kMaxWidth);

// The cheapest widths, when tiers take the symbols most common first.
class Ladder {
 public:
  Ladder(const Histogram& histogram, uint64_t words, uint32_t sampled)
      : words_(words), sampled_(sampled) {
    uint32_t left = 0;
    for (uint32_t symbol = 0; symbol < histogram.size(); ++symbol) {
      ranked_[distinct_] = uint64_t{histogram[symbol]} << 8 | (0xFF - symbol);
      distinct_ += histogram[symbol] != 0;
      left += histogram[symbol];
    }
    std::sort(ranked_, ranked_ + distinct_, std::greater<>());
    for (uint32_t taken = 0; taken < std::min(distinct_, kMostTaken + 1); ++taken) {
      entries_[taken] = left;
      left -= ranked_[taken] >> 8;
    }
    cost_ = Cheapest(0, kMostTiers);
  }

  Cost cost() const { return cost_; }

  std::vector<uint8_t> Write(uint32_t low_bits) const {
    std::vector<uint8_t> table = {static_cast<uint8_t>(low_bits)};
    for (uint32_t taken = 0, left = kMostTiers;; --left) {
      uint32_t width = width_[left][taken];
      // A plane that the sample found constant may still hold strays.
      if (width == 0 && taken == 0 && low_bits == 0) width = 1;
      if (width == 0) return table;
      table[0] += 1U << 4;
      table.push_back(width - 1);
      for (const uint32_t end = taken + SymbolsOf(width); taken < end; ++taken) {
        table.push_back(0xFF - (ranked_[std::min(taken, distinct_ - 1)] & 0xFF));
      }
    }
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): at most kMostTiers deep.
  Cost Cheapest(uint32_t taken, uint32_t left) {
    if (taken + 1 >= distinct_) return 0;  // The rest is constant.
    Cost& best = cheapest_[left][taken];
    if (known_[left][taken]) return best;
    known_[left][taken] = true;
    const Cost one_bit = Cost{entries_[taken]} * words_;
    best = 8 * one_bit;
    for (uint32_t width = 1; left != 0 && width <= kMaxWidth; ++width) {
      const Cost own =
          width * one_bit + Cost{kTierBits * BlockCount(words_) + (8U << width)} * sampled_;
      if (own >= best) break;
      const Cost cost = own + Cheapest(taken + SymbolsOf(width), left - 1);
      if (cost < best) {
        best = cost;
        width_[left][taken] = width;
      }
    }
    return best;
  }

  uint64_t words_;
  uint32_t sampled_;
  uint32_t distinct_ = 0;
  uint64_t ranked_[256];  // The count above the symbol's complement, so ties go to the lower.
  uint32_t entries_[kMostTaken + 1];
  Cost cheapest_[kMostTiers + 1][kMostTaken + 1];
  bool known_[kMostTiers + 1][kMostTaken + 1] = {};
  uint8_t width_[kMostTiers + 1][kMostTaken + 1] = {};
  Cost cost_;
};

float BitsOfEntropy(const Histogram& histogram, uint32_t total) {
  float sum = 0;
  for (const uint32_t count : histogram) {
    if (count > 1) sum += static_cast<float>(count) * std::log2(static_cast<float>(count));
  }
  return std::log2(static_cast<float>(total)) - sum / static_cast<float>(total);
}

void Append(Fit& to, const Fit& part) {
  to.cost += part.cost;
  to.table.insert(to.table.end(), part.table.begin(), part.table.end());
}

}  // namespace

Histogram PlaneSample::All() const {
  Histogram all;
  std::transform(narrow.begin(), narrow.end(), others.begin(), all.begin(), std::plus<>());
  return all;
}

Cost TierFitter::CostOf(const Histogram& histogram) const {
  return Ladder(histogram, words_, sampled_).cost();
}

Fit TierFitter::FitPlane(const Histogram& histogram) const {
  const Cost one_bit = Cost{words_} * sampled_;
  // Tiers must save an eighth of a bit a word to be worth their time.
  Fit best = {8 * one_bit - one_bit / 8, {0}};
  // No tiers beat the entropy, so this only spares a mantissa the search. The margin covers
  // rounding.
  if (sampled_ != 0 && BitsOfEntropy(histogram, sampled_) > 7.88F) return best;
  Histogram merged = histogram;
  for (uint32_t low_bits = 0; low_bits <= kMaxLowBits && low_bits * one_bit < best.cost;) {
    const Ladder ladder(merged, words_, sampled_);
    const Cost cost = ladder.cost() + low_bits * one_bit;
    if (cost < best.cost) best = {cost, ladder.Write(low_bits)};
    const uint32_t step = 1U << low_bits++;
    for (uint32_t symbol = 0; symbol < merged.size(); symbol += 2 * step) {
      merged[symbol] += merged[symbol + step];
      merged[symbol + step] = 0;
    }
  }
  return best;
}

// Each block may stay plain, so tiers that suit only some of a long tensor still pay.
Fit TierFitter::FitAllOrNarrow(const PlaneSample& plane) const {
  constexpr uint64_t kLeastBlocks = 8;
  Fit all = FitPlane(plane.All());
  if (all.table[0] != 0 || BlockCount(words_) < kLeastBlocks) return all;
  const uint32_t narrow = std::accumulate(plane.narrow.begin(), plane.narrow.end(), 0U);
  if (narrow == 0) return all;
  Fit some = TierFitter(words_, narrow).FitPlane(plane.narrow);
  some.cost += Cost{8} * words_ * (sampled_ - narrow);
  return some.cost < all.cost ? some : all;
}

// Among ranks, bytes that differ in their low bits are about as common as each other, which is what
// low bits need. Two nibbles in a byte have no such order of their own.
Fit TierFitter::FitRanks(const std::vector<PlaneSample>& planes) const {
  Histogram pooled{};
  for (const PlaneSample& plane : planes) pooled = PlaneSample{pooled, plane.All()}.All();
  std::vector<uint8_t> alphabet(kAlphabetBytes);
  std::iota(alphabet.begin(), alphabet.end(), 0);
  std::stable_sort(alphabet.begin(), alphabet.end(),
                   [&](uint8_t a, uint8_t b) { return pooled[a] > pooled[b]; });
  Fit fit = {0, {}};
  for (const PlaneSample& plane : planes) {
    const Histogram bytes = plane.All();
    Histogram ranks;
    for (uint32_t rank = 0; rank < kAlphabetBytes; ++rank) ranks[rank] = bytes[alphabet[rank]];
    Append(fit, FitPlane(ranks));
  }
  // It must save its own size, and a thirty-second of a bit a byte for its time.
  Append(fit,
         {Cost{uint64_t{8} * kAlphabetBytes + words_ * planes.size() / 32} * sampled_, alphabet});
  return fit;
}

Fit TierFitter::FitPlanes(const std::vector<PlaneSample>& planes, bool may_rank) const {
  Fit fit = {0, {}};
  for (const PlaneSample& plane : planes) Append(fit, FitAllOrNarrow(plane));
  // In a sample smaller than this, ranks would describe chance.
  if (!may_rank || sampled_ * planes.size() < 16 * size_t{kAlphabetBytes}) return fit;
  const Fit ranked = FitRanks(planes);
  return ranked.cost < fit.cost ? ranked : fit;
}

}  // namespace hans_npu::cpu::dense
