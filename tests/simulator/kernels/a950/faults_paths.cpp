// The 950's calls on tensors, its copies, its cube, and its flags.
#include "tests/simulator/kernels/a950/registers.h"

// clang-format off
namespace hans_npu::testing {

CASE(add_no_lanes) {
  Add(t.Out(), t.A(), t.B(), FAULTY ? 0 : 1);  // <- argument: only on an A2
}
CASE(add_no_repeats) {
  Add(t.Out(), t.A(), t.B(), 64, FAULTY ? 0 : 1, {});  // <- argument: only on an A2
}
CASE(compare_no_lanes) {
  Compare(t.Out<uint8_t>(), t.A(), t.B(), CMPMODE::EQ, FAULTY ? 0 : 64);  // <- argument: only on an A2
}
CASE(gather_no_lanes) {
  Gather(t.Out(), t.A(), t.B<uint32_t>(), 0, FAULTY ? 0 : 8);  // <- argument: only on an A2
}
CASE(sort_no_runs) {
  Sort32(t.Out(), t.A(), t.B<uint32_t>(), FAULTY ? 0 : 1);  // <- argument: only on an A2
}
CASE(cores_leave_loop_mode_on) {
  SetLoopModePara({2, 1, 0, 32, 0, 0}, DataCopyMVType::UB_TO_OUT);  // <- flag: call ResetLoopModePara
  if (!FAULTY) ResetLoopModePara(DataCopyMVType::UB_TO_OUT);
}
CASE(loop_stride_off_a_block) {
  SetLoopModePara({2, 1, 32 - FAULTY, 1, 0, 0}, DataCopyMVType::UB_TO_OUT);  // <- alignment: loop1SrcStride is 31
  ResetLoopModePara(DataCopyMVType::UB_TO_OUT);
}
CASE(mixed_wait_on_a_pipe_the_core_lacks) {
  if ASCEND_IS_AIV return CrossCoreSetFlag<2, PIPE_MTE3>(0);
  FAULTY ? CrossCoreWaitFlag<2, PIPE_MTE3>(0) : CrossCoreWaitFlag<2, PIPE_MTE1>(0);  // <- argument: a cube core has no MTE3 pipe
}
CASE(mixed_wait_holds_only_its_pipe) {
  if ASCEND_IS_AIV {
    DataCopy(t.Gm(1)[64 * GetBlockIdx()], t.A(), 64);
    return CrossCoreSetFlag<2, PIPE_MTE3>(0);
  }
  FAULTY ? CrossCoreWaitFlag<2, PIPE_MTE1>(0) : CrossCoreWaitFlag<2, PIPE_MTE2>(0);
  DataCopy(t.L1(), t.Gm(1)[128 * GetBlockIdx()], 128);  // <- core-race: which vector core 0 writes
}
CASE(mixed_l1_read_too_early) {
  if ASCEND_IS_AIV {
    DataCopy(t.L1()[128 * GetSubBlockIdx()], t.A(), 128);  // <- core-race: writes L1 byte 512, which cube core 0 reads
    return CrossCoreSetFlag<4, PIPE_MTE3>(0);
  }
  CrossCoreWaitFlag<4, PIPE_MTE1>(0);
  if (!FAULTY) CrossCoreWaitFlag<4, PIPE_MTE1>(16);
  LoadData(LocalTensor<float>(TPosition::A2, 0, 256), t.L1(), LoadData2DParamsV2{0, 0, 2, 1, 2, 2, false, 0});
  if (FAULTY) CrossCoreWaitFlag<4, PIPE_MTE1>(16);
}
CASE(mixed_pair_id_too_large) {
  if (FAULTY && ASCEND_IS_AIV) CrossCoreSetFlag<4, PIPE_MTE3>(16);  // <- argument: mode 4 has 0 to 10
}
CASE(cubes_transpose_half_a_square) {
  LoadData(LocalTensor<int8_t>(TPosition::B2, 0, 1024), t.L1<int8_t>(), LoadData2DParamsV2{0, 0, 2 - FAULTY, 1, 2, 2, true, 0});  // <- argument: needs an even mStep
}
CASE(cubes_fill_l0_from_global_memory) {
  LoadData(LocalTensor<half>(FAULTY ? TPosition::A2 : TPosition::A1, 0, 256), t.Gm<half>(0), LoadData2DParams{0, 1, 1});  // <- argument: fills L0 only from L1
}
CASE(cubes_transpose_into_l0a) {
  LoadDataWithTranspose(LocalTensor<half>(FAULTY ? TPosition::A2 : TPosition::B2, 0, 256), t.L1<half>(), {0, 1, 1});  // <- argument: only for L0B
}

}  // namespace hans_npu::testing
