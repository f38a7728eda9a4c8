// The interface of the library that CANN's compiler builds. It is plain C because CANN's CPU mode
// uses another C++ string ABI than torch does.
#pragma once

#include <cstddef>
#include <cstdint>

#define HANS_NPU_EXPORT __attribute__((visibility("default")))

extern "C" {

struct HansNpuCall {
  const char* kernel;
  uint32_t blocks;
  void* stream;
  uint8_t* const* buffers;
  size_t buffer_count;
  const char* plan;
  size_t plan_bytes;
  uint64_t flag_base;
};

// Both return null, or why they failed: a message that lasts until the thread's next call.
HANS_NPU_EXPORT const char* HansNpuCheck(const HansNpuCall* call);
HANS_NPU_EXPORT const char* HansNpuStart(const HansNpuCall* call);

// Whether each of its blocks is a cube core with two vector cores, so that it needs `flag_base`.
HANS_NPU_EXPORT bool HansNpuIsMixed(const char* kernel);

// What the runtime answered to this thread's last launch. False if there was none since the last
// call. Only in a build for a card.
HANS_NPU_EXPORT bool HansNpuTakeLaunchStatus(int* status);
}
