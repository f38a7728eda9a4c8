#include "op_host/cann/kernels.h"

#include <exception>
#include <string>

#include "op_host/launch/registry.h"

namespace {

constexpr hans_npu::Arch kArch{HANS_NPU_ARCH};

const char* Serve(const HansNpuCall& request, bool start) {
  static thread_local std::string failure;
  try {
    const hans_npu::KernelCall call{request.blocks,
                                    request.stream,
                                    {request.buffers, request.buffers + request.buffer_count},
                                    {request.plan, request.plan_bytes},
                                    request.flag_base,
                                    kArch};
    const hans_npu::Kernel& kernel = hans_npu::FindKernel(request.kernel, call);
    if (start) kernel.start(call);
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    return failure.c_str();
  }
}

}  // namespace

const char* HansNpuCheck(const HansNpuCall* call) { return Serve(*call, false); }

const char* HansNpuStart(const HansNpuCall* call) { return Serve(*call, true); }

bool HansNpuIsMixed(const char* kernel) {
  const auto found = hans_npu::Kernels(kArch).find(kernel);
  return found != hans_npu::Kernels(kArch).end() && found->second.takes_flag_base;
}
