// Accesses that nothing orders, between pipes and between cores.
#include "tests/simulator/kernels/faults.h"

// clang-format off
namespace hans_npu::testing {

CASE(read_after_write) {
  Adds(t.B(), t.A(), 1.0F, 64);
  if (!FAULTY) PipeBarrier<PIPE_V>();
  Adds(t.Out(), t.B(), 1.0F, 64);  // <- unordered: may still be writing; no PipeBarrier<PIPE_V>
}
CASE(write_after_read) {
  Adds(t.Out(), t.A(), 1.0F, 64);
  if (!FAULTY) Fence<HardEvent::V_MTE2>();
  DataCopy(t.A(), t.Gm(1), 64);  // <- unordered: may still be reading; no V_MTE2 event
}
CASE(two_loads_to_one_place) {
  DataCopy(t.Out(), t.Gm(0), 64);
  if (!FAULTY) PipeBarrier<PIPE_MTE2>();
  DataCopy(t.Out()[56], t.Gm(1), 64);  // <- unordered: no PipeBarrier<PIPE_MTE2>
}
CASE(event_set_too_early) {
  if (FAULTY) SetFlag<HardEvent::MTE2_V>(0);
  DataCopy(t.A(), t.Gm(1), 64);
  if (!FAULTY) SetFlag<HardEvent::MTE2_V>(0);
  WaitFlag<HardEvent::MTE2_V>(0);
  Adds(t.Out(), t.A(), 1.0F, 64);  // <- unordered: no MTE2_V event
}
CASE(broken_chain_of_events) {
  DataCopy(t.A(), t.Gm(0), 64);
  if (!FAULTY) Fence<HardEvent::MTE2_V>();
  Fence<HardEvent::V_MTE3>();
  if (FAULTY) Fence<HardEvent::MTE2_V>();
  DataCopy(t.Gm(1), t.A(), 64);  // <- unordered: no MTE2_MTE3 event
}
CASE(scalar_store_then_vector) {
  t.A().SetValue(5, 1.0F);
  Adds(t.Out(), t.A(), 1.0F, FAULTY ? 6 : 5);  // <- unordered: UB byte 20
}
CASE(vector_then_scalar_load) {
  Duplicate(t.A(), 1.0F, 8);
  FAULTY ? PipeBarrier<PIPE_V>() : Fence<HardEvent::V_S>();
  t.A().GetValue(0);  // <- unordered: no V_S event
}
CASE(reading_back_a_store) {
  DataCopy(t.Gm(1), t.A(), 64);
  if (!FAULTY) Fence<HardEvent::MTE3_MTE2>();
  DataCopy(t.Out(), t.Gm(1), 64);  // <- unordered: argument 1, byte 0
}
CASE(input_queue_straight_to_memory) {
  const auto relay = [&](auto queue) {
    t.pipe.InitBuffer(queue, 1, 32);
    auto tile = queue.template AllocTensor<float>();
    DataCopy(tile, t.Gm(0), 8);
    queue.EnQue(tile);
    tile = queue.template DeQue<float>();
    DataCopy(t.Gm(1), tile, 8);  // <- unordered: no MTE2_MTE3 event
    queue.FreeTensor(tile);
  };
  FAULTY ? relay(TQue<TPosition::VECIN, 1>()) : relay(TQueBind<TPosition::VECIN, TPosition::VECOUT, 1>());
}
CASE(merge_result_read_early) {
  const uint16_t lengths[] = {2, 2, 0, 0};
  MrgSort(t.Out(), {t.A(), t.B(), t.B(), t.B()}, {lengths, true, 3, 1});
  if (!FAULTY) Fence<HardEvent::V_S>();
  uint16_t n[4];
  GetMrgSortResult(n[0], n[1], n[2], n[3]);  // <- unordered: no V_S event
}

CASE(cores_write_the_same_byte) {
  DataCopyPad(t.Gm<uint8_t>(1)[5 * GetBlockIdx()], t.A<uint8_t>(), DataCopyExtParams{1, 5 + FAULTY, 0, 0, 0});  // <- core-race: byte 5, which core 0 writes
}
CASE(cores_read_too_early) {
  DataCopy(t.Gm(1)[8 * GetBlockIdx()], t.A(), 8);  // <- core-race: which core 0 reads
  if (!FAULTY) SyncAll();
  DataCopy(t.B(), t.Gm(1)[8 * ((GetBlockIdx() + 1) % 4)], 8);
}
CASE(cores_read_what_others_add_to) {
  AddAtomically(t.buffers[1], t.A<int32_t>(), 8);
  FAULTY ? PipeBarrier<PIPE_ALL>() : SyncAll();
  if (GetBlockIdx() == 3) DataCopy(t.B(), t.Gm(1), 8);  // <- core-race: which core 2 writes
}

}  // namespace hans_npu::testing
