#include "op_host/cann/device.h"

#include <acl/acl.h>

#include <algorithm>

#include "hans_npu/chip.h"
#include "op_host/cann/acl_status.h"

namespace hans_npu::cann {
namespace {

int64_t Attribute(int device, aclrtDevAttr attribute, const char* action) {
  int64_t value = 0;
  Require(aclrtGetDeviceInfo(device, attribute, &value), action);
  return value;
}

// torch.npu.set_stream_limit and set_device_limit lower the count. A kernel that ignored them
// would take other streams' cores.
uint32_t Cores(int device, void* stream, aclrtDevAttr attribute, aclrtDevResLimitType resource) {
  const int64_t present = Attribute(device, attribute, "count the cores");
  uint32_t allowed = 0;
  Require(aclrtGetStreamResLimit(stream, resource, &allowed), "read the stream's core limit");
  return allowed == 0 ? present : std::min<int64_t>(present, allowed);
}

}  // namespace

std::string SocName() {
  const char* name = aclrtGetSocName();
  if (name == nullptr) throw std::runtime_error("CANN could not name the chip");
  return name;
}

int64_t UbBytes(int device) {
  const int64_t reported =
      Attribute(device, ACL_DEV_ATTR_UBUF_PER_VECTOR_CORE, "read the size of UB");
  // CANN's figures for UB come both with and without the bytes held back for mixed kernels.
  return std::clamp<int64_t>(reported - a2::kUbScratchBytes, 0, a2::kUbBudget);
}

std::pair<uint32_t, uint32_t> CoresOf(int device, void* stream) {
  return {Cores(device, stream, ACL_DEV_ATTR_VECTOR_CORE_NUM, ACL_RT_DEV_RES_VECTOR_CORE),
          Cores(device, stream, ACL_DEV_ATTR_CUBE_CORE_NUM, ACL_RT_DEV_RES_CUBE_CORE)};
}

int StartOnDevice(const Call& call) {
  // <<<>>> returns nothing. An error from before it is not ours to report, or to clear.
  const aclError before = aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL);
  if (call.Start() != nullptr) return ACL_ERROR_FAILURE;
  const aclError after = aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL);
  return after == before ? ACL_SUCCESS : after;
}

}  // namespace hans_npu::cann
