// What placing the blocks needs of an encoder's map of UB.
#pragma once

#include <cstdint>

#include "hans_npu/dense_plan.h"
#include "op_kernel/common/ub.h"

namespace hans_npu::dense {

// A slab moves into the stream through two slots of this size.
constexpr uint32_t kRelayBytes = 2 * kBlockWords;

// What the scalar unit writes or reads.
template <typename Previous>
struct Ledger {
  using OwnSize = Region<uint64_t, 1, Previous>;
  using SlabSizes = Region<uint64_t, kMaxEncodeCores, OwnSize>;
  using IndexEntries = Region<uint64_t, kMaxShareBlocks, SlabSizes>;
  using Header = Region<uint64_t, kHeaderBytes / sizeof(uint64_t), IndexEntries>;
  using Padding = Region<uint64_t, 1, Header>;
  using StreamSize = Region<uint64_t, 1, Padding>;
};

}  // namespace hans_npu::dense
