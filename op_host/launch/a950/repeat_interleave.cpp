#include "op_host/launch/repeat_interleave.h"

#include "op_kernel/repeat_interleave/a950/counted_rows.h"
#include "op_kernel/repeat_interleave/a950/even_rows.h"
#include "op_kernel/repeat_interleave/a950/loop_writer.h"

namespace hans_npu::a950 {

HANS_NPU_REPEAT_KERNEL(repeat_narrow_rows, Repeat<on_a950::CountedRows>);
HANS_NPU_REPEAT_KERNEL(repeat_narrow_rows_evenly, Repeat<on_a950::EvenRows>);
HANS_NPU_REPEAT_KERNEL(repeat_wide_rows_by_loop, Repeat<WideRows<on_a950::LoopWriter>>);

}  // namespace hans_npu::a950
