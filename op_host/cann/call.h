// A kernel call that owns its arguments, so that it can wait in a queue.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "op_host/cann/kernels.h"

namespace hans_npu::cann {

struct Call {
  std::string kernel;
  uint32_t blocks;
  void* stream;
  std::vector<uint8_t*> buffers;
  std::string plan;
  uint64_t flag_base = 0;

  bool IsMixed() const { return HansNpuIsMixed(kernel.c_str()); }

  void Check() const {
    const HansNpuCall call = View();
    if (const char* failure = HansNpuCheck(&call)) throw std::invalid_argument(failure);
  }

  // Null, or why the kernel did not start.
  const char* Start() const {
    const HansNpuCall call = View();
    return HansNpuStart(&call);
  }

  HansNpuCall View() const {
    return {kernel.c_str(), blocks,      stream,      buffers.data(),
            buffers.size(), plan.data(), plan.size(), flag_base};
  }
};

}  // namespace hans_npu::cann
