// The interface of the library that CANN's compiler builds. It is plain C because CANN's CPU mode
// uses another C++ string ABI than torch does.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

struct HansNpuCall {
  const char* kernel;
  uint32_t blocks;
  void* stream;
  uint8_t* const* buffers;
  size_t buffer_count;
  const char* plan;
  size_t plan_bytes;
};

// Both return null, or why they failed: a message that lasts until the thread's next call.
__attribute__((visibility("default"))) const char* HansNpuCheck(const HansNpuCall* call);
__attribute__((visibility("default"))) const char* HansNpuStart(const HansNpuCall* call);
}
