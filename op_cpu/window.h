// A moving view of a stream that is not in memory, small enough to stay in the cache between being
// fetched, checked and decoded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "hans_npu/bytes.h"

namespace hans_npu::cpu {

// Where streams come from. They are fetched in whole chunks, of which a stream's last may be short.
struct Supply {
  uint64_t chunk_bytes;
  // Fills `into` with the stream's bytes from `at`, or throws. Several threads call it at once.
  std::function<void(size_t stream, uint64_t at, Bytes into)> fetch;
};

class Window {
 public:
  void Open(const Supply& supply, size_t stream, uint64_t stream_bytes);
  // Chunks past this byte are fetched only when they are asked for.
  void ReadAheadTo(uint64_t end) { wanted_end_ = end; }
  // The bytes [begin, end), which must lie in the stream. They last until the next call.
  uint8_t* Cover(uint64_t begin, uint64_t end);

 private:
  const Supply* supply_ = nullptr;
  size_t stream_ = 0;
  uint64_t stream_bytes_ = 0;
  uint64_t wanted_end_ = 0;
  uint64_t begin_ = 0;  // The stream's bytes [begin_, end_) are at the front of the memory.
  uint64_t end_ = 0;
  std::unique_ptr<uint8_t[]> memory_;
  uint64_t capacity_ = 0;
};

}  // namespace hans_npu::cpu
