// A caller's buffer in host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace hans_npu {

struct Bytes {
  uint8_t* data = nullptr;
  size_t size = 0;
};

inline bool Holds(Bytes bytes, uint64_t count, uint64_t bytes_each) {
  uint64_t needed = 0;
  return !__builtin_mul_overflow(count, bytes_each, &needed) && bytes.size == needed;
}

// Streams promise no alignment. Every supported host is little-endian.
template <typename T>
inline T LoadUnaligned(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <typename T>
inline void StoreUnaligned(void* to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

}  // namespace hans_npu
