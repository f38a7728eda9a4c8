// Lets one function serve the host and the kernels.
#pragma once

// CANN's compiler reads each file for the host and again for the device, and wants a function's
// execution space both times. So the build defines HANS_NPU_CANN; __NPU_ARCH__ would miss one pass.
#ifdef HANS_NPU_CANN
#include "kernel_operator.h"
#define HANS_NPU_SHARED __host__ __aicore__ inline constexpr
#else
#define HANS_NPU_SHARED inline constexpr
#endif
