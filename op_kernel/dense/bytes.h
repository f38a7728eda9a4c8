// Bytes in UB and in global memory.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/lanes.h"

namespace hans_npu::dense {

using ByteTensor = LocalTensor<uint8_t>;

constexpr uint32_t kByteBits = 8;

// A `Source` for the format's parsers. Only for memory that nothing writes during the kernel.
class GlobalBytes {
 public:
  __aicore__ inline explicit GlobalBytes(GM_ADDR address) : bytes_(GlobalAt<uint8_t>(address)) {}
  __aicore__ inline uint8_t operator[](uint64_t at) const { return bytes_.GetValue(at); }

 private:
  AscendC::GlobalTensor<uint8_t> bytes_;
};

}  // namespace hans_npu::dense
