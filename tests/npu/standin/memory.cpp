// The stand-in's memory. Unless another source is named, it is memory.cpp.
#include <cstdlib>
#include <cstring>

#include "tests/npu/standin/runtime.h"

using namespace standin;

extern "C" {

aclError aclrtGetMemInfo(aclrtMemAttr, size_t* free, size_t* total) {
  return Give(free, *total = kMemoryBytes);
}

// Whole pages, of which torch_npu's allocators make the alignment that they promise.
aclError aclrtMallocHost(void** address, size_t size) {
  constexpr size_t kPage = 4096;
  if (size == 0) return ACL_ERROR_INVALID_PARAM;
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

// It gives the address by which a device reaches host memory. Here that is the same one.
aclError aclrtHostRegister(void* host, uint64_t, aclrtHostRegisterType, void** device) {
  return Give(device, host);
}

aclError aclrtHostUnregister(void*) { return ACL_SUCCESS; }

// api_error.cc refuses more bytes than there is room for, and api_impl.cc, MemCopySync, a capture.
aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind) {
  if (size == 0) return ACL_SUCCESS;
  if (size > room) return Fail(ACL_ERROR_RT_PARAM_INVALID);
  if (CaptureForbidsWaiting()) return Fail(ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT);
  std::memmove(to, from, size);
  return ACL_SUCCESS;
}

aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind,
                          aclrtStream stream) {
  if (size > room) return Fail(ACL_ERROR_RT_PARAM_INVALID);
  return Submit(stream, [=] { std::memmove(to, from, size); });
}
}
