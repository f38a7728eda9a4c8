// The stand-in's devices, contexts and errors. STANDIN_SOC and STANDIN_UB change what it reports.
#include <atomic>
#include <cstdlib>

#include "hans_npu/parts.h"
#include "tests/npu/standin/runtime.h"

using namespace standin;

namespace {

constexpr const char* kDefaultSoc = "Ascend910B3";
constexpr int32_t kDevices = 2;
char contexts[kDevices];
char flag_bases[kDevices];
thread_local int32_t current_device = -1;
thread_local aclError last_error = ACL_SUCCESS;
std::atomic<int64_t> peeks{0};
// runtime.cc sets this for chips with RT_FEATURE_OVERFLOW_MODE, and torch_npu sets it again.
aclrtFloatOverflowMode overflow_mode = ACL_RT_OVERFLOW_MODE_INFNAN;

const char* Setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

// A name that the table lacks stands for a part like the default one.
const hans_npu::Part& ThePart() {
  for (const hans_npu::Part& part : hans_npu::kParts) {
    if (part.soc == std::string(aclrtGetSocName())) return part;
  }
  return hans_npu::PartNamed(kDefaultSoc);
}

}  // namespace

uint32_t standin::CubeCores() { return ThePart().cube_cores; }

aclError standin::Fail(aclError error) { return last_error = error; }

bool standin::HasContext() { return current_device >= 0; }

extern "C" {

// How many lines the next function would have written to the run log.
int64_t standin_logged_lines() { return peeks; }

// api_impl.cc, PeekLastErr: it does not clear the error, and logs an event each time.
aclError aclrtPeekAtLastError(aclrtLastErrLevel) {
  ++peeks;
  return last_error;
}

// acl.cpp: null when there is no message.
const char* aclGetRecentErrMsg() { return nullptr; }

// acl.cpp: a second call is refused.
aclError aclInit(const char*) {
  static std::atomic<bool> started{false};
  return started.exchange(true) ? ACL_ERROR_REPEAT_INITIALIZE : ACL_SUCCESS;
}

// acl_rt_impl_base.cpp. The names are those of the platform configurations.
const char* aclrtGetSocName() { return Setting("STANDIN_SOC", kDefaultSoc); }

// These five: device.cpp and context.cpp. The current device belongs to the thread.
aclError aclrtGetDeviceCount(uint32_t* count) { return Give(count, kDevices); }

aclError aclrtSetDevice(int32_t device) {
  if (device < 0 || device >= kDevices) return Fail(ACL_ERROR_RT_INVALID_DEVICEID);
  return Give(&current_device, device);
}

aclError aclrtGetDevice(int32_t* device) {
  return HasContext() ? Give(device, current_device) : Fail(ACL_ERROR_RT_CONTEXT_NULL);
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return HasContext() ? Give(context, contexts + current_device) : Fail(ACL_ERROR_RT_CONTEXT_NULL);
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return Give(&current_device, static_cast<char*>(context) - contexts);
}

// api_impl.cc, GetDeviceInfoByAttr. The figure for UB is the one of SIMT mode (GetDeviceSimtInfo),
// which config/910_B_93/dev_info_reg.cc gives as 0, and config/950 as 216 KiB.
aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr attribute, int64_t* value) {
  if (attribute == ACL_DEV_ATTR_CUBE_CORE_NUM) return Give(value, CubeCores());
  if (attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM) return Give(value, VectorCores());
  if (attribute != ACL_DEV_ATTR_UBUF_PER_VECTOR_CORE) return Fail(ACL_ERROR_RT_PARAM_INVALID);
  return Give(value, std::atoll(Setting("STANDIN_UB",
                                        ThePart().arch == hans_npu::Arch::kA2 ? "0" : "221184")));
}

// api_impl.cc, SetDeviceSatMode and GetDeviceSatMode: one mode for the process.
aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) { return Give(&overflow_mode, mode); }
aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode* mode) { return Give(mode, overflow_mode); }

// api_impl.cc, GetC2cCtrlAddr: one address for each device, and that of the thread's is given.
aclError aclrtGetHardwareSyncAddr(void** address) {
  if (!HasContext()) return Fail(ACL_ERROR_RT_CONTEXT_NULL);
  return Give(address, flag_bases + current_device);
}
}
