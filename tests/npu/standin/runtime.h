// As much of CANN's runtime as torch_npu and hans_npu need: two Ascend910B3 devices whose memory is
// the host's, and whose streams run work at once or record it in a graph.
//
// Each answer names its source: a file of CANN's `runtime` repository at v9.1.0. The .cpp files
// are in src/acl/aclrt_impl, and the .cc files under src/runtime.
#pragma once

#include <acl/acl.h>

#include <functional>

namespace standin {

// Ascend910B3.ini, of CANN's platform configurations.
constexpr uint32_t kCubeCores = 20;
constexpr uint32_t kVectorCores = 40;
constexpr size_t kMemoryBytes = size_t{64} << 30;

// A failed call leaves its error with the thread (api_global_err.cc).
aclError Fail(aclError error);

bool HasContext();

// Whether a capture forbids this thread to wait for the device.
bool CaptureForbidsWaiting();

aclError Submit(aclrtStream stream, std::function<void()> work);

// What stands in for a compiled kernel. An aclrtFuncHandle is one of these.
using Function = void (*)(const void* arguments, uint32_t blocks, aclrtStream stream);

template <typename T, typename U>
aclError Give(T* to, U value) {
  *to = value;
  return ACL_SUCCESS;
}

}  // namespace standin
