#include "op_kernel/matmul/matmul.h"

#include "op_host/launch/registry.h"
#include "op_kernel/matmul/a950/cube.h"

namespace hans_npu::a950 {

__global__ __cube__ void hans_matmul(GM_ADDR a, GM_ADDR b, GM_ADDR c, MatmulPlan plan) {
  matmul::Run<matmul::on_a950::Cube>(a, b, c, plan);
}

HANS_NPU_REGISTER_KERNEL(hans_matmul);

}  // namespace hans_npu::a950
