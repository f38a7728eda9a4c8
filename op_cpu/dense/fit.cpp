#include "op_cpu/dense/fit.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "op_cpu/dense/fit_tiers.h"

namespace hans_npu::cpu::dense {
namespace {

constexpr uint32_t kRun = kPeriodStep;
constexpr uint32_t kSteps = 1U << kOffsetFractionBits;

// One number from each of `wanted` even parts of [0, total), jittered against patterns.
std::vector<uint64_t> Spread(uint64_t total, uint64_t wanted) {
  std::vector<uint64_t> picks(std::min(total, wanted));
  for (uint64_t part = 0, begin = 0; part < picks.size(); ++part) {
    const uint64_t end = (part + 1) * total / picks.size();
    picks[part] = begin + (part * 2654435761 >> 16) % (end - begin);
    begin = end;
  }
  return picks;
}

// Ranking all 256 bytes takes a larger sample than ranking a few exponents does.
uint64_t RunsWanted(const Layout& layout, uint64_t words) {
  const uint64_t least =
      HasOffsets(layout.arrangement) ? 128 : std::max(512 / layout.word_bytes, 128U);
  return std::clamp<uint64_t>(words / kRun / 32, least, 4096);
}

// Of each word's top 16 bits, all but the sign.
template <uint32_t kWordBytes>
void RaisePeaks(const uint8_t* words, std::vector<int16_t>& peaks) {
  int16_t* __restrict to = peaks.data();
  for (size_t i = 0, count = peaks.size(); i < count; ++i) {
    const auto head = LoadUnaligned<uint16_t>(words + (i + 1) * kWordBytes - 2);
    to[i] = std::max(to[i], static_cast<int16_t>(head & 0x7FFF));
  }
}

std::vector<uint8_t> ColumnOffsets(const Layout& layout, const std::vector<const uint8_t*>& rows,
                                   uint32_t period) {
  // The largest of four is a measure of scale that zeros and tiny values hardly move.
  constexpr size_t kTogether = 4;
  const auto raise = layout.word_bytes == 2   ? RaisePeaks<2>
                     : layout.word_bytes == 4 ? RaisePeaks<4>
                                              : RaisePeaks<8>;
  const uint32_t groups = rows.size() / kTogether;
  std::vector<uint32_t> scales(period);
  std::vector<int16_t> peaks;
  for (size_t group = 0; group < groups; ++group) {
    peaks.assign(period, 0);
    for (size_t row = 0; row < kTogether; ++row) raise(rows[group * kTogether + row], peaks);
    for (uint32_t column = 0; column < period; ++column) scales[column] += peaks[column];
  }
  for (uint32_t& scale : scales) scale = scale / groups >> OffsetShift(layout.arrangement);
  const uint32_t largest = *std::max_element(scales.begin(), scales.end());
  constexpr uint32_t kTop = 256 - kSteps;  // Leaves room for the step added to all.
  std::vector<uint8_t> offsets(period);
  for (uint32_t column = 0; column < period; ++column) {
    offsets[column] = kTop - std::min(kTop, largest - scales[column]);
  }
  return offsets;
}

class TableFitter {
 public:
  // Neighbouring words of the sample, and the column of the first.
  struct Run {
    const uint8_t* words;
    uint32_t column;
  };

  TableFitter(const Layout& layout, uint64_t words, std::vector<Run> runs)
      : layout_(layout),
        runs_(std::move(runs)),
        run_words_(std::min<uint64_t>(words, kRun)),
        sampled_(run_words_ * runs_.size()),
        tiers_(words, sampled_) {}

  Fit FitPlanes(const Offsets& offsets) const {
    std::vector<PlaneSample> samples(layout_.word_bytes);
    uint8_t bytes[kMaxPlanes][kRun] = {};
    Planes planes;
    Upcoming nothing;
    for (uint32_t p = 0; p < kMaxPlanes; ++p) planes[p] = bytes[p];
    for (const Run& run : runs_) {
      HANS_NPU_DISPATCH(dense, SplitWords)
      (layout_, offsets, run.column, run_words_, run.words, planes, nothing);
      for (uint32_t p = 0; p < layout_.word_bytes; ++p) {
        uint8_t bits = 0;
        for (const uint8_t byte : bytes[p]) bits |= byte;
        Histogram& histogram = bits != 0xFF ? samples[p].narrow : samples[p].others;
        for (uint32_t i = 0; i < run_words_; ++i) ++histogram[bytes[p][i]];
      }
    }
    return tiers_.FitPlanes(samples, !HasOffsets(layout_.arrangement));
  }

