// Faults of one instruction's operands: their values, alignment and overlap.
#include "tests/simulator/kernels/faults.h"

// clang-format off
namespace hans_npu::testing {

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

}  // namespace hans_npu::testing
