// Finds a kernel by name and starts it. The files beside this one are compiled twice: by CANN's
// compiler for the device, and by the host compiler against the simulator.
//
// A kernel takes its buffers as GM_ADDR and then one plan by value, and always names its core type:
//
//   __global__ __vector__ void name(GM_ADDR x, GM_ADDR y, Plan plan)
//   __global__ __cube__ void name(...)
//   __schedmode__(1) __global__ __mix__(0, 1) void name(...)  // Vector code that calls SyncAll.
//   __schedmode__(1) __global__ __mix__(1, 2) void name(uint64_t flag_base, ...)
//
// The last runs on a cube core and two vector cores for each block. It passes `flag_base` to
// SetSyncBaseAddr before it uses a cross-core flag.
//
// Only a mix kernel has the hardware that SyncAll needs. __schedmode__(1) starts all its cores
// together, so that two such kernels on different streams cannot each hold half of the chip.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#if defined(HANS_NPU_CANN) && defined(ASCENDC_CPU_DEBUG)
#include "cpu_debug_launch.h"
#endif

namespace hans_npu {

struct KernelCall {
  uint32_t blocks;
  void* stream;
  std::vector<uint8_t*> buffers;  // Null where an optional buffer is absent.
  std::string plan;
  uint64_t flag_base = 0;
};

struct Kernel {
  size_t buffer_count;
  size_t plan_bytes;
  bool takes_flag_base;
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
  static constexpr bool kTakesFlagBase =
      std::is_same_v<std::tuple_element_t<0, std::tuple<Arguments...>>, uint64_t>;
  static constexpr size_t kBuffers = sizeof...(Arguments) - (kTakesFlagBase ? 2 : 1);
  using Plan = std::tuple_element_t<sizeof...(Arguments) - 1, std::tuple<Arguments...>>;
  static_assert(std::is_trivial_v<Plan> && std::is_standard_layout_v<Plan>,
                "CANN passes only plain structs: no constructors or default member values");

  template <size_t... kIndex>
  static void Unpack(const KernelCall& call, std::index_sequence<kIndex...> /*indices*/) {
    Plan plan;
    std::memcpy(&plan, call.plan.data(), sizeof(Plan));
    if constexpr (kTakesFlagBase) {
      Starter::Start(call, call.flag_base, call.buffers[kIndex]..., plan);
    } else {
      Starter::Start(call, call.buffers[kIndex]..., plan);
    }
  }
  static void Start(const KernelCall& call) { Unpack(call, std::make_index_sequence<kBuffers>()); }
  static bool Register(const char* name) {
    return Kernels().emplace(name, Kernel{kBuffers, sizeof(Plan), kTakesFlagBase, &Start}).second;
  }
};

}  // namespace hans_npu

// The simulator supplies its own definition, since <<<>>> is not C++.
#ifndef HANS_NPU_START_KERNEL
// clang-format off
#define HANS_NPU_START_KERNEL(kernel, blocks, stream, ...) \
  kernel<<<blocks, 0, stream>>>(__VA_ARGS__)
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