  // Takes one offset, or one for each column.
  Fit FitFloats(std::vector<uint8_t> offsets) const {
    const uint32_t period = RoundDown(offsets.size(), kPeriodStep);
    const uint8_t step = BestStep(Offsets(layout_.arrangement, offsets.data(), period));
    for (uint8_t& offset : offsets) offset += step;
    Fit fit = FitPlanes(Offsets(layout_.arrangement, offsets.data(), period));
    fit.cost += Cost{8} * offsets.size() * sampled_;
    fit.table.insert(fit.table.begin(), period / kPeriodStep);
    fit.table.insert(fit.table.end(), offsets.begin(), offsets.end());
    return fit;
  }

 private:
  // The eighths of a binade that, added to every offset, suit the exponents best.
  uint32_t BestStep(const Offsets& offsets) const {
    const uint32_t shift = OffsetShift(layout_.arrangement);
    std::vector<uint32_t> eighths(0x8000U >> shift);
    for (const Run& run : runs_) {
      const uint16_t* offset = offsets.From(run.column);
      for (size_t i = 0; i < run_words_; ++i) {
        const auto head = LoadUnaligned<uint16_t>(run.words + (i + 1) * layout_.word_bytes - 2);
        ++eighths[((head - offset[i]) & 0x7FFF) >> shift];
      }
    }
    Cost costs[kSteps];
    Histogram exponents{};
    for (uint32_t at = 0; at < eighths.size(); ++at) exponents[at / kSteps] += eighths[at];
    const uint32_t binades = eighths.size() / kSteps;
    for (uint32_t step = 0; step < kSteps; ++step) {
      costs[step] = tiers_.CostOf(exponents);
      for (uint32_t binade = 0; binade < binades; ++binade) {
        const uint32_t moved = eighths[binade * kSteps + step];
        exponents[binade] -= moved;
        exponents[(binade - 1) & (binades - 1)] += moved;
      }
    }
    return std::min_element(costs, costs + kSteps) - costs;
  }

  Layout layout_;
  std::vector<Run> runs_;
  uint32_t run_words_;
  uint32_t sampled_;
  TierFitter tiers_;
};

}  // namespace

Sample SampleOf(const Layout& layout, uint64_t words, uint64_t row_words) {
  constexpr uint64_t kLeastRows = 64;
  const uint64_t period = row_words <= kMaxPeriod ? std::lcm<uint64_t>(row_words, kPeriodStep) : 0;
  if (HasOffsets(layout.arrangement) && period != 0 && period <= kMaxPeriod &&
      words >= kLeastRows * period) {
    const uint64_t rows = words / period;
    return {static_cast<uint32_t>(period), true,
            Spread(rows, std::clamp<uint64_t>(rows / 8, 256, 1024))};
  }
  return {kRun, false, Spread(words / kRun, RunsWanted(layout, words))};
}

std::vector<uint8_t> FitTable(const Layout& layout, Bytes source, uint64_t words,
                              uint64_t row_words) {
  const Sample sample = SampleOf(layout, words, row_words);
  const size_t unit_bytes = size_t{sample.unit_words} * layout.word_bytes;
  const bool whole = source.size == words * layout.word_bytes;
  if (!whole && (sample.units.empty() || source.size != sample.units.size() * unit_bytes)) {
    throw std::invalid_argument("the source is neither the tensor nor its sample");
  }
  std::vector<const uint8_t*> units;
  units.reserve(sample.units.size());
  for (const uint64_t unit : sample.units) {
    units.push_back(source.data + (whole ? unit : units.size()) * unit_bytes);
  }

  std::vector<TableFitter::Run> runs;
  const uint32_t unit_runs = sample.unit_words / kRun;
  for (const uint64_t run : Spread(units.size() * unit_runs, RunsWanted(layout, words))) {
    const uint32_t column = run % unit_runs * kRun;
    runs.push_back({units[run / unit_runs] + size_t{column} * layout.word_bytes, column});
  }
  if (runs.empty()) runs.push_back({source.data, 0});

  const TableFitter fitter(layout, words, std::move(runs));
  if (!HasOffsets(layout.arrangement)) return fitter.FitPlanes({}).table;
  const Fit shared = fitter.FitFloats({0});
  if (!sample.by_column) return shared.table;
  const Fit by_column = fitter.FitFloats(ColumnOffsets(layout, units, sample.unit_words));
  return by_column.cost < shared.cost ? by_column.table : shared.table;
}

}  // namespace hans_npu::cpu::dense
