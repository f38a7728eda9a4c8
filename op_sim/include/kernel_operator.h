// Stands in for CANN's header of this name, so that a host compiler builds AscendC kernels against
// the simulator. It offers what the chips have, under the vendor's names.
#pragma once

#include "op_sim/api/copy.h"
#include "op_sim/api/elementwise.h"
#include "op_sim/api/pipe.h"
#include "op_sim/api/rearrange.h"
#include "op_sim/api/reduce.h"
#include "op_sim/api/scalar.h"
#include "op_sim/api/select.h"
#include "op_sim/api/sort.h"
#include "op_sim/api/sync.h"
#include "op_sim/cube/cube.h"
#if HANS_NPU_ARCH == 3510
#include "op_sim/registers/arithmetic.h"
#include "op_sim/registers/memory.h"
#include "op_sim/registers/rearrange.h"
#endif

namespace hans_npu::sim {
void EnterKernel(uintptr_t entry);
}

// The machine runs this once on each core.
#undef HANS_NPU_START_KERNEL
#define HANS_NPU_START_KERNEL(kernel, blocks, stream, ...)                                        \
  (static_cast<void>(blocks), ::hans_npu::sim::EnterKernel(reinterpret_cast<uintptr_t>(&kernel)), \
   kernel(__VA_ARGS__))
