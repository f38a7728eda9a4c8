// As much of CANN's runtime as torch_npu needs to start: two devices whose memory is the host's
// and whose streams run work at once. STANDIN_SOC and STANDIN_UB change what the chip reports.
#include <acl/acl.h>

#include <cstdlib>
#include <cstring>

namespace {

constexpr size_t kPage = 4096;
constexpr uint32_t kCubeCores = 20;

struct Stream {
  uint32_t limits[2] = {kCubeCores, 2 * kCubeCores};  // By aclrtDevResLimitType.
};

char contexts[2];
thread_local int32_t current_device = -1;

const char* Setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

template <typename T, typename U>
aclError Give(T* to, U value) {
  *to = value;
  return ACL_SUCCESS;
}

}  // namespace

extern "C" {

thread_local aclError standin_last_error = ACL_SUCCESS;

aclError aclrtPeekAtLastError(aclrtLastErrLevel) { return standin_last_error; }
const char* aclGetRecentErrMsg() { return ""; }
const char* aclrtGetSocName() { return Setting("STANDIN_SOC", "Ascend910B3"); }
aclError aclrtGetDeviceCount(uint32_t* count) { return Give(count, sizeof(contexts)); }
aclError aclrtSetDevice(int32_t device) { return Give(&current_device, device); }

aclError aclrtGetDevice(int32_t* device) {
  return current_device < 0 ? ACL_ERROR_RT_CONTEXT_NULL : Give(device, current_device);
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return current_device < 0 ? ACL_ERROR_RT_CONTEXT_NULL : Give(context, contexts + current_device);
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return Give(&current_device, static_cast<char*>(context) - contexts);
}

aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr attribute, int64_t* value) {
  if (attribute == ACL_DEV_ATTR_CUBE_CORE_NUM) return Give(value, kCubeCores);
  if (attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM) return Give(value, 2 * kCubeCores);
  if (attribute != ACL_DEV_ATTR_UBUF_PER_VECTOR_CORE) return ACL_ERROR_INVALID_PARAM;
  return Give(value, std::atoll(Setting("STANDIN_UB", "196352")));
}

aclError aclrtCreateStream(aclrtStream* stream) { return Give(stream, new Stream); }

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t) {
  return aclrtCreateStream(stream);
}

aclError aclrtSetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t value) {
  return Give(&static_cast<Stream*>(stream)->limits[type], value);
}

aclError aclrtGetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t* value) {
  return Give(value, static_cast<Stream*>(stream)->limits[type]);
}

aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }

aclError aclrtGetMemInfo(aclrtMemAttr, size_t* free, size_t* total) {
  return Give(free, *total = size_t{1} << 32);
}

aclError aclrtMallocHost(void** address, size_t size) {
  return Give(address, std::aligned_alloc(kPage, (size / kPage + 1) * kPage));
}

aclError aclrtMalloc(void** address, size_t size, aclrtMemMallocPolicy) {
  return aclrtMallocHost(address, size);
}

aclError aclrtMallocAlign32(void** address, size_t size, aclrtMemMallocPolicy) {
  return aclrtMallocHost(address, size);
}

aclError aclrtFree(void* address) {
  std::free(address);
  return ACL_SUCCESS;
}

aclError aclrtFreeHost(void* address) { return aclrtFree(address); }

aclError aclrtHostRegister(void* host, uint64_t, aclrtHostRegisterType, void** device) {
  return Give(device, host);
}

aclError aclrtHostUnregister(void*) { return ACL_SUCCESS; }

aclError aclrtMemcpy(void* to, size_t, const void* from, size_t size, aclrtMemcpyKind) {
  std::memmove(to, from, size);
  return ACL_SUCCESS;
}

aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t size,
                          aclrtMemcpyKind kind, aclrtStream) {
  return aclrtMemcpy(to, room, from, size, kind);
}
}
