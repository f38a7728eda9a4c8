// Lets one function serve the host and the kernels.
#pragma once

#if defined(__NPU_ARCH__) && !defined(ASCENDC_CPU_DEBUG)
#define HANS_NPU_SHARED __aicore__ inline constexpr
#else
#define HANS_NPU_SHARED inline constexpr
#endif
