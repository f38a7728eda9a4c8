// Codes one plane of one block.
#pragma once

#include <cstdint>

#include "op_cpu/dense/planes.h"
#include "op_cpu/path.h"

namespace hans_npu::cpu::dense {

// A plane or a tier's entries, with room for vector code to run past the end.
struct alignas(64) List {
  uint8_t bytes[kBlockWords + 128];
};

struct TierLists {
  List even;
  List odd;
};

struct WrittenSection {
  Mode mode;
  uint32_t bytes;
};

// `table` is the bytes that `code` was parsed from. EncodeSection writes at most `words` bytes,
// and `ranks` is null without an alphabet.
// DecodeTiers takes a tiered section that ParseSection accepted, and is false if it is corrupt.
HANS_NPU_DECLARE_PER_PATH(WrittenSection EncodeSection(const PlaneCode& code, const uint8_t* table,
                                                       const uint8_t* ranks, const List& plane,
                                                       uint32_t words, uint8_t* to,
                                                       TierLists& lists, Upcoming& upcoming);
                          bool DecodeTiers(const PlaneCode& code, const uint8_t* table,
                                           const Section& section, const uint8_t* from, List& plane,
                                           List& spare, Upcoming& upcoming);)

}  // namespace hans_npu::cpu::dense
