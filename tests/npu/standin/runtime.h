// As much of CANN's runtime as torch_npu and hans_npu need: two Ascend910B3 devices whose memory is
// the host's, and whose streams run work at once or record it in a graph.
//
// Each answer names its source: a file of CANN's `runtime` repository at v9.1.0. The .cpp files
// are in src/acl/aclrt_impl, and the .cc files under src/runtime.
#pragma once

#include <acl/acl.h>

#include <functional>

namespace standin {

// Of the part that STANDIN_SOC names, as in CANN's platform configurations.
uint32_t CubeCores();
inline uint32_t VectorCores() { return 2 * CubeCores(); }
// Ascend910B3.ini.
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
