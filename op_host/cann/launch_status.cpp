// `<<<>>>` returns nothing, and aclrtPeekAtLastError writes a line to CANN's run log on every call
// (runtime: api_impl.cc, PeekLastErr). But `<<<>>>` ends in aclrtLaunchKernelWithHostArgs, called
// from a static library (asc-devkit: tools/build/asc_rt/ascendc_runtime.cpp). So the linker's
// --wrap sends that call through here, where its result is kept.
#include <acl/acl.h>

#include <optional>
#include <utility>

#include "op_host/cann/kernels.h"

namespace {

thread_local std::optional<aclError> last_status;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" {

decltype(aclrtLaunchKernelWithHostArgs) __real_aclrtLaunchKernelWithHostArgs;

aclError __wrap_aclrtLaunchKernelWithHostArgs(aclrtFuncHandle function, uint32_t blocks,
                                              aclrtStream stream, aclrtLaunchKernelCfg* config,
                                              void* arguments, size_t argument_bytes,
                                              aclrtPlaceHolderInfo* places, size_t place_count) {
  const aclError status = __real_aclrtLaunchKernelWithHostArgs(
      function, blocks, stream, config, arguments, argument_bytes, places, place_count);
  last_status = status;
  return status;
}
}
// NOLINTEND(bugprone-reserved-identifier)

bool HansNpuTakeLaunchStatus(int* status) {
  const std::optional<aclError> taken = std::exchange(last_status, std::nullopt);
  if (taken) *status = *taken;
  return taken.has_value();
}
