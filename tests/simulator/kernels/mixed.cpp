// Correct mixed kernels, for the tests of their results and their cost.
#include "tests/simulator/kernels/cases.h"

namespace hans_npu::testing {

// Each core stores its indices in a cache line of its own.
CASE(mixed_indices) {
  const int64_t indices[] = {GetBlockIdx(), GetBlockNum(), GetSubBlockIdx(), GetTaskRatio()};
  const int64_t row = ASCEND_IS_AIC ? 3 * GetBlockIdx() : GetBlockIdx() + GetBlockIdx() / 2 + 1;
  GlobalTensor<int64_t> out = t.Gm<int64_t>(2)[row * 8];
  for (int i = 0; i < 4; ++i) out.SetValue(i, indices[i]);
  DataCacheCleanAndInvalid<int64_t, CacheLine::SINGLE_CACHE_LINE>(out);
}

// The vector cores pass t[1] tiles to their cube core, through a ring of t[0] slots in buffer 1.
CASE(mixed_ring) {
  const int64_t slots = t[0];
  const int64_t tiles = t[1];
  const int64_t group = GetBlockIdx() / GetTaskRatio();
  const auto slot = [&](int64_t tile) {
    return t.Gm<uint8_t>(1)[(group * slots + tile % slots) * 2 * kRegionBytes];
  };
  for (int64_t tile = 0; tile < tiles; ++tile) {
    if ASCEND_IS_AIV {
      if (tile >= slots) CrossCoreWaitFlag(1);
      DataCopy(slot(tile)[GetSubBlockIdx() * kRegionBytes], t.A<uint8_t>(), kRegionBytes);
      CrossCoreSetFlag<2, PIPE_MTE3>(0);
    } else {
      CrossCoreWaitFlag(0);
      DataCopy(t.L1<uint8_t>()[tile % slots * 2 * kRegionBytes], slot(tile), 2 * kRegionBytes);
      if (tile + slots < tiles) CrossCoreSetFlag<2, PIPE_MTE2>(1);
    }
  }
}

CASE(mixed_meeting) { SyncAll<false>(); }

}  // namespace hans_npu::testing
