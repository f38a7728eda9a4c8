#include "op_kernel/matmul/matmul.h"

#include "op_host/launch/registry.h"
#include "op_kernel/matmul/a2/cube.h"

__global__ __cube__ void hans_matmul(GM_ADDR a, GM_ADDR b, GM_ADDR c, hans_npu::MatmulPlan plan) {
  hans_npu::matmul::Run<hans_npu::matmul::on_a2::Cube>(a, b, c, plan);
}

HANS_NPU_REGISTER_KERNEL(hans_matmul);
