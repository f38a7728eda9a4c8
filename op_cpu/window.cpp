#include "op_cpu/window.h"

#include <algorithm>
#include <cstring>

#include "hans_npu/integer.h"

namespace hans_npu::cpu {
namespace {

constexpr uint64_t kAheadBytes = uint64_t{1} << 20;

}  // namespace

void Window::Open(const Supply& supply, size_t stream, uint64_t stream_bytes) {
  supply_ = &supply;
  stream_ = stream;
  stream_bytes_ = stream_bytes;
  wanted_end_ = begin_ = end_ = 0;
}

uint8_t* Window::Cover(uint64_t begin, uint64_t end) {
  if (begin < begin_ || end > end_) {
    const uint64_t chunk = supply_->chunk_bytes;
    const uint64_t kept = begin >= begin_ && begin < end_ ? end_ - begin : 0;
    const uint64_t from = kept != 0 ? end_ : RoundDown(begin, chunk);
    const uint64_t ahead = std::min(from + kAheadBytes, wanted_end_);
    const uint64_t to = std::min(RoundUp(std::max(end, ahead), chunk), stream_bytes_);
    const uint8_t* const tail = memory_.get() + (end_ - begin_ - kept);
    std::unique_ptr<uint8_t[]> outgrown;
    if (kept + to - from > capacity_) {
      outgrown = std::move(memory_);
      capacity_ = kept + to - from + chunk;  // The next call may keep more.
      memory_.reset(new uint8_t[capacity_]);
    }
    if (kept != 0) std::memmove(memory_.get(), tail, kept);
    begin_ = end_ = 0;  // In case fetching fails.
    supply_->fetch(stream_, from, {memory_.get() + kept, to - from});
    begin_ = from - kept;
    end_ = to;
  }
  return memory_.get() + (begin - begin_);
}

}  // namespace hans_npu::cpu
