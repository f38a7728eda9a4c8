#include "op_host/launch/registry.h"
#include "tests/simulator/kernels/cases.h"

using namespace hans_npu::testing;

namespace {

// Apart from the call, so that no string is alive when a fault jumps out of the body.
Body BodyOf(const CasePlan& plan) { return Cases().at(plan.name); }

void RunCase(GM_ADDR a, GM_ADDR b, GM_ADDR out, const CasePlan& plan) {
  TPipe pipe;
  TBuf<TPosition::VECCALC> storage;
  pipe.InitBuffer(storage, 4 * kRegionBytes);
  const Bench bench{pipe, storage, {a, b, out}, plan.arguments};
  // Other cores start with nothing, so that only the case itself can make cores race.
  const bool is_first = GetBlockIdx() == 0;
  for (uint32_t i = 0; is_first && i < 3; ++i)
    DataCopy(bench.Region<uint8_t>(i), bench.Gm<uint8_t>(i), kRegionBytes);
  PipeBarrier<PIPE_ALL>();
  BodyOf(plan)(bench);
  PipeBarrier<PIPE_ALL>();
  if (is_first) DataCopy(bench.Gm<uint8_t>(2), bench.Out<uint8_t>(), kRegionBytes);
}

// Nothing is copied in or out. Region 0 starts full of the block index plus one, as int32.
void RunBareCase(GM_ADDR a, GM_ADDR b, GM_ADDR out, const CasePlan& plan) {
  TPipe pipe;
  TBuf<TPosition::VECCALC> storage;
  const Bench bench{pipe, storage, {a, b, out}, plan.arguments};
  if ASCEND_IS_AIV {
    pipe.InitBuffer(storage, 4 * kRegionBytes);
    Duplicate(bench.A<int32_t>(), static_cast<int32_t>(GetBlockIdx() + 1),
              kRegionBytes / sizeof(int32_t));
    PipeBarrier<PIPE_ALL>();
  }
  BodyOf(plan)(bench);
}

}  // namespace

__global__ __vector__ void test_case(GM_ADDR a, GM_ADDR b, GM_ADDR out, CasePlan plan) {
  RunCase(a, b, out, plan);
}
HANS_NPU_REGISTER_KERNEL(test_case);

__schedmode__(1) __global__
    __mix__(0, 1) void test_case_on_meeting_cores(GM_ADDR a, GM_ADDR b, GM_ADDR out,
                                                  CasePlan plan) {
  RunBareCase(a, b, out, plan);
}
HANS_NPU_REGISTER_KERNEL(test_case_on_meeting_cores);

__schedmode__(1) __global__
    __mix__(1, 2) void test_case_on_groups(uint64_t flag_base, GM_ADDR a, GM_ADDR b, GM_ADDR out,
                                           CasePlan plan) {
  SetSyncBaseAddr(flag_base);
  RunBareCase(a, b, out, plan);
}
HANS_NPU_REGISTER_KERNEL(test_case_on_groups);

__global__ __cube__ void test_case_on_cube_cores(GM_ADDR a, GM_ADDR b, GM_ADDR out, CasePlan plan) {
  RunBareCase(a, b, out, plan);
}
HANS_NPU_REGISTER_KERNEL(test_case_on_cube_cores);

// The cases in a950/ need no other entries.
[[maybe_unused]] static const bool kEntriesServeBoth = [] {
  using hans_npu::Arch, hans_npu::Kernels;
  for (const char* name : {"test_case", "test_case_on_meeting_cores", "test_case_on_groups",
                           "test_case_on_cube_cores"})
    Kernels(Arch::kA950)[name] = Kernels(Arch::kA2).at(name);
  return true;
}();
