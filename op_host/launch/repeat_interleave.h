// The entry of a repeat_interleave kernel, on either chip.
#pragma once

#include "op_host/launch/registry.h"
#include "op_kernel/repeat_interleave/kernel.h"

#define HANS_NPU_REPEAT_KERNEL(name, Body)                                                     \
  __schedmode__(1) __global__ __mix__(0, 1) void name(GM_ADDR x, GM_ADDR repeats, GM_ADDR out, \
                                                      GM_ADDR status, GM_ADDR workspace,       \
                                                      hans_npu::repeat::Plan plan) {           \
    using namespace hans_npu::repeat;                                                          \
    Body(x, repeats, out, status, workspace, plan);                                            \
  }                                                                                            \
  HANS_NPU_REGISTER_KERNEL(name)
