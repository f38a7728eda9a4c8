#include "kernel_operator.h"
#include "op_host/launch/registry.h"
#include "op_kernel/flat/decode.h"
#include "op_kernel/flat/encode.h"
#include "op_kernel/flat/product_cube.h"
#include "op_kernel/flat/product_vector.h"

#if HANS_NPU_ARCH == 3510
#include "op_kernel/flat/a950/expander.h"
#include "op_kernel/flat/a950/handover.h"
#include "op_kernel/flat/a950/packer.h"
namespace steps = hans_npu::flat::on_a950;
#else
#include "op_kernel/flat/a2/expander.h"
#include "op_kernel/flat/a2/handover.h"
#include "op_kernel/flat/a2/packer.h"
namespace steps = hans_npu::flat::on_a2;
#endif
namespace flat = hans_npu::flat;

HANS_NPU_BEGIN_ENTRIES

__schedmode__(1) __global__
    __mix__(0, 1) void flat_encode(GM_ADDR x, GM_ADDR stream, GM_ADDR size, GM_ADDR workspace,
                                   flat::EncodePlan plan) {
  flat::encoding::Run<steps::Packer>(x, stream, size, workspace, plan);
}
HANS_NPU_REGISTER_KERNEL(flat_encode);

__global__ __vector__ void flat_decode(GM_ADDR stream, GM_ADDR indices, GM_ADDR out, GM_ADDR status,
                                       flat::DecodePlan plan) {
  flat::decoding::Run<steps::Expander>(stream, indices, out, status, plan);
}
HANS_NPU_REGISTER_KERNEL(flat_decode);

#if HANS_NPU_ARCH == 3510  // Its flags need no base address.
__schedmode__(1) __global__
    __mix__(1, 2) void flat_linear(GM_ADDR x, GM_ADDR stream, GM_ADDR group_sizes, GM_ADDR bias,
                                   GM_ADDR out, GM_ADDR workspace, GM_ADDR status,
                                   flat::ProductPlan plan) {
#else
__schedmode__(1) __global__
    __mix__(1, 2) void flat_linear(uint64_t flag_base, GM_ADDR x, GM_ADDR stream,
                                   GM_ADDR group_sizes, GM_ADDR bias, GM_ADDR out,
                                   GM_ADDR workspace, GM_ADDR status, flat::ProductPlan plan) {
  AscendC::SetSyncBaseAddr(flag_base);
#endif
  if ASCEND_IS_AIC {
    flat::product::RunCubeCore<steps::Inlet>({x, stream, group_sizes, bias, out, workspace}, plan);
  }
  if ASCEND_IS_AIV {
    flat::product::RunVectorCore<steps::Expander, steps::Outlet>(stream, group_sizes, workspace,
                                                                 status, plan);
  }
}
HANS_NPU_REGISTER_KERNEL(flat_linear);

HANS_NPU_END_ENTRIES
