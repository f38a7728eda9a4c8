// How a run of items is shared among cores and cut into tiles. SplitWork, on the host, makes one.
#pragma once

#include <cstdint>

#include "hans_npu/integer.h"
#include "hans_npu/portable.h"

namespace hans_npu {

struct Split {
  uint64_t total;
  uint64_t grain;  // Every share and every tile starts at a multiple of this.
  uint32_t cores;  // At least one. None is idle unless total is 0.
  uint32_t tile;   // Items in one turn of a core's loop: a multiple of grain.
};

// The items [begin, end).
struct Share {
  uint64_t begin;
  uint64_t end;
};

// Shares differ by at most one grain. Cores past split.cores get nothing.
HANS_NPU_SHARED Share ShareOf(const Split& split, uint32_t core) {
  if (core >= split.cores) return {split.total, split.total};
  const uint64_t grains = CeilDiv(split.total, split.grain);
  const uint64_t each = grains / split.cores;
  const uint64_t longer = grains % split.cores;
  const uint64_t first = core * each + Lesser<uint64_t>(core, longer);
  const uint64_t last = first + each + (core < longer);
  return {first * split.grain, last == grains ? split.total : last * split.grain};
}

// for (uint64_t at = share.begin; at < share.end; at += split.tile) handles this many items.
HANS_NPU_SHARED uint32_t TileAt(const Split& split, const Share& share, uint64_t at) {
  return static_cast<uint32_t>(Lesser<uint64_t>(split.tile, share.end - at));
}

}  // namespace hans_npu
