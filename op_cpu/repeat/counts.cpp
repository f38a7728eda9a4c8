#include "op_cpu/repeat/counts.h"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <string>

#include "hans_npu/integer.h"
#include "op_cpu/parallel.h"

namespace hans_npu::cpu::repeat {
namespace {

constexpr size_t kGroupRows = 1024;
constexpr size_t kGroupsPerTask = 64;
constexpr uint64_t kMaxSum = std::numeric_limits<int64_t>::max();
constexpr uint64_t kSuspect = kMaxSum + 1;

// kSuspect if any count is negative or large enough that a group of them could overflow.
template <typename Count>
uint64_t SumQuickly(const uint8_t* values, size_t rows) {
  uint64_t sum = 0;
  uint64_t bits = 0;
  for (size_t row = 0; row < rows; ++row) {
    const auto count = static_cast<uint64_t>(LoadUnaligned<Count>(values + row * sizeof(Count)));
    sum += count;
    bits |= count;
  }
  return bits > kMaxSum / kGroupRows ? kSuspect : sum;
}

uint64_t AddChecked(uint64_t sum, uint64_t more) {
  if (more > kMaxSum - sum) throw std::invalid_argument("the sum of repeats overflows int64");
  return sum + more;
}

size_t CheckedWidth(Bytes values, size_t width) {
  if ((width != sizeof(int32_t) && width != sizeof(int64_t)) || values.size % width != 0) {
    throw std::invalid_argument("repeats must be whole int32 or int64 values");
  }
  return width;
}

}  // namespace

Counts::Counts(Bytes values, size_t width, int threads)
    : data_(values.data),
      width_(CheckedWidth(values, width)),
      rows_(values.size / width_),
      starts_(CeilDiv(rows_, kGroupRows) + 1) {
  const size_t groups = starts_.size() - 1;
  ParallelFor(CeilDiv(groups, kGroupsPerTask), threads, [&](size_t task, int /*worker*/) {
    const size_t end = std::min(groups, (task + 1) * kGroupsPerTask);
    for (size_t group = task * kGroupsPerTask; group < end; ++group) {
      starts_[group + 1] = SumGroup(group);
    }
  });
  // Errors come from this serial pass, so that they name the first bad count.
  for (size_t group = 0; group < groups; ++group) {
    uint64_t sum = starts_[group + 1];
    if (sum == kSuspect) {
      sum = SumChecked(group * kGroupRows, std::min(rows_, (group + 1) * kGroupRows));
    }
    starts_[group + 1] = AddChecked(starts_[group], sum);
  }
}

uint64_t Counts::SumGroup(size_t group) const {
  const size_t begin = group * kGroupRows;
  const auto sum = width_ == sizeof(int32_t) ? SumQuickly<int32_t> : SumQuickly<int64_t>;
  return sum(data_ + begin * width_, std::min(kGroupRows, rows_ - begin));
}

uint64_t Counts::SumChecked(size_t begin, size_t end) const {
  uint64_t sum = 0;
  for (size_t row = begin; row < end; ++row) {
    const int64_t count = (*this)[row];
    if (count < 0) {
      throw std::invalid_argument("repeats must not be negative, but repeats[" +
                                  std::to_string(row) + "] is " + std::to_string(count));
    }
    sum = AddChecked(sum, count);
  }
  return sum;
}

Place Counts::Find(uint64_t position) const {
  const auto start = std::upper_bound(starts_.begin(), starts_.end(), position) - 1;
  Place place{(start - starts_.begin()) * kGroupRows, position - *start};
  while (place.row + 1 < rows_ &&
         place.copies_before >= static_cast<uint64_t>((*this)[place.row])) {
    place.copies_before -= (*this)[place.row++];
  }
  return place;
}

}  // namespace hans_npu::cpu::repeat
