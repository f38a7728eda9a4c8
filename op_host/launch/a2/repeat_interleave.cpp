#include "op_host/launch/repeat_interleave.h"

#include "op_kernel/repeat_interleave/a2/narrow_rows.h"
#include "op_kernel/repeat_interleave/a2/writers.h"

HANS_NPU_REPEAT_KERNEL(repeat_narrow_rows, RepeatNarrowRows);
HANS_NPU_REPEAT_KERNEL(repeat_wide_rows_by_block, Repeat<WideRows<BlockWriter<false>>>);
HANS_NPU_REPEAT_KERNEL(repeat_wide_rows_packed, Repeat<WideRows<BlockWriter<true>>>);
HANS_NPU_REPEAT_KERNEL(repeat_wide_rows_by_lane, Repeat<WideRows<LaneWriter>>);
