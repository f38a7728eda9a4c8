// A faulty kernel for each check. `// <- kind: words` marks the line that must be reported, and
// what must be said. Each kernel is correct when its first argument is 0.
#include "hans_npu/chip.h"
#include "tests/simulator/kernels/cases.h"

// clang-format off
#define FAULTY (t[0] != 0)

namespace hans_npu::testing {

using Input = TQue<TPosition::VECIN, 1>;

// Fields, alignment and bounds.

CASE(too_many_repeats) {
  Adds(t.Out(), t.A(), 1.0F, 64, FAULTY ? 256 : 255, {1, 1, 0, 0});  // <- argument: repeatTime is 256
}
CASE(mask_too_long) {
  Adds(t.Out(), t.A(), 1.0F, FAULTY ? 65 : 64, 1, {});  // <- argument: mask is 65
}
CASE(mask_bits_past_the_lanes) {
  uint64_t mask[] = {1, FAULTY};
  Adds(t.Out(), t.A(), 1.0F, mask, 1, {});  // <- argument: bits past lane 63
}
CASE(stride_too_wide) {
  Add(t.Out(), t.A(), t.B(), 64, 1, {1, 1, 1, 8, FAULTY ? 256 : 255, 8});  // <- argument: repeat stride 256
}
CASE(destination_stride_of_zero) {
  Adds(t.Out(), t.A(), 1.0F, 64, 1, {!FAULTY, 1, 8, 8});  // <- argument: stride of 0
}
CASE(shift_too_far) {
  ShiftLeft(t.Out<uint16_t>(), t.A<uint16_t>(), uint16_t(16 + FAULTY), 16);  // <- argument: shift is 17
}
CASE(ordered_integer_compare) {
  Compare(t.Out<uint8_t>(), t.A<int32_t>(), t.B<int32_t>(), FAULTY ? CMPMODE::LT : CMPMODE::EQ, 64);  // <- argument: only with EQ
}
CASE(missing_rounding_mode) {
  Cast(t.Out<int32_t>(), t.A(), FAULTY ? RoundMode::CAST_NONE : RoundMode::CAST_RINT, 64);  // <- argument: no CAST_NONE
}
CASE(cast_without_scale) {
  if (!FAULTY) SetDeqScale(half(1));
  Cast(t.Out<half>(), t.A<int32_t>(), RoundMode::CAST_NONE, 64);  // <- argument: SetDeqScale
}
CASE(gather_count_wraps) {
  Gather(t.Out(), t.A(), t.B<uint32_t>(), 0, FAULTY ? 16384 : 64);  // <- argument: count is 16384
}
CASE(too_many_bursts) {
  DataCopy(t.Out(), t.Gm(0), {FAULTY ? 4096 : 1, 1, 0, 0});  // <- argument: blockCount is 4096
}
CASE(padding_too_wide) {
  DataCopyPad(t.Out(), t.Gm(0), {1, 4, 0, 0, 0}, {true, 0, 8 + FAULTY, 0});  // <- argument: rightPadding is 9
}
CASE(nan_sort_key) {
  t.A<uint32_t>().SetValue(3, FAULTY ? 0x7FC00000 : 1);
  Fence<HardEvent::S_V>();
  Sort32(t.Out(), t.A(), t.B<uint32_t>(), 1);  // <- argument: NaN
}
CASE(merging_an_unsorted_list) {
  t.A().SetValue(2, FAULTY ? 1 : -1);
  Fence<HardEvent::S_V>();
  const uint16_t lengths[] = {2, 2, 0, 0};
  MrgSort(t.Out(), {t.A(), t.B(), t.B(), t.B()}, {lengths, false, 3, 1});  // <- argument: not in descending order
}
CASE(cube_event_on_a_vector_core) {
  if (FAULTY) Fence<HardEvent::M_FIX>();  // <- argument: has no M pipe
}
CASE(mask_register_form) {
  if (FAULTY) Compare(t.A(), t.B(), CMPMODE::EQ, 64, {});  // <- argument: vendor profile
}
CASE(division_by_zero) {
  t.Out<int32_t>().SetValue(0, 7 / (1 - t[0]));  // <- argument: divides by zero
}
CASE(array_overrun) {
  int32_t values[4] = {1, 2, 3, 4};
  values[3 + t[0] * 100000000] = 0;  // <- overrun: end of an array
  t.Out<int32_t>().SetValue(0, values[t[0]]);
}
CASE(slice_inside_a_block) {
  Add(t.Out(), t.A()[FAULTY ? 4 : 8], t.B(), 8);  // <- alignment: src0 starts at UB byte 16
}
CASE(copy_of_part_of_a_block) {
  DataCopy(t.Out(), t.Gm(0), FAULTY ? 12 : 16);  // <- alignment: not whole blocks
}
CASE(compare_of_part_of_a_repeat) {
  Compare(t.Out<uint8_t>(), t.A(), t.B(), CMPMODE::EQ, FAULTY ? 72 : 64);  // <- alignment: drops the rest
}
CASE(misaligned_gather_offset) {
  t.B<uint32_t>().SetValue(1, FAULTY ? 6 : 8);
  Fence<HardEvent::S_V>();
  Gather(t.Out(), t.A(), t.B<uint32_t>(), 0, 8);  // <- alignment: offset 6
}
CASE(past_the_tensor) {
  Duplicate(t.A(), 0.0F, 2048 + FAULTY);  // <- overrun: tensor ends at 8192
}
CASE(unused_slice_past_the_tensor) {
  t.A()[2047 + FAULTY];  // <- overrun: starts a slice at UB byte 8192
}
CASE(gather_past_the_table) {
  Gather(t.Out(), t.A(), t.B<uint32_t>(), FAULTY ? 8192 : 8188, 8);  // <- overrun: offset 8192
}
CASE(no_room_to_keep_every_lane) {
  uint64_t kept;
  GatherMask(t.Fresh()[2048 - (FAULTY ? 56 : 64)], t.A(), t.B<uint32_t>(), true, 64, {1, 1, 8, 0}, kept);  // <- overrun: tensor ends
}
CASE(past_the_argument) {
  DataCopyPad(t.Gm<uint8_t>(1)[8190], t.A<uint8_t>(), DataCopyExtParams{1, 2 + FAULTY, 0, 0, 0});  // <- overrun: byte 8190 of argument 1
}
CASE(null_argument) {
  if (FAULTY) DataCopy(t.Out(), GlobalAt<float>(nullptr), 8);  // <- overrun: null
}
CASE(past_the_budget) {
  TBuf<> more;
  t.pipe.InitBuffer(more, a2::kUbBudget - 4 * kRegionBytes + FAULTY);  // <- overrun: past the 188160
}
CASE(partial_overlap) {
  Adds(t.Out()[FAULTY ? 8 : 0], t.Out(), 1.0F, 64);  // <- overlap: partly overlaps
}
CASE(reading_an_earlier_repeat) {
  Adds(t.Out()[FAULTY ? 64 : 128], t.Out(), 1.0F, 128);  // <- overlap: earlier repeat
}
CASE(widening_in_place) {
  Cast(t.Out(), FAULTY ? t.Out<half>() : t.A<half>(), RoundMode::CAST_NONE, 64);  // <- overlap: overlaps
}
CASE(gather_in_place) {
  Gather(t.Out(), FAULTY ? t.Out() : t.A(), t.B<uint32_t>(), 0, 8);  // <- overlap: what it gathers
}

// Ordering.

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
  FAULTY ? relay(Input()) : relay(TQueBind<TPosition::VECIN, TPosition::VECOUT, 1>());
}
CASE(merge_result_read_early) {
  const uint16_t lengths[] = {2, 2, 0, 0};
  MrgSort(t.Out(), {t.A(), t.B(), t.B(), t.B()}, {lengths, true, 3, 1});
  if (!FAULTY) Fence<HardEvent::V_S>();
  uint16_t n[4];
  GetMrgSortResult(n[0], n[1], n[2], n[3]);  // <- unordered: no V_S event
}

