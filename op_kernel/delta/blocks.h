// A core's share of a buffer's blocks, and their way to the fingerprint.
#pragma once

#include <cstdint>

#include "hans_npu/delta_format.h"
#include "hans_npu/split.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/delta/bits.h"

namespace hans_npu::delta {

using fingerprint::kBlockRows;
using fingerprint::kRowBytes;
using fingerprint::kRowLanes;

// The sums that FitList takes. They mean nothing if there are too many changes to list.
struct Survey {
  uint32_t count;
  uint32_t gap_lengths;
  uint32_t step_lengths;
};

__aicore__ inline Share BlocksOfCore(uint64_t blocks, uint32_t cores) {
  return ShareOf({blocks, 1, cores, 1}, AscendC::GetBlockIdx());
}

// Adds this core's share of the blocks of `bytes`, which pass through a ring.
template <typename Summer>
__aicore__ inline void AddShare(Summer& summer, InputRing<uint8_t>& ring, GM_ADDR from,
                                uint64_t bytes, uint32_t cores) {
  const Share share = BlocksOfCore(BlockCount(bytes), cores);
  for (uint64_t next = share.begin; next <= share.end; ++next) {
    if (next < share.end) Load(ring, from + next * kBlockBytes, BytesInBlock(bytes, next));
    if (next == share.begin) continue;
    const Room block = ring.BeginUse();
    const uint32_t size = BytesInBlock(bytes, next - 1);
    Summer::Pad(block, size);
    summer.Add(block, size, next - 1);
    ring.EndUse();
  }
}

}  // namespace hans_npu::delta
