// repeat_interleave on host memory.
#pragma once

#include <cstddef>

#include "hans_npu/bytes.h"
#include "op_cpu/repeat/counts.h"

namespace hans_npu::cpu::repeat {

// `in` is whole batches of counts.rows() rows, and `out` as many batches of counts.total() rows.
// One count for all rows is the case where each row is a batch.
void RepeatRows(Bytes in, const Counts& counts, size_t row_bytes, Bytes out, int threads);

}  // namespace hans_npu::cpu::repeat