// Flags.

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
CASE(endless_recursion) {
  const auto descend = [&](const auto& self) -> int { volatile int kept = FAULTY ? self(self) : 0; return kept + 1; };
  PipeBarrier<PIPE_V>();  // <- overrun: overflows the stack
  descend(descend);
}
CASE(trap) {
  if (FAULTY) Trap();  // <- trap: stopped itself
}

// Undefined bytes.

CASE(storing_what_was_never_written) {
  DataCopy(t.Gm(1), FAULTY ? t.Fresh() : t.A(), 8);  // <- undefined: 32 undefined bytes at argument 1, byte 0
}
CASE(undefined_through_arithmetic) {
  Add(t.B(), t.A(), t.Fresh(), 64);
  Fence<HardEvent::V_MTE3>();
  DataCopy(t.Gm(1), t.B(), 64);  // <- undefined: come from Add
  PipeBarrier<PIPE_MTE3>();
  if (!FAULTY) DataCopy(t.Gm(1), t.A(), 64);
}
CASE(undefined_bits_not_masked_off) {
  Duplicate(t.A<uint16_t>(), uint16_t(FAULTY ? 0x01FF : 0x00FF), 16);
  PipeBarrier<PIPE_V>();
  And(t.B<uint16_t>(), t.A<uint16_t>(), t.Fresh<uint16_t>(), 16);
  PipeBarrier<PIPE_V>();
  ShiftRight(t.B<uint16_t>(), t.B<uint16_t>(), uint16_t{8}, 16);
  Fence<HardEvent::V_MTE3>();
  DataCopy(t.Gm(1), t.B(), 8);  // <- undefined: come from ShiftRight
}
CASE(undefined_lane_selected) {
  Duplicate(t.B<uint16_t>(), uint16_t(FAULTY ? 0xFFFB : 0xFFFF), 16);
  PipeBarrier<PIPE_V>();
  Select(t.A(), t.B<uint8_t>(), t.A(), t.Fresh(), SELMODE::VSEL_TENSOR_TENSOR_MODE, 8);
  Fence<HardEvent::V_MTE3>();
  DataCopy(t.Gm(1), t.A(), 8);  // <- undefined: 4 undefined bytes at argument 1, byte 8
}
CASE(filler_of_a_padded_load) {
  DataCopyPad(t.A(), t.Gm(0), {1, 20, 0, 0, 0}, {true, 0, !FAULTY, 0});
  Fence<HardEvent::MTE2_MTE3>();
  DataCopy(t.Gm(1), t.A(), 8);  // <- undefined: 12 undefined bytes
}
CASE(lanes_after_those_kept) {
  uint64_t kept;
  GatherMask(t.A(), t.Out(), t.B<uint32_t>(), true, 64, {1, 1, 8, 0}, kept);
  Fence<HardEvent::V_MTE3>();
  DataCopyPad(t.Gm(1), t.A(), DataCopyExtParams(1, 4 * (kept + FAULTY), 0, 0, 0));  // <- undefined: come from GatherMask
}
CASE(undefined_through_global_memory) {
  DataCopy(t.Gm(0), FAULTY ? t.Fresh() : t.B(), 8);
  Fence<HardEvent::MTE3_MTE2>();
  DataCopy(t.A(), t.Gm(0), 8);
  Fence<HardEvent::MTE2_S>();
  t.A().GetValue(0);  // <- undefined: from DataCopy
}
CASE(undefined_gather_offset) {
  Gather(t.Out(), t.A(), FAULTY ? t.Fresh<uint32_t>() : t.B<uint32_t>(), 0, 8);  // <- undefined: could point anywhere
}
CASE(undefined_pattern) {
  uint64_t kept;
  GatherMask(t.A(), t.Out(), FAULTY ? t.Fresh<uint32_t>() : t.B<uint32_t>(), true, 5, {1, 1, 8, 0}, kept);  // <- undefined: pattern
}

