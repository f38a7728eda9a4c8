// Values attached to disjoint ranges of addresses.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>

namespace hans_npu::sim {

template <typename Value>
class RangeMap {
 public:
  // Calls visit(begin, end, value) for each range that meets [begin, end), cut to fit it.
  template <typename Visit>
  void ForEach(uint64_t begin, uint64_t end, Visit visit) const {
    for (auto it = ranges_.upper_bound(begin); it != ranges_.end() && it->second.begin < end;
         ++it) {
      visit(std::max(begin, it->second.begin), std::min(end, it->first), it->second.value);
    }
  }

  // Gives each part of [begin, end) the value change(its old value), or change(nullptr).
  template <typename Change>
  void Update(uint64_t begin, uint64_t end, Change change) {
    auto it = CutAt(begin);
    if (it != ranges_.end() && it->second.begin < end && it->first != end) {
      CutAt(end);
      it = ranges_.upper_bound(begin);
    }
    for (; it != ranges_.end() && it->first <= end; begin = (it++)->first) {
      if (begin < it->second.begin)
        ranges_.emplace_hint(it, it->second.begin, Range{begin, change(nullptr)});
      it->second.value = change(&it->second.value);
    }
    if (begin < end) ranges_.emplace_hint(it, end, Range{begin, change(nullptr)});
  }

  void Assign(uint64_t begin, uint64_t end, const Value& value) {
    Erase(begin, end);
    if (begin < end) ranges_.emplace(end, Range{begin, value});
  }

  void Erase(uint64_t begin, uint64_t end) {
    if (ranges_.empty()) return;
    CutAt(begin);
    const auto last = CutAt(end);
    ranges_.erase(ranges_.upper_bound(begin), last);
  }

  void Clear() { ranges_.clear(); }

 private:
  struct Range {
    uint64_t begin;
    Value value;
  };

  // Afterwards no range straddles `at`. Returns the first that lies past it.
  auto CutAt(uint64_t at) {
    const auto it = ranges_.upper_bound(at);
    if (it != ranges_.end() && it->second.begin < at) {
      ranges_.emplace_hint(it, at, it->second);
      it->second.begin = at;
    }
    return it;
  }

  std::map<uint64_t, Range> ranges_;  // By their ends.
};

}  // namespace hans_npu::sim
