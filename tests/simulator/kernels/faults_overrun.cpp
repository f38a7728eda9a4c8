// Accesses past the end of something.
#include "hans_npu/chip.h"
#include "tests/simulator/kernels/faults.h"

// clang-format off
namespace hans_npu::testing {

CASE(array_overrun) {
  int32_t values[4] = {1, 2, 3, 4};
  values[3 + t[0] * 100000000] = 0;  // <- overrun: end of an array
  t.Out<int32_t>().SetValue(0, values[t[0]]);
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
CASE(endless_recursion) {
  const auto descend = [&](const auto& self) -> int { volatile int kept = FAULTY ? self(self) : 0; return kept + 1; };
  PipeBarrier<PIPE_V>();  // <- overrun: overflows the stack
  descend(descend);
}

}  // namespace hans_npu::testing
