// A heap for bytes that last. In malloc's, each would pin a hole between large temporaries.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "hans_npu/bytes.h"

namespace hans_npu::cpu {

// Ranges of addresses, of which neighbours merge.
class FreeRanges {
 public:
  // Returns the range that `range` became a part of.
  Bytes Add(Bytes range);
  // From the smallest range that has `size` bytes, or null.
  uint8_t* Take(size_t size);
  Bytes TakeAnyRange();
  size_t Total() const { return total_; }

 private:
  void Insert(Bytes range);
  Bytes Erase(std::map<uint8_t*, size_t>::iterator range);

  std::map<uint8_t*, size_t> by_address_;
  std::set<std::pair<size_t, uint8_t*>> by_size_;
  size_t total_ = 0;
};

// Packs blocks end to end, and gives free pages back to the system. One thread at a time.
class LastingHeap {
 public:
  // On a cache line. Throws std::bad_alloc.
  Bytes Allocate(size_t size);
  void Free(Bytes block);

 private:
  FreeRanges resident_;  // Freed lately, and reused without a page fault.
  FreeRanges returned_;
};

}  // namespace hans_npu::cpu
