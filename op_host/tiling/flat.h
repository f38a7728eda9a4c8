// Shares the flat codec's work among vector cores. Each function throws std::invalid_argument for a
// problem or a chip that the kernels cannot serve.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/flat_plan.h"
#include "op_host/tiling/launch.h"

namespace hans_npu::flat {

Layout LayoutForKernels(uint64_t rows, uint64_t columns);

// Takes x, stream, size and workspace.
Launch TileEncode(const Chip& chip, uint64_t rows, uint64_t columns);

// These two take stream, indices, out and status. A range has no indices.
Launch TileDecode(const Chip& chip, uint64_t rows, uint64_t columns, uint64_t stream_bytes,
                  uint64_t first_row, uint64_t count);
Launch TileGather(const Chip& chip, uint64_t rows, uint64_t columns, uint64_t stream_bytes,
                  uint64_t indices);

}  // namespace hans_npu::flat
