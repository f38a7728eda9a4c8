// Flags set wrongly, and kernels that hang or stop.
#include "tests/simulator/kernels/faults.h"

// clang-format off
namespace hans_npu::testing {

CASE(flag_set_twice) {
  SetFlag<HardEvent::V_MTE3>(1);
  if (!FAULTY) WaitFlag<HardEvent::V_MTE3>(1);
  Fence<HardEvent::MTE3_V>();
  SetFlag<HardEvent::V_MTE3>(1);  // <- flag: still set
  WaitFlag<HardEvent::V_MTE3>(1);
}
CASE(set_overtakes_the_last_wait) {
  Fence<HardEvent::V_MTE3>();
  if (!FAULTY) Fence<HardEvent::MTE3_V>();
  Fence<HardEvent::V_MTE3>();  // <- flag: may come before WaitFlag<V_MTE3>
}
CASE(set_overtakes_a_wait_inside_a_call) {
  CreateVecIndex(t.A<int32_t>(), 0, 8);
  if (!FAULTY) Fence<HardEvent::V_S>();
  CreateVecIndex(t.B<int32_t>(), 0, 8);  // <- flag: may come before CreateVecIndex
}
CASE(flag_left_set) {
  SetFlag<HardEvent::V_MTE2>(2);  // <- flag: next kernel
  if (!FAULTY) WaitFlag<HardEvent::V_MTE2>(2);
}
CASE(out_of_event_ids) {
  for (int i = 0; i < 8 + FAULTY; ++i) t.pipe.AllocEventID<HardEvent::S_V>();  // <- flag: ids of its event are taken
}
CASE(cores_leave_atomics_on) {
  SetAtomicAdd<int32_t>();  // <- flag: SetAtomicNone
  if (!FAULTY) SetAtomicNone();
}

CASE(wait_without_set) {
  SetFlag<HardEvent::MTE2_V>(0);
  WaitFlag<HardEvent::MTE2_V>(FAULTY ? 1 : 0);  // <- deadlock: nothing has set
}
CASE(wrapped_wait_without_set) {
  const Event<HardEvent::MTE2_V> loaded;
  if (!FAULTY) loaded.Set();
  loaded.Wait();  // <- deadlock: nothing has set
}
CASE(fault_inside_a_destructor) {
  struct Guard {
    ~Guard() { WaitFlag<HardEvent::V_S>(0); }  // <- deadlock: nothing has set
  } guard;
  if (!FAULTY) SetFlag<HardEvent::V_S>(0);
}
CASE(meeting_without_mixed_cores) {
  if (FAULTY) SyncAll();  // <- deadlock: __mix__(0, 1)
}
CASE(endless_loop) {
  const auto flag = t.A<uint64_t>();
  while (FAULTY) flag.GetValue(0);  // <- deadlock: endless loop
}
CASE(endless_scalar_loop) {
  PipeBarrier<PIPE_V>();  // <- deadlock: never ends
  for (volatile bool again = FAULTY; again;) continue;
}
CASE(cores_miss_a_meeting) {
  if (FAULTY && GetBlockIdx() == 2) return;
  SyncAll();  // <- deadlock: core 2 has returned
}
CASE(cores_meet_once_too_often) {
  SyncAll();
  if (FAULTY && GetBlockIdx() == 3) SyncAll();  // <- deadlock: has returned
}

CASE(trap) {
  if (FAULTY) Trap();  // <- trap: stopped itself
}
CASE(cores_fail_while_others_wait) {
  SyncAll();
  if (FAULTY && GetBlockIdx() == 2) Trap();  // <- trap: on core 2
  SyncAll();
}

}  // namespace hans_npu::testing
