// A stream's header on the host: a private copy, so that it cannot change once it is checked.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <utility>

#include "hans_npu/bytes.h"
#include "hans_npu/hans_format.h"

namespace hans_npu::cpu::hans {

using Header = std::array<uint32_t, hans_npu::hans::kHeaderWords>;

// The sum of a per-core word over the cores before `core`.
inline uint64_t SumBefore(const Header& header, uint32_t first_word, uint32_t core) {
  const uint32_t* first = header.data() + first_word;
  return std::accumulate(first, first + core, uint64_t{0});
}

// Throws CorruptData unless it describes `values` values within buffers of these sizes.
Header ReadHeader(Bytes fixed, uint64_t var_bytes, uint64_t values, bool reshuff);

// The bytes that a stream holds in fixed, header included, and in var. Reads only the header.
std::pair<uint64_t, uint64_t> UsedBytes(Bytes header);

}  // namespace hans_npu::cpu::hans
