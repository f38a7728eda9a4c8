// Scalar access to global memory, through a cache that is not coherent.
#include "tests/simulator/kernels/faults.h"

// clang-format off
namespace hans_npu::testing {

static void Clean(const GlobalTensor<float>& at) {
  DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_OUT>(at);
  DataSyncBarrier<MemDsbT::DDR>();
}

CASE(store_left_in_the_cache) {
  t.Gm(1).SetValue(0, 1);  // <- scalar-cache: never written back
  if (!FAULTY) Clean(t.Gm(1));
}
CASE(stale_after_dma) {
  t.Gm(1).GetValue(0);
  DataCopy(t.Gm(1)[8], t.A(), 8);
  Fence<HardEvent::MTE3_S>();
  if (!FAULTY) Clean(t.Gm(1));
  t.Gm(1).GetValue(8);  // <- scalar-cache: cached before DataCopy
}
CASE(dma_misses_a_scalar_store) {
  t.Gm(1).SetValue(0, 1);
  if (!FAULTY) Clean(t.Gm(1));
  Fence<HardEvent::S_MTE2>();
  DataCopy(t.A(), t.Gm(1), 8);  // <- scalar-cache: still holds SetValue
}
CASE(dma_overtakes_a_write_back) {
  t.Gm(1).SetValue(0, 1);
  DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(t.Gm(1));
  if (!FAULTY) DataSyncBarrier<MemDsbT::DDR>();
  Fence<HardEvent::S_MTE2>();
  DataCopy(t.A(), t.Gm(1), 8);  // <- scalar-cache: then DataSyncBarrier
}
CASE(cores_share_a_cache_line) {
  const auto mine = t.Gm(1)[GetBlockIdx() * (FAULTY ? 1 : 16)];
  GlobalTensor<float>(mine).SetValue(0, 1);  // <- scalar-cache: whole 64-byte line
  Clean(mine);
}
CASE(cores_leave_a_line_stale) {
  if (GetBlockIdx() == 1) t.Gm(1).GetValue(0);
  if (GetBlockIdx() == 0) DataCopy(t.Gm(1)[8], t.A(), 8);
  SyncAll();
  if (!FAULTY) Clean(t.Gm(1));
  t.Gm(1).GetValue(8);  // <- scalar-cache: cached before DataCopy
}

}  // namespace hans_npu::testing
