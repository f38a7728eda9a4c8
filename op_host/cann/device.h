// What the NPU module asks of CANN directly. It is a file of its own because torch_npu's headers
// bring their own copy of CANN's, which may be older than the one installed.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "op_host/cann/call.h"

namespace hans_npu::cann {

std::string SocName();

// The bytes of UB that a kernel may allocate.
int64_t UbBytes(int device);

// The vector and cube cores that work on this stream may use.
std::pair<uint32_t, uint32_t> CoresOf(int device, void* stream);

// Returns CANN's status.
int StartOnDevice(const Call& call);

}  // namespace hans_npu::cann
