// A table, parsed and ready for the vector code.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "op_cpu/dense/planes.h"

namespace hans_npu::cpu::dense {

struct Code {
  Code() = default;
  // Throws CorruptData if the table is longer than `limit`. A stream's header says whether it has
  // an alphabet, and a table outside a stream shows that itself.
  Code(const Layout& layout, const uint8_t* from, uint64_t limit,
       std::optional<bool> has_alphabet = std::nullopt);

  Layout layout{};
  Table table{};
  std::vector<uint8_t> bytes;
  Offsets offsets;
  std::vector<uint8_t> ranks;  // Of each byte in the alphabet, if there is one.
};

}  // namespace hans_npu::cpu::dense
