#include "kernel_operator.h"
#include "op_host/launch/registry.h"

#if HANS_NPU_ARCH == 3510
#include "op_kernel/delta/a950/steps.h"
namespace steps = hans_npu::delta::on_a950;
#else
#include "op_kernel/delta/a2/steps.h"
namespace steps = hans_npu::delta::on_a2;
#endif

HANS_NPU_BEGIN_ENTRIES

__schedmode__(1) __global__
    __mix__(0, 1) void delta_fingerprint(GM_ADDR x, GM_ADDR value, GM_ADDR workspace,
                                         hans_npu::delta::FingerprintPlan plan) {
  hans_npu::delta::decoding::RunFingerprint<steps::Decoding>(x, value, workspace, plan);
}
HANS_NPU_REGISTER_KERNEL(delta_fingerprint);

__schedmode__(1) __global__
    __mix__(0, 1) void delta_encode(GM_ADDR x, GM_ADDR base, GM_ADDR stream, GM_ADDR sizes,
                                    GM_ADDR workspace, hans_npu::delta::EncodePlan plan) {
  hans_npu::delta::encoding::Run<steps::Encoding>(x, base, stream, sizes, workspace, plan);
}
HANS_NPU_REGISTER_KERNEL(delta_encode);

__schedmode__(1) __global__
    __mix__(0, 1) void delta_decode(GM_ADDR stream, GM_ADDR base, GM_ADDR out, GM_ADDR workspace,
                                    GM_ADDR status, hans_npu::delta::DecodePlan plan) {
  hans_npu::delta::decoding::Run<steps::Decoding>(stream, base, out, workspace, status, plan);
}
HANS_NPU_REGISTER_KERNEL(delta_decode);

HANS_NPU_END_ENTRIES
