#include "op_kernel/matmul/matmul.h"
#include "kernel_operator.h"
#include "op_host/launch/registry.h"

#if HANS_NPU_ARCH == 3510
#include "op_kernel/matmul/a950/cube.h"
namespace steps = hans_npu::matmul::on_a950;
#else
#include "op_kernel/matmul/a2/cube.h"
namespace steps = hans_npu::matmul::on_a2;
#endif

HANS_NPU_BEGIN_ENTRIES

__global__ __cube__ void hans_matmul(GM_ADDR a, GM_ADDR b, GM_ADDR c, hans_npu::MatmulPlan plan) {
  hans_npu::matmul::Run<steps::Cube>(a, b, c, plan);
}
HANS_NPU_REGISTER_KERNEL(hans_matmul);

HANS_NPU_END_ENTRIES
