// Each architecture's kernels are a library of their own. The NPU module opens the one that the
// card needs, and passes the calls of kernels.h on to it. So CANN never meets another chip's code.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"

namespace hans_npu::cann {

// Comes before any other call. Returns false if the build has no kernels for `arch`.
bool OpenKernels(uint32_t arch);
Arch KernelsArch();

}  // namespace hans_npu::cann
