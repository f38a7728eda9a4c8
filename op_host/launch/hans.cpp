#include "kernel_operator.h"
#include "op_host/launch/registry.h"
#include "op_kernel/hans/decode.h"
#include "op_kernel/hans/encode.h"
#include "op_kernel/hans/finish.h"

#if HANS_NPU_ARCH == 3510
#include "op_kernel/hans/a950/count.h"
#include "op_kernel/hans/a950/packer.h"
#include "op_kernel/hans/a950/symbols.h"
#include "op_kernel/hans/a950/unpacker.h"
namespace steps = hans_npu::hans::on_a950;
#else
#include "op_kernel/hans/a2/count.h"
#include "op_kernel/hans/a2/packer.h"
#include "op_kernel/hans/a2/symbols.h"
#include "op_kernel/hans/a2/unpacker.h"
namespace steps = hans_npu::hans::on_a2;
#endif
namespace hans = hans_npu::hans;

HANS_NPU_BEGIN_ENTRIES

__global__ __vector__ void hans_count(GM_ADDR x, GM_ADDR workspace, hans::CountPlan plan) {
  if (plan.item_bytes == sizeof(uint16_t)) {
    steps::counting::Run<uint16_t>(x, workspace, plan);
  } else {
    steps::counting::Run<uint32_t>(x, workspace, plan);
  }
}
HANS_NPU_REGISTER_KERNEL(hans_count);

__global__ __vector__ void hans_encode(GM_ADDR x, GM_ADDR pdf, GM_ADDR mantissa, GM_ADDR fixed,
                                       GM_ADDR workspace, GM_ADDR status, hans::EncodePlan plan) {
  if (plan.item_bytes == sizeof(uint16_t)) {
    hans::encoding::Run<uint16_t, steps::encoding::Steps>(x, pdf, mantissa, fixed, workspace,
                                                          status, plan);
  } else {
    hans::encoding::Run<uint32_t, steps::encoding::Steps>(x, pdf, mantissa, fixed, workspace,
                                                          status, plan);
  }
}
HANS_NPU_REGISTER_KERNEL(hans_encode);

__global__ __vector__ void hans_finish(GM_ADDR x, GM_ADDR fixed, GM_ADDR var, GM_ADDR workspace,
                                       GM_ADDR status, hans::EncodePlan plan) {
  if (plan.item_bytes == sizeof(uint16_t)) {
    hans::finishing::Run<steps::Spill<uint16_t>>(x, fixed, var, workspace, status, plan);
  } else {
    hans::finishing::Run<steps::Spill<uint32_t>>(x, fixed, var, workspace, status, plan);
  }
}
HANS_NPU_REGISTER_KERNEL(hans_finish);

__global__ __vector__ void hans_decode(GM_ADDR pdf, GM_ADDR mantissa, GM_ADDR fixed, GM_ADDR var,
                                       GM_ADDR out, GM_ADDR status, hans::DecodePlan plan) {
  if (plan.item_bytes == sizeof(uint16_t)) {
    hans::decoding::Run<steps::decoding::Steps<uint16_t>>(pdf, mantissa, fixed, var, out, status,
                                                          plan);
  } else {
    hans::decoding::Run<steps::decoding::Steps<uint32_t>>(pdf, mantissa, fixed, var, out, status,
                                                          plan);
  }
}
HANS_NPU_REGISTER_KERNEL(hans_decode);

HANS_NPU_END_ENTRIES
