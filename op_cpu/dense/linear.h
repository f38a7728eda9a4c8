// x times the transpose of a compressed weight, of which only a few rows are decoded at a time.
#pragma once

#include <cstdint>

#include "hans_npu/bytes.h"
#include "op_cpu/dense/planes.h"

namespace hans_npu::cpu::dense {

// `x` is batch × columns of the weight's bf16, fp16 or fp32, and `out` batch × width of fp32. The
// stream has `width` rows for each group (see groups.h). The result does not depend on the thread
// count.
void Linear(const Layout& layout, Bytes stream, uint64_t width, uint64_t columns, Bytes sizes,
            uint64_t batch, Bytes x, Bytes out, int threads);

}  // namespace hans_npu::cpu::dense
