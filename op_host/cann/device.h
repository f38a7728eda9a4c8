// What the NPU module asks of CANN directly. It is a file of its own because torch_npu's headers
// bring their own copy of CANN's, which may be older than the one installed.
#pragma once

#include <cstdint>
#include <string>

#include "op_host/cann/call.h"

namespace hans_npu::cann {

std::string SocName();

// Whether the process has turned off IEEE overflow, so that results stop at their type's limits.
bool Saturates();

struct Cores {
  uint32_t vector;
  uint32_t cube;
};

// Those that work on this stream may use.
Cores CoresOf(int device, void* stream);

// Returns CANN's status. Nothing that it calls is barred while a graph is being captured.
int StartOnDevice(Call call);

}  // namespace hans_npu::cann
