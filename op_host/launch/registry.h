// Finds a kernel by name and starts it. The files beside this one are compiled twice: by CANN's
// compiler for the device, and by the host compiler against the simulator.
//
// A kernel takes its buffers as GM_ADDR and then one plan by value.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace hans_npu {

struct KernelCall {
  uint32_t blocks;
  void* stream;
  std::vector<uint8_t*> buffers;  // Null where an optional buffer is absent.
  std::string plan;
};

struct Kernel {
  size_t buffer_count;
  size_t plan_bytes;
  void (*start)(const KernelCall&);
};

inline std::map<std::string, Kernel>& Kernels() {
  static std::map<std::string, Kernel> kernels;
  return kernels;
}

inline const Kernel& FindKernel(const std::string& name, const KernelCall& call) {
  const auto found = Kernels().find(name);
  if (found == Kernels().end()) throw std::invalid_argument("no kernel is named " + name);
  const Kernel& kernel = found->second;
  if (call.buffers.size() != kernel.buffer_count || call.plan.size() != kernel.plan_bytes) {
    throw std::invalid_argument(name + " takes " + std::to_string(kernel.buffer_count) +
                                " buffers and a plan of " + std::to_string(kernel.plan_bytes) +
                                " bytes, not " + std::to_string(call.buffers.size()) + " and " +
                                std::to_string(call.plan.size()));
  }
  return kernel;
}

template <typename Starter, typename Signature>
struct KernelAdapter;

template <typename Starter, typename... Arguments>
struct KernelAdapter<Starter, void(Arguments...)> {
  static constexpr size_t kBuffers = sizeof...(Arguments) - 1;
  using Plan = std::tuple_element_t<kBuffers, std::tuple<Arguments...>>;

  template <size_t... kIndex>
  static void Unpack(const KernelCall& call, std::index_sequence<kIndex...> /*indices*/) {
    Plan plan;
    std::memcpy(&plan, call.plan.data(), sizeof(Plan));
    Starter::Start(call, call.buffers[kIndex]..., plan);
  }
  static void Start(const KernelCall& call) { Unpack(call, std::make_index_sequence<kBuffers>()); }
  static bool Register(const char* name) {
    return Kernels().emplace(name, Kernel{kBuffers, sizeof(Plan), &Start}).second;
  }
};

}  // namespace hans_npu

// The simulator supplies its own definition, since <<<>>> is not C++.
#ifndef HANS_NPU_START_KERNEL
// clang-format off
#define HANS_NPU_START_KERNEL(kernel, blocks, stream, ...) \
  kernel<<<blocks, nullptr, stream>>>(__VA_ARGS__)
// clang-format on
#endif

#define HANS_NPU_REGISTER_KERNEL(kernel)                                            \
  struct kernel##_starter {                                                         \
    template <typename... Arguments>                                                \
    static void Start(const ::hans_npu::KernelCall& call, Arguments... arguments) { \
      HANS_NPU_START_KERNEL(kernel, call.blocks, call.stream, arguments...);        \
    }                                                                               \
  };                                                                                \
  [[maybe_unused]] static const bool kernel##_registered =                          \
      ::hans_npu::KernelAdapter<kernel##_starter, decltype(kernel)>::Register(#kernel)
