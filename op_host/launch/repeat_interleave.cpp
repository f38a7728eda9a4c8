#include "op_kernel/repeat_interleave/kernel.h"
#include "op_kernel/repeat_interleave/narrow_rows.h"
#include "op_kernel/repeat_interleave/wide_rows.h"

#include "op_host/launch/registry.h"

__schedmode__(1) __global__
    __mix__(0, 1) void repeat_narrow_rows(GM_ADDR x, GM_ADDR repeats, GM_ADDR out, GM_ADDR status,
                                          GM_ADDR workspace, hans_npu::repeat::Plan plan) {
  hans_npu::repeat::Repeat<hans_npu::repeat::NarrowRows>(x, repeats, out, status, workspace, plan);
}
HANS_NPU_REGISTER_KERNEL(repeat_narrow_rows);

__schedmode__(1) __global__
    __mix__(0, 1) void repeat_wide_rows(GM_ADDR x, GM_ADDR repeats, GM_ADDR out, GM_ADDR status,
                                        GM_ADDR workspace, hans_npu::repeat::Plan plan) {
  hans_npu::repeat::Repeat<hans_npu::repeat::WideRows>(x, repeats, out, status, workspace, plan);
}
HANS_NPU_REGISTER_KERNEL(repeat_wide_rows);
