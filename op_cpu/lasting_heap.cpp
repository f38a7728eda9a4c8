#include "op_cpu/lasting_heap.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <new>

#include "hans_npu/integer.h"
#include "op_cpu/lines.h"

namespace hans_npu::cpu {
namespace {

constexpr size_t kMappingBytes = size_t{64} << 20;
constexpr size_t kMostResidentFreeBytes = size_t{4} << 20;

size_t Footprint(size_t size) { return RoundUp(std::max<size_t>(size, 1), kCacheLineBytes); }

// It is never unmapped: addresses cost nothing, and later blocks use them again.
Bytes Map(size_t least) {
  const size_t size = RoundUp(least, kMappingBytes);
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  // Where huge pages are the default, one block would keep 2 MiB resident.
  madvise(data, size, MADV_NOHUGEPAGE);
  return {static_cast<uint8_t*>(data), size};
}

// The pages that `freed` touches and that lie wholly in `around`.
void ReturnPages(Bytes freed, Bytes around) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const auto start = reinterpret_cast<uintptr_t>(freed.data);
  const auto outer = reinterpret_cast<uintptr_t>(around.data);
  const uintptr_t first = std::max(RoundDown(start, page), RoundUp(outer, page));
  const uintptr_t end =
      std::min(RoundUp(start + freed.size, page), RoundDown(outer + around.size, page));
  if (first < end) madvise(around.data + (first - outer), end - first, MADV_DONTNEED);
}

}  // namespace

Bytes FreeRanges::Add(Bytes range) {
  if (auto next = by_address_.find(range.data + range.size); next != by_address_.end()) {
    range.size += Erase(next).size;
  }
  if (auto after = by_address_.lower_bound(range.data); after != by_address_.begin()) {
    if (auto before = std::prev(after); before->first + before->second == range.data) {
      const Bytes front = Erase(before);
      range = {front.data, front.size + range.size};
    }
  }
  Insert(range);
  return range;
}

uint8_t* FreeRanges::Take(size_t size) {
  const auto fit = by_size_.lower_bound({size, nullptr});
  if (fit == by_size_.end()) return nullptr;
  const Bytes range = Erase(by_address_.find(fit->second));
  if (range.size > size) Insert({range.data + size, range.size - size});
  return range.data;
}

Bytes FreeRanges::TakeAnyRange() { return Erase(by_address_.begin()); }

void FreeRanges::Insert(Bytes range) {
  by_address_.emplace(range.data, range.size);
  by_size_.emplace(range.size, range.data);
  total_ += range.size;
}

Bytes FreeRanges::Erase(std::map<uint8_t*, size_t>::iterator range) {
  const Bytes erased{range->first, range->second};
  by_address_.erase(range);
  by_size_.erase({erased.size, erased.data});
  total_ -= erased.size;
  return erased;
}

Bytes LastingHeap::Allocate(size_t size) {
  const size_t footprint = Footprint(size);
  uint8_t* data = resident_.Take(footprint);
  if (data == nullptr) data = returned_.Take(footprint);
  if (data == nullptr) {
    returned_.Add(Map(footprint));
    data = returned_.Take(footprint);
  }
  return {data, size};
}

void LastingHeap::Free(Bytes block) {
  resident_.Add({block.data, Footprint(block.size)});
  if (resident_.Total() <= kMostResidentFreeBytes) return;
  while (resident_.Total() > 0) {
    const Bytes freed = resident_.TakeAnyRange();
    ReturnPages(freed, returned_.Add(freed));
  }
}

}  // namespace hans_npu::cpu
