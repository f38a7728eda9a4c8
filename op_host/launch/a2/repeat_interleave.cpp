#include "op_host/launch/repeat_interleave.h"

#include "op_kernel/repeat_interleave/a2/narrow_rows.h"
#include "op_kernel/repeat_interleave/a2/writers.h"

HANS_NPU_REPEAT_KERNEL(repeat_narrow_rows, NarrowRows);
HANS_NPU_REPEAT_KERNEL(repeat_wide_rows_by_block, WideRows<BlockWriter>);
HANS_NPU_REPEAT_KERNEL(repeat_wide_rows_by_lane, WideRows<LaneWriter>);
