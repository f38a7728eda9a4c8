#include <cmath>
#include <limits>

#include "op_sim/registers/operation.h"
#include "op_sim/registers/rearrange.h"

namespace hans_npu::sim::reg {
namespace {

constexpr uint32_t kBins = kBytes / sizeof(uint16_t);
constexpr double kReduceLatency = 22;

template <typename T>
auto Number(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    return Widened(value);
  }
}

// The chip adds neighbours, then neighbouring sums.
template <typename T>
auto Sum(const uint8_t* values, const uint8_t* mask, uint32_t count) {
  using Total = std::conditional_t<std::is_integral_v<T>,
                                   std::conditional_t<sizeof(T) <= 4, uint32_t, uint64_t>, T>;
  Total sums[kBytes / sizeof(T)];
  for (uint32_t i = 0; i < count; ++i)
    sums[i] =
        mask[i * sizeof(T)] != 0 ? static_cast<Total>(Get<T>(values, i)) : FromRawBits<Total>(0);
  for (; count > 1; count /= 2) {
    for (uint32_t i = 0; i < count / 2; ++i) {
      const auto sum = Number(sums[2 * i]) + Number(sums[2 * i + 1]);
      if constexpr (std::is_integral_v<T>) {
        sums[i] = sum;
      } else {
        sums[i] = Narrowed<T>(sum);
      }
    }
  }
  return sums[0];
}

// The first of the greatest or least selected lanes, or the first NaN. `count` if none is selected.
template <typename T>
uint32_t Extreme(bool greatest, const uint8_t* values, const uint8_t* mask, uint32_t count) {
  uint32_t best = count;
  for (uint32_t i = 0; i < count; ++i) {
    if (mask[i * sizeof(T)] == 0) continue;
    const auto value = Number(Get<T>(values, i));
    if (std::isnan(value)) return i;
    if (best == count) best = i;
    const auto old = Number(Get<T>(values, best));
    const bool by_sign = value == old && std::signbit(value) != std::signbit(old);
    if (by_sign ? std::signbit(old) == greatest : greatest ? value > old : value < old) best = i;
  }
  return best;
}

template <typename T>
void ReduceGroup(ReduceType how, bool with_index, Span from, Span mask, uint32_t count,
                 Bits& result, uint32_t lane) {
  bool is_known = true;
  for (uint32_t at = 0; at < count * sizeof(T); at += sizeof(T))
    is_known = is_known && mask.undefined[at] == 0 &&
               (mask.data[at] == 0 || AllDefined(from + at, sizeof(T)));
  if (how == ReduceType::SUM) {
    const auto sum = Sum<T>(from.data, mask.data, count);
    Put(result.data, lane, sum);
    if (!is_known) Spoil(SpanOf(result) + lane * sizeof(sum), sizeof(sum));
    return;
  }
  const uint32_t best = Extreme<T>(how == ReduceType::MAX, from.data, mask.data, count);
  if (best < count) {
    Put(result.data, lane, Get<T>(from.data, best));
    if (with_index) Put<BitsLike<T>>(result.data, 1, best);
  } else if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    Put(result.data, lane, how == ReduceType::MAX ? Limits::min() : Limits::max());
  } else {
    is_known = false;  // The least float may be an infinity, or not.
  }
  if (!is_known) Spoil(SpanOf(result) + lane * sizeof(T), (with_index ? 2 : 1) * sizeof(T));
}

}  // namespace

void Reduce(ReduceType how, bool by_block, Type type, Register& to, const Register& from,
            const Register& mask, Site site) {
  Operation op(by_block ? "ReduceDataBlock" : "Reduce", site, {&from, &mask});
  const uint32_t group = by_block ? a2::kBlockBytes : kBytes;
  Bits result{};
  WithType(type, [&](auto value) {
    using T = decltype(value);
    for (uint32_t at = 0; at < kBytes; at += group) {
      ReduceGroup<T>(how, !by_block, SpanOf(from) + at, SpanOf(mask) + at, group / sizeof(T),
                     result, at / group);
    }
  });
  const bool widens = how == ReduceType::SUM && (type == Type::kI16 || type == Type::kU16);
  const double cycles = BytesOf(type) == sizeof(uint64_t) ? 2 * kEmulatedOperations
                        : widens                          ? 2
                                                          : 1;
  op.Finish(RegisterCost::AcrossLanes(cycles, kReduceLatency), to, result);
}

void Histogram(HistogramsBinType half, HistogramsType type, Register& counts, const Register& from,
               const Register& mask, Site site) {
  Operation op("Histograms", site, {&counts, &from, &mask});
  op.RequireDefinedMask(mask, 1);
  uint32_t seen[2 * kBins] = {};
  for (uint32_t lane = 0; lane < kBytes; ++lane) {
    if (mask.data[lane] == 0) continue;
    if (from.undefined[lane] != 0)
      op.Object(Fault::kUndefined, "counts lane %u, which is undefined", lane);
    ++seen[from.data[lane]];
  }
  for (uint32_t bin = 1; type == HistogramsType::ACCUMULATE && bin < 2 * kBins; ++bin)
    seen[bin] += seen[bin - 1];
  Bits result;
  for (uint32_t bin = 0; bin < kBins; ++bin) {
    const uint32_t total =
        Get<uint16_t>(counts.data, bin) + seen[static_cast<int>(half) * kBins + bin];
    // Whether a count wraps or saturates is unconfirmed.
    const bool is_known = Get<uint16_t>(counts.undefined, bin) == 0 && total <= UINT16_MAX;
    Put<uint16_t>(result.data, bin, total);
    Put<uint16_t>(result.undefined, bin, is_known ? 0 : UINT16_MAX);
  }
  op.Finish(RegisterCost::AcrossLanes(8, 4), counts, result);
}

}  // namespace hans_npu::sim::reg
