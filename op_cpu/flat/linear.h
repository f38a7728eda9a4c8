// x times the transpose of a flat weight, plus a bias. All are bf16, and sums are fp32. The result
// does not depend on the thread count.
#pragma once

#include <cstdint>

#include "hans_npu/bytes.h"

namespace hans_npu::cpu::flat {

// The most rows of x for which this beats decoding the weight in panels for a GEMM.
uint64_t MostFusedBatch();

// The stream has `width` rows for each group (see groups.h). `bias` is empty, or has as many
// values.
void Linear(Bytes stream, uint64_t width, uint64_t columns, Bytes sizes, uint64_t batch, Bytes x,
            Bytes bias, Bytes out, int threads);

}  // namespace hans_npu::cpu::flat
