// The 950 has the A2's sort instructions, and no form of them in registers.
#include "op_host/launch/registry.h"
#include "op_kernel/sort/long_rows.h"
#include "op_kernel/sort/short_rows.h"

HANS_NPU_BEGIN_ENTRIES

__global__ __vector__ void sort_short_rows(GM_ADDR x, GM_ADDR values, GM_ADDR indices,
                                           GM_ADDR /*workspace*/, hans_npu::sort::Plan plan) {
  hans_npu::sort::short_rows::Sort({x, values, indices}, plan);
}
HANS_NPU_REGISTER_KERNEL(sort_short_rows);

__schedmode__(1) __global__
    __mix__(0, 1) void sort_long_rows(GM_ADDR x, GM_ADDR values, GM_ADDR indices, GM_ADDR workspace,
                                      hans_npu::sort::Plan plan) {
  hans_npu::sort::long_rows::Sort({x, values, indices}, workspace, plan);
}
HANS_NPU_REGISTER_KERNEL(sort_long_rows);

HANS_NPU_END_ENTRIES
