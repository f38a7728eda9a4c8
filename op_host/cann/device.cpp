// Each call names where CANN's `runtime` repository, at v9.1.0, says what it does.
#include "op_host/cann/device.h"

#include <acl/acl.h>

#include "op_host/cann/acl_status.h"
#include "op_host/cann/library.h"

namespace hans_npu::cann {
namespace {

// torch.npu.set_stream_limit and set_device_limit lower the count, and a kernel that ignored them
// would take other streams' cores. Without either it is all usable cores (api_impl.cc,
// GetStreamResLimitByType; raw_device_res.cc, InitResource).
uint32_t Count(int device, void* stream, aclrtDevResLimitType resource, aclrtDevAttr attribute) {
  uint32_t allowed = 0;
  Require(aclrtGetStreamResLimit(stream, resource, &allowed), "read the stream's core limit");
  if (allowed != 0) return allowed;
  // Nothing runs on no cores. This asks the driver, or takes a lock (GetDeviceInfoByAttr).
  int64_t present = 0;
  Require(aclrtGetDeviceInfo(device, attribute, &present), "count the cores");
  return present;
}

}  // namespace

std::string SocName() {
  const char* name = aclrtGetSocName();  // acl_rt_impl_base.cpp: null on failure.
  if (name == nullptr) throw std::runtime_error("CANN could not name the chip");
  return name;
}

bool Saturates() {
  aclrtFloatOverflowMode mode = ACL_RT_OVERFLOW_MODE_UNDEF;  // api_impl.cc, GetDeviceSatMode.
  Require(aclrtGetDeviceSatMode(&mode), "read the overflow mode");
  return mode == ACL_RT_OVERFLOW_MODE_SATURATION;
}

Cores CoresOf(int device, void* stream) {
  return {Count(device, stream, ACL_RT_DEV_RES_VECTOR_CORE, ACL_DEV_ATTR_VECTOR_CORE_NUM),
          Count(device, stream, ACL_RT_DEV_RES_CUBE_CORE, ACL_DEV_ATTR_CUBE_CORE_NUM)};
}

int StartOnDevice(Call call) {
  // The 950's flags have no address: its SetSyncBaseAddr is empty.
  if (call.IsMixed() && KernelsArch() == Arch::kA2) {
    // That of the thread's device, which keeps it for good (api_impl.cc, GetC2cCtrlAddr).
    void* flags = nullptr;
    const aclError status = aclrtGetHardwareSyncAddr(&flags);
    if (status != ACL_SUCCESS) return status;
    call.flag_base = reinterpret_cast<uintptr_t>(flags);
  }
  if (call.Start() != nullptr) return ACL_ERROR_FAILURE;
  int status = ACL_SUCCESS;
  if (HansNpuTakeLaunchStatus(&status)) return status;
  // `<<<>>>` gave up before launching, as when the binary does not load. Every failed call leaves
  // its error with the thread (api_global_err.cc).
  return aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL);
}

}  // namespace hans_npu::cann
