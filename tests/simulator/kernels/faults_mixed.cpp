// Cube cores and vector cores in one launch, and the flags between them.
#include "tests/simulator/kernels/faults.h"

// clang-format off
namespace hans_npu::testing {
namespace {

constexpr uint32_t kHalfTile = 64;

// A group's tile in buffer 1, and one vector core's half of it.
GlobalTensor<float> Tile(const Bench& t) { return t.Gm(1)[GetBlockIdx() * 2 * kHalfTile]; }
GlobalTensor<float> Half(const Bench& t) { return t.Gm(1)[GetBlockIdx() * kHalfTile]; }

}  // namespace

CASE(mixed_flag_on_the_wrong_pipe) {
  if ASCEND_IS_AIV {
    DataCopy(Half(t), t.A(), kHalfTile);
    FAULTY ? CrossCoreSetFlag<2, PIPE_V>(0) : CrossCoreSetFlag<2, PIPE_MTE3>(0);
  } else {
    CrossCoreWaitFlag(0);
    DataCopy(t.L1(), Tile(t), 2 * kHalfTile);  // <- core-race: which vector core 0 writes
  }
}
CASE(mixed_slot_filled_again_too_soon) {
  for (int round = 0; round < 2; ++round) {
    if ASCEND_IS_AIV {
      DataCopy(Half(t), t.A(), kHalfTile);  // <- core-race: which cube core 0 reads
      CrossCoreSetFlag<2, PIPE_MTE3>(0);
      CrossCoreWaitFlag(1);
    } else {
      CrossCoreWaitFlag(0);
      if (FAULTY) CrossCoreSetFlag<2, PIPE_MTE2>(1);
      DataCopy(t.L1()[round * 2 * kHalfTile], Tile(t), 2 * kHalfTile);
      if (!FAULTY) CrossCoreSetFlag<2, PIPE_MTE2>(1);
    }
  }
}
CASE(mixed_one_of_two_readers_is_not_awaited) {
  if ASCEND_IS_AIC {
    DataCopy(t.L1(), t.Gm(1), 64);
    if (!FAULTY) CrossCoreSetFlag<0, PIPE_MTE2>(1), CrossCoreWaitFlag(1);
    CrossCoreSetFlag<2, PIPE_MTE2>(0);
  } else {
    CrossCoreWaitFlag(0);
    if (GetBlockIdx() == 3) DataCopy(t.Gm(1), t.A(), 64);  // <- core-race: which cube core 0 reads
  }
}
CASE(mixed_vector_cores_swap_halves) {
  if ASCEND_IS_AIC return;
  DataCopy(Half(t), t.A(), kHalfTile);
  FAULTY ? CrossCoreSetFlag<1, PIPE_MTE2>(0) : CrossCoreSetFlag<1, PIPE_MTE3>(0);
  CrossCoreWaitFlag(0);
  DataCopy(t.B(), t.Gm(1)[(GetBlockIdx() ^ 1) * kHalfTile], kHalfTile);  // <- core-race: which vector core 1 writes
}
CASE(mixed_meeting_without_the_cube_cores) {
  if ASCEND_IS_AIC DataCopy(t.L1(), t.Gm(1), 64);
  if (!FAULTY) SyncAll<false>();
  if ASCEND_IS_AIC return;
  SyncAll();
  if (GetBlockIdx() == 0) DataCopy(t.Gm(1), t.A(), 64);  // <- core-race: which cube core 1 reads
}
CASE(mixed_cube_core_joins_the_vector_cores_meeting) {
  if (FAULTY || ASCEND_IS_AIV) SyncAll();  // <- deadlock: is for vector cores alone
}
CASE(mixed_idle_vector_core_does_not_signal) {
  if ASCEND_IS_AIC CrossCoreWaitFlag(3);  // <- deadlock: waits for id 3
  else if (GetSubBlockIdx() == 0 || !FAULTY) CrossCoreSetFlag<2, PIPE_MTE3>(3);
}
CASE(mixed_flag_left_set) {
  if ASCEND_IS_AIC CrossCoreSetFlag<2, PIPE_MTE2>(3);  // <- flag: not every core waits for it (id 3)
  else if (GetSubBlockIdx() == 0 || !FAULTY) CrossCoreWaitFlag(3);
}
CASE(mixed_flag_set_by_one_vector_core) {
  if (FAULTY && GetSubBlockIdx() == 1) CrossCoreSetFlag<2, PIPE_MTE3>(3);  // <- flag: another core never sets it
}
CASE(mixed_counter_overflows) {
  for (int set = 1; set <= 20; ++set) {
    if ASCEND_IS_AIV CrossCoreSetFlag<2, PIPE_MTE3>(0);  // <- flag: a counter holds 15
    else CrossCoreWaitFlag(0);
    if (set != (FAULTY ? 16 : 15)) continue;
    ASCEND_IS_AIC ? CrossCoreSetFlag<2, PIPE_MTE2>(1) : CrossCoreWaitFlag(1);
  }
}
CASE(mixed_sets_on_two_pipes_overtake) {
  if ASCEND_IS_AIC return CrossCoreWaitFlag(0), CrossCoreWaitFlag(0);
  DataCopy(Half(t), t.A(), kHalfTile);
  CrossCoreSetFlag<2, PIPE_MTE3>(0);
  if (!FAULTY) Fence<HardEvent::MTE3_V>();
  CrossCoreSetFlag<2, PIPE_V>(0);  // <- flag: may overtake CrossCoreSetFlag
}
CASE(mixed_id_changes_mode_too_soon) {
  if ASCEND_IS_AIC return CrossCoreSetFlag<2, PIPE_MTE2>(0);
  if (!FAULTY) CrossCoreWaitFlag(0);
  CrossCoreSetFlag<1, PIPE_MTE3>(0);  // <- flag: uses id 0 in another mode
  if (FAULTY) CrossCoreWaitFlag(0);
  CrossCoreWaitFlag(0);
}
CASE(mixed_id_too_large) {
  ASCEND_IS_AIC ? CrossCoreSetFlag<2, PIPE_M>(15 + FAULTY) : CrossCoreWaitFlag(15);  // <- argument: the id is 16
}
CASE(mixed_id_of_sync_all) {
  ASCEND_IS_AIC ? CrossCoreSetFlag<2, PIPE_M>(10 + FAULTY) : CrossCoreWaitFlag(10);  // <- flag: id 11 belongs to SyncAll
}
CASE(mixed_mode_1_on_a_cube_core) {
  if (FAULTY || ASCEND_IS_AIV) CrossCoreSetFlag<1, PIPE_MTE2>(0), CrossCoreWaitFlag(0);  // <- argument: mode 1 is for vector cores
}
CASE(mixed_mode_4_on_an_a2) {
  if (FAULTY) CrossCoreSetFlag<4, PIPE_MTE2>(0);  // <- argument: only the 950 has mode 4
}
CASE(mixed_flags_without_their_address) {
  if (FAULTY) SetSyncBaseAddr(0);
  ASCEND_IS_AIC ? CrossCoreSetFlag<2, PIPE_M>(0) : CrossCoreWaitFlag(0);  // <- flag: before SetSyncBaseAddr
}
CASE(flag_in_a_vector_kernel) {
  if (FAULTY) CrossCoreSetFlag<0, PIPE_MTE3>(0);  // <- deadlock: needs a kernel declared __mix__(1, 2) or
}
CASE(mixed_flag_does_not_cover_a_scalar_store) {
  if ASCEND_IS_AIV {
    if (FAULTY && GetBlockIdx() == 0) {
      t.Gm(1).SetValue(0, 1.0F);
      DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(t.Gm(1));
    }
    return CrossCoreSetFlag<2, PIPE_MTE3>(0);
  }
  CrossCoreWaitFlag(0);
  DataCopy(t.L1(), Tile(t), 64);  // <- scalar-cache: which vector core 0 writes
}
CASE(mixed_flag_does_not_refresh_the_scalar_cache) {
  if ASCEND_IS_AIV {
    CrossCoreWaitFlag(1);
    DataCopy(Half(t), t.A(), kHalfTile);
    return CrossCoreSetFlag<2, PIPE_MTE3>(0);
  }
  Tile(t).GetValue(0);
  CrossCoreSetFlag<2, PIPE_MTE2>(1);
  CrossCoreWaitFlag(0);
  if (!FAULTY) DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(Tile(t));
  Tile(t).GetValue(0);  // <- scalar-cache: from a line cached before DataCopy
}

}  // namespace hans_npu::testing
