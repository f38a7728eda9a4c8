// Shares the dense codec's work among vector cores. Each function throws std::invalid_argument for
// a problem or a chip that the kernels cannot serve.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/dense_format.h"
#include "op_host/tiling/launch.h"

namespace hans_npu::dense {

// Takes x, table, stream, size and workspace.
Launch TileEncode(const Chip& chip, const Layout& layout, uint64_t words);

// These two take stream, indices, out, workspace and status. A range has no indices.
Launch TileDecode(const Chip& chip, const Layout& layout, uint64_t stream_bytes,
                  uint64_t first_word, uint64_t words);
Launch TileGather(const Chip& chip, const Layout& layout, uint64_t stream_bytes, uint64_t rows,
                  uint64_t row_words, uint64_t indices);

}  // namespace hans_npu::dense
