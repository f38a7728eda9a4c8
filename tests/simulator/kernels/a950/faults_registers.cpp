// Vector functions.
#include "tests/simulator/kernels/a950/registers.h"

// clang-format off
namespace hans_npu::testing {

FUNCTION_CASE(load_after_store) {
  StoreAlign(At(t, kOut), x, all);
  if (!FAULTY) LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>();
  LoadAlign(y, At(t, kOut));  // <- unordered: no LocalMemBar<VEC_STORE, VEC_LOAD>
}
FUNCTION_CASE(store_after_load) {
  FAULTY ? Duplicate(y, 1) : Adds(y, x, 1, all);
  StoreAlign(At(t, kA), y, all);  // <- unordered: no LocalMemBar<VEC_LOAD, VEC_STORE>
}
FUNCTION_CASE(barrier_of_the_wrong_kind) {
  Duplicate(y, 1);
  StoreAlign(At(t, kOut), x, all);
  FAULTY ? LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>() : LocalMemBar<MemType::VEC_STORE, MemType::VEC_STORE>();
  StoreAlign(At(t, kOut) + 8, y, all);  // <- unordered: no LocalMemBar<VEC_STORE, VEC_STORE>
}
FUNCTION_CASE(load_into_another_register) {
  StoreAlign(At(t, kOut), x, all);
  LoadAlign(FAULTY ? y : x, At(t, kOut));  // <- unordered: may still be writing
}
CASE(function_reads_a_copy_too_early) {
  DataCopy(t.A(), t.Gm(1), 64);
  if (!FAULTY) Fence<HardEvent::MTE2_V>();
  InFunction([&] { RegTensor<uint32_t> x; LoadAlign(x, At(t, kA)); });  // <- unordered: no MTE2_V event
}
FUNCTION_CASE(post_is_missing) {
  UnalignRegForStore held;
  uint32_t* out = At(t, kOut);
  StoreUnAlign(out, x, held, 11);  // <- register: leaves its last 12 bytes
  if (!FAULTY) StoreUnAlignPost(out, held, 0);
}
FUNCTION_CASE(unaligned_store_jumps) {
  UnalignRegForStore held;
  uint32_t* out = At(t, kOut);
  StoreUnAlign(out, x, held, 3);
  if (!FAULTY) StoreUnAlignPost(out, held, 0);
  out += 100;
  StoreUnAlign(out, x, held, 3);  // <- register: a StoreUnAlignPost there must come first
  StoreUnAlignPost(out, held, 0);
}
FUNCTION_CASE(unaligned_store_of_more_than_a_register) {
  Store(At(t, kOut), x, 64 + FAULTY);  // <- argument: the count in bytes is 260
}
FUNCTION_CASE(unaligned_load_after_a_short_step) {
  UnalignRegForLoad held;
  uint32_t* in = At(t, kA) + 1;
  LoadUnAlignPre(held, in);
  LoadUnAlign(y, held, in, FAULTY ? 63 : 64);
  LoadUnAlign(y, held, in);  // <- register: needs a LoadUnAlignPre at UB byte 256
}
FUNCTION_CASE(too_many_unaligned_registers) {
  UnalignRegForLoad held[5];
  for (int i = 0; i < 4 + FAULTY; ++i) LoadUnAlignPre(held[i], At(t, kA) + i);  // <- register: than the 4 that the chip has for loads
}
FUNCTION_CASE(one_unaligned_register_both_ways) {
  UnalignReg held, other;
  uint32_t* out = At(t, kOut);
  LoadUnAlignPre(held, At(t, kA));
  StoreUnAlign(out, x, FAULTY ? held : other, 8);  // <- register: for both loads and stores
}
FUNCTION_CASE(two_squeezes_for_one_store) {
  UnalignRegForStore held;
  ClearSpr<SpecialPurposeReg::AR>();
  for (int i = 0; i <= FAULTY; ++i) Squeeze<uint32_t, GatherMaskMode::STORE_REG>(y, x, all);  // <- register: with no StoreUnAlign between them
  StoreUnAlign(At(t, kOut), y, held);
}
FUNCTION_CASE(appending_without_a_squeeze) {
  UnalignRegForStore held;
  ClearSpr<SpecialPurposeReg::AR>();
  if (!FAULTY) Squeeze<uint32_t, GatherMaskMode::STORE_REG>(y, x, all);
  StoreUnAlign(At(t, kOut), y, held);  // <- register: has no count
}
FUNCTION_CASE(squeeze_that_is_never_stored) {
  if (FAULTY) Squeeze<uint32_t, GatherMaskMode::STORE_REG>(y, x, all);  // <- register: needs a StoreUnAlign after it
}
FUNCTION_CASE(appending_to_an_unknown_count) {
  UnalignRegForStore held;
  if (!FAULTY) ClearSpr<SpecialPurposeReg::AR>();
  Squeeze<uint32_t, GatherMaskMode::STORE_REG>(y, x, all);
  StoreUnAlign(At(t, kOut), y, held);  // <- undefined: which no ClearSpr has set
}
FUNCTION_CASE(index_from_past_the_tail) {
  uint32_t count = 8 + FAULTY;
  MaskReg mask = UpdateMask<uint32_t>(count);
  LoadAlign(x, At(t, kB) + kRegionBytes / 4 - 8);
  Gather(y, At(t, kA), x, mask);  // <- undefined: its index or mask is undefined in lane 8
}
FUNCTION_CASE(mask_from_undefined_lanes) {
  MaskReg zeros;
  LoadAlign(y, At(t, FAULTY ? kFresh : kB));
  Compares(zeros, y, 0, all);
  StoreAlign(At(t, kOut), x, zeros);  // <- undefined: its mask is undefined for lane 0
}
FUNCTION_CASE(scatter_by_an_unset_register) {
  Scatter(At(t, kOut), x, FAULTY ? y : x, all);  // <- undefined: its index is undefined in lane 0
}
FUNCTION_CASE(counting_undefined_lanes) {
  RegTensor<uint8_t> bytes;
  RegTensor<uint16_t> counts;
  LoadAlign(bytes, At<uint8_t>(t, FAULTY ? kFresh : kB));
  Histograms<uint8_t, uint16_t, HistogramsBinType::BIN0, HistogramsType::FREQUENCY>(counts, bytes, all);  // <- undefined: counts lane 0
}
CASE(undefined_lanes_reach_an_output) {
  InFunction([&] {
    RegTensor<uint32_t> x;
    MaskReg all = CreateMask<uint32_t>();
    LoadAlign(x, At(t, kFresh));
    ShiftLefts(x, x, static_cast<int16_t>(FAULTY ? 31 : 32), all);
    StoreAlign(At(t, kB), x, all);
  });
  Fence<HardEvent::V_MTE3>();
  DataCopy(t.Gm(1), t.B(), 8);  // <- undefined: leaves 1 undefined bytes at argument 1, byte 3
}
FUNCTION_CASE(store_past_the_tensor) {
  StoreAlign(At(t, kOut) + kRegionBytes / 4 - (FAULTY ? 56 : 64), x, all);  // <- overrun: but its tensor ends at 24576
}
FUNCTION_CASE(pointer_to_the_stack) {
  uint32_t local[64] = {};
  LoadAlign(y, FAULTY ? local : At(t, kB));  // <- overrun: its pointer lies outside UB
}
FUNCTION_CASE(aligned_load_off_a_block) {
  LoadAlign(y, At(t, kA) + 8 - FAULTY);  // <- alignment: not at a multiple of 32
}
FUNCTION_CASE(packing_under_a_mask_with_holes) {
  MaskReg mask = FAULTY ? CreateMask<uint32_t, MaskPattern::M3>() : CreateMask<uint32_t, MaskPattern::H>();
  StoreAlign<uint32_t, StoreDist::DIST_PACK_B32>(At(t, kOut), x, mask);  // <- argument: a mask with holes
}
FUNCTION_CASE(interleaving_into_one_register) {
  Interleave(x, FAULTY ? x : y, x, x);  // <- overlap: its two results are one register
}
FUNCTION_CASE(tensor_call_in_a_function) {
  if (FAULTY) Duplicate(t.B(), 1.0F, 8);  // <- register: cannot be called inside a vector function
}
CASE(count_read_before_its_function_ends) {
  InFunction([] { ClearSpr<SpecialPurposeReg::AR>(); });
  if (!FAULTY) PipeBarrier<PIPE_ALL>();
  GetSpr<SpecialPurposeReg::AR>();  // <- unordered: no V_S event
}
CASE(registers_outside_a_function) {
  const auto body = [] { CreateMask<uint32_t>(); };  // <- register: is missing around this CreateMask
  FAULTY ? body() : InFunction(body);
}

}  // namespace hans_npu::testing
