// The start of the encoder's map of UB. A chip's steps add their own regions.
#pragma once

#include <cstdint>

#include "hans_npu/flat_plan.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/flat/tile.h"

namespace hans_npu::flat::encoding {

// What becomes of a tile, in words from the start of its slot. Each plane has room for a whole
// band.
constexpr uint32_t kBodyPart = 0;
constexpr uint32_t kSidePart = kBodyPart + kTileBodyWords;
constexpr uint32_t kBasesPart = kSidePart + kTileSideWords;
constexpr uint32_t kEntryPart = kBasesPart + kLineWords;
constexpr uint32_t kOutputWords = kEntryPart + kLineWords;

// A tile's values lie row by row, with no gaps.
using Inputs = Region<uint16_t, 2 * kTileValues, UbStart>;
using Outputs = Region<uint16_t, 2 * kOutputWords, Inputs>;
using OwnSideBytes = Region<uint64_t, 1, Outputs>;
using AllSideBytes = Region<uint64_t, kMaxEncodeCores, OwnSideBytes>;
using HeaderWords = Region<uint64_t, kHeaderBytes / sizeof(uint64_t), AllSideBytes>;
using SizeWord = Region<uint64_t, 1, HeaderWords>;
using Zeros = Region<uint64_t, kBodyAlignment / sizeof(uint64_t), SizeWord>;
using Shared = Zeros;

}  // namespace hans_npu::flat::encoding
