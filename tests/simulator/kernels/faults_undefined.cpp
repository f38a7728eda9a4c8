// Undefined bits that reach an output or steer an instruction.
#include "tests/simulator/kernels/faults.h"

// clang-format off
namespace hans_npu::testing {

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

}  // namespace hans_npu::testing
