// The encoder's and the decoder's work on a run of pieces.
#pragma once

#include <cstdint>

#include "op_cpu/flat/stream.h"
#include "op_cpu/path.h"

namespace hans_npu::cpu::flat {

// Rows of the matrix, and where the first of them goes.
struct Rows {
  Run run;
  uint8_t* out;
};

HANS_NPU_DECLARE_PER_PATH(
    // Writes the sides from `side_at` on, and returns where they end.
    uint64_t EncodePieces(const Layout& layout, const uint8_t* matrix, Run pieces, uint8_t* stream,
                          uint64_t side_at);
    // Decodes what the pieces hold of the rows.
    void DecodePieces(const Stream& stream, Run pieces, Rows rows);)

}  // namespace hans_npu::cpu::flat
