#include "op_kernel/repeat_interleave/kernel.h"
#include "op_kernel/repeat_interleave/narrow_rows.h"
#include "op_kernel/repeat_interleave/wide_rows.h"

#include "op_host/launch/registry.h"

#define HANS_NPU_REPEAT_KERNEL(name, Strategy)                                                 \
  __schedmode__(1) __global__ __mix__(0, 1) void name(GM_ADDR x, GM_ADDR repeats, GM_ADDR out, \
                                                      GM_ADDR status, GM_ADDR workspace,       \
                                                      hans_npu::repeat::Plan plan) {           \
    using namespace hans_npu::repeat;                                                          \
    Repeat<Strategy>(x, repeats, out, status, workspace, plan);                                \
  }                                                                                            \
  HANS_NPU_REGISTER_KERNEL(name)

HANS_NPU_REPEAT_KERNEL(repeat_narrow_rows, NarrowRows);
HANS_NPU_REPEAT_KERNEL(repeat_wide_rows_by_block, WideRows<BlockWriter>);
HANS_NPU_REPEAT_KERNEL(repeat_wide_rows_by_lane, WideRows<LaneWriter>);
