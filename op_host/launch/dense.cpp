#include "kernel_operator.h"
#include "op_host/launch/registry.h"
#include "op_kernel/dense/decode.h"
#include "op_kernel/dense/encode.h"

#if HANS_NPU_ARCH == 3510
#include "op_kernel/dense/a950/coder.h"
#include "op_kernel/dense/a950/decoder.h"
namespace steps = hans_npu::dense::on_a950;
#else
#include "op_kernel/dense/a2/coder.h"
#include "op_kernel/dense/a2/decoder.h"
namespace steps = hans_npu::dense::on_a2;
#endif

namespace dense = hans_npu::dense;

HANS_NPU_BEGIN_ENTRIES

__schedmode__(1) __global__
    __mix__(0, 1) void dense_encode(GM_ADDR x, GM_ADDR table, GM_ADDR stream, GM_ADDR size,
                                    GM_ADDR workspace, dense::EncodePlan plan) {
  dense::encoding::Run<steps::encoding::Coder>(x, table, stream, size, workspace, plan);
}
HANS_NPU_REGISTER_KERNEL(dense_encode);

__global__ __vector__ void dense_decode(GM_ADDR stream, GM_ADDR indices, GM_ADDR out,
                                        GM_ADDR workspace, GM_ADDR status, dense::DecodePlan plan) {
  dense::decoding::Run<steps::decoding::Decoder>(stream, indices, out, workspace, status, plan);
}
HANS_NPU_REGISTER_KERNEL(dense_decode);

HANS_NPU_END_ENTRIES