// Queues.

CASE(queue_without_buffers) {
  Input queue;
  if (!FAULTY) t.pipe.InitBuffer(queue, 1, 32);
  auto tile = queue.AllocTensor<float>();  // <- queue: InitBuffer
  queue.FreeTensor(tile);
}
CASE(tensor_never_allocated) {
  Duplicate(FAULTY ? LocalTensor<float>() : t.Out(), 0.0F, 8);  // <- queue: never allocated
}
CASE(more_tensors_than_buffers) {
  Input queue;
  t.pipe.InitBuffer(queue, FAULTY ? 1 : 2, 32);
  auto first = queue.AllocTensor<float>();
  auto second = queue.AllocTensor<float>();  // <- queue: are in use
  queue.FreeTensor(first);
  queue.FreeTensor(second);
}
CASE(deeper_than_the_queue) {
  Input queue;
  t.pipe.InitBuffer(queue, 2, 32);
  for (int i = 0; i < 1 + FAULTY; ++i) queue.EnQue(queue.AllocTensor<float>());  // <- queue: full
  auto tile = queue.DeQue<float>();
  queue.FreeTensor(tile);
}
CASE(empty_queue) {
  Input queue;
  t.pipe.InitBuffer(queue, 1, 32);
  if (!FAULTY) queue.EnQue(queue.AllocTensor<float>());
  auto tile = queue.DeQue<float>();  // <- queue: empty
  queue.FreeTensor(tile);
}
CASE(use_after_free) {
  Input queue;
  t.pipe.InitBuffer(queue, 1, 32);
  auto tile = queue.AllocTensor<float>();
  if (FAULTY) queue.FreeTensor(tile);
  Duplicate(tile, 0.0F, 8);  // <- queue: after it was freed
  queue.FreeTensor(tile);
}
CASE(use_while_queued) {
  Input queue;
  t.pipe.InitBuffer(queue, 1, 32);
  auto tile = queue.AllocTensor<float>();
  queue.EnQue(tile);
  if (!FAULTY) tile = queue.DeQue<float>();
  Duplicate(tile, 0.0F, 8);  // <- queue: between EnQue and DeQue
  queue.FreeTensor(tile);
}
CASE(freed_twice) {
  Input queue;
  t.pipe.InitBuffer(queue, 1, 32);
  auto tile = queue.AllocTensor<float>();
  for (int i = 0; i < 1 + FAULTY; ++i) queue.FreeTensor(tile);  // <- queue: freed already
}
CASE(never_freed) {
  Input queue;
  t.pipe.InitBuffer(queue, 1, 32);
  auto tile = queue.AllocTensor<float>();  // <- queue: never freed
  if (!FAULTY) queue.FreeTensor(tile);
}
CASE(freed_to_the_wrong_queue) {
  Input queue, other;
  t.pipe.InitBuffer(queue, 1, 32);
  t.pipe.InitBuffer(other, 1, 32);
  auto tile = queue.AllocTensor<float>();
  (FAULTY ? other : queue).FreeTensor(tile);  // <- queue: not come from this queue
}
CASE(too_many_queue_buffers) {
  Input queue;
  t.pipe.InitBuffer(queue, 8 + FAULTY, 32);  // <- queue: 9 queue buffers
}
CASE(second_pipe) {
  if (FAULTY) TPipe another;  // <- queue: another TPipe
}

// The scalar cache.

void Clean(const GlobalTensor<float>& at) {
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

// These run on four cores.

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
  if (GetBlockIdx() == 3) DataCopy(t.B(), t.Gm(1), 8);  // <- core-race: which core 0 writes
}
CASE(cores_leave_atomics_on) {
  SetAtomicAdd<int32_t>();  // <- flag: SetAtomicNone
  if (!FAULTY) SetAtomicNone();
}
CASE(cores_miss_a_meeting) {
  if (FAULTY && GetBlockIdx() == 2) return;
  SyncAll();  // <- deadlock: core 2 has returned
}
CASE(cores_meet_once_too_often) {
  SyncAll();
  if (FAULTY && GetBlockIdx() == 3) SyncAll();  // <- deadlock: has returned
}
CASE(cores_fail_while_others_wait) {
  SyncAll();
  if (FAULTY && GetBlockIdx() == 2) Trap();  // <- trap: on core 2
  SyncAll();
}

}  // namespace hans_npu::testing
