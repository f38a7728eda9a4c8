#include "kernel_operator.h"
#include "op_host/launch/registry.h"
#include "op_kernel/delta/a950/steps.h"

namespace hans_npu::a950 {

namespace steps = delta::on_a950;

__schedmode__(1) __global__
    __mix__(0, 1) void delta_fingerprint(GM_ADDR x, GM_ADDR value, GM_ADDR workspace,
                                         delta::FingerprintPlan plan) {
  delta::decoding::RunFingerprint<steps::Decoding>(x, value, workspace, plan);
}
HANS_NPU_REGISTER_KERNEL(delta_fingerprint);

__schedmode__(1) __global__
    __mix__(0, 1) void delta_encode(GM_ADDR x, GM_ADDR base, GM_ADDR stream, GM_ADDR sizes,
                                    GM_ADDR workspace, delta::EncodePlan plan) {
  delta::encoding::Run<steps::Encoding>(x, base, stream, sizes, workspace, plan);
}
HANS_NPU_REGISTER_KERNEL(delta_encode);

__schedmode__(1) __global__
    __mix__(0, 1) void delta_decode(GM_ADDR stream, GM_ADDR base, GM_ADDR out, GM_ADDR workspace,
                                    GM_ADDR status, delta::DecodePlan plan) {
  delta::decoding::Run<steps::Decoding>(stream, base, out, workspace, status, plan);
}
HANS_NPU_REGISTER_KERNEL(delta_decode);

}  // namespace hans_npu::a950
