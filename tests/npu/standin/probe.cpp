// A host function registered as a kernel. It adds 1 to each byte and notes how it was started.
#include <acl/acl.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstring>

#define HANS_NPU_START_KERNEL(kernel, blocks, stream, ...) \
  (started_blocks = (blocks), started_stream = (stream), kernel(__VA_ARGS__))
#include "op_host/launch/registry.h"

extern "C" thread_local aclError standin_last_error;

namespace {

uint32_t started_blocks;
void* started_stream;

struct ProbePlan {
  int64_t bytes;
  const std::atomic<int32_t>* gate;  // If given, the kernel holds up the queue until it is set.
  int64_t error;
};

void probe(const uint8_t* in, uint8_t* out, uint8_t* notes, ProbePlan plan) {
  while (plan.gate != nullptr && *plan.gate == 0) usleep(1000);
  for (int64_t index = 0; index < plan.bytes; ++index) out[index] = in[index] + 1;
  standin_last_error = static_cast<aclError>(plan.error);
  if (notes == nullptr) return;
  int32_t device = -1;
  aclrtGetDevice(&device);
  const int64_t values[] = {started_blocks, reinterpret_cast<int64_t>(started_stream), device,
                            gettid()};
  std::memcpy(notes, values, sizeof(values));
}

}  // namespace

HANS_NPU_REGISTER_KERNEL(probe);
