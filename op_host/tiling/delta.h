// Launches of the delta kernels, for a tensor of `bytes`.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/delta_plan.h"
#include "op_host/tiling/launch.h"

namespace hans_npu::delta {

Launch TileFingerprint(const Chip& chip, uint64_t bytes);
Launch TileEncode(const Chip& chip, const Layout& layout, uint64_t bytes);
Launch TileDecode(const Chip& chip, const Layout& layout, uint64_t bytes, uint64_t stream_bytes,
                  Task task, bool in_place);

}  // namespace hans_npu::delta
