// Host functions registered as kernels. They add 1 to each byte and note how they were started.
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <tuple>

#include "tests/npu/standin/runtime.h"

#define HANS_NPU_START_KERNEL(kernel, blocks, stream, ...) \
  StartAsCompiled<kernel>(blocks, stream, __VA_ARGS__)
#include "op_host/launch/registry.h"

namespace {

uint32_t started_blocks;
void* started_stream;

enum class Failure : int64_t { kNone, kToLoad, kToLaunch };

struct ProbePlan {
  int64_t bytes;
  const std::atomic<int32_t>* gate;  // If given, the kernel holds up the queue until it is set.
  Failure failure;
};

// What `<<<>>>` does, by asc-devkit's tools/build/asc_rt/ascendc_runtime.cpp.
template <auto kKernel, typename... Arguments>
void StartAsCompiled(uint32_t blocks, void* stream, Arguments... arguments) {
  std::tuple<Arguments...> packed(arguments...);
  const standin::Function run = [](const void* given, uint32_t count, aclrtStream on) {
    started_blocks = count;
    started_stream = on;
    std::apply(kKernel, *static_cast<const std::tuple<Arguments...>*>(given));
  };
  const Failure failure = std::get<ProbePlan>(packed).failure;
  aclrtFuncHandle function = failure == Failure::kNone ? reinterpret_cast<void*>(run) : nullptr;
  if (failure == Failure::kToLoad && aclrtBinaryGetFunction(nullptr, "", &function) != 0) return;
  aclrtLaunchKernelWithHostArgs(function, blocks, stream, nullptr, &packed, sizeof(packed), nullptr,
                                0);
}

void mixed_probe(uint64_t flag_base, const uint8_t* in, uint8_t* out, uint8_t* notes,
                 ProbePlan plan) {
  while (plan.gate != nullptr && *plan.gate == 0) usleep(1000);
  for (int64_t index = 0; index < plan.bytes; ++index) out[index] = in[index] + 1;
  if (notes == nullptr) return;
  int32_t device = -1;
  aclrtGetDevice(&device);
  const int64_t values[] = {started_blocks, reinterpret_cast<int64_t>(started_stream), device,
                            gettid(), static_cast<int64_t>(flag_base)};
  std::memcpy(notes, values, sizeof(values));
}

void probe(const uint8_t* in, uint8_t* out, uint8_t* notes, ProbePlan plan) {
  mixed_probe(0, in, out, notes, plan);
}

}  // namespace

HANS_NPU_REGISTER_KERNEL(probe);
HANS_NPU_REGISTER_KERNEL(mixed_probe);
