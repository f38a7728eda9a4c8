// A table, parsed and ready for the vector code.
#pragma once

#include <cstdint>
#include <vector>

#include "op_cpu/dense/planes.h"

namespace hans_npu::cpu::dense {

struct Code {
  Code() = default;
  // Throws CorruptData if the table is longer than `limit`.
  Code(const Layout& layout, const uint8_t* from, uint64_t limit);

  Layout layout{};
  Table table{};
  std::vector<uint8_t> bytes;
  Offsets offsets;
};

}  // namespace hans_npu::cpu::dense
