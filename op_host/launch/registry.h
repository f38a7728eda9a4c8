// Finds a kernel by name and starts it. A .cpp beside this file holds entries for both
// architectures, and is compiled once for each, with HANS_NPU_ARCH defined. One in a2/ or a950/ is
// for that architecture alone. CANN's compiler builds them for the device, and the host compiler
// against the simulator. That links both architectures together, so the 950's entries stand in the
// namespace hans_npu::a950, which HANS_NPU_BEGIN_ENTRIES opens.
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

#include "hans_npu/chip.h"

#ifndef HANS_NPU_ARCH
#define HANS_NPU_ARCH 2201
#endif

#if HANS_NPU_ARCH == 3510
#define HANS_NPU_BEGIN_ENTRIES namespace hans_npu::a950 {
#define HANS_NPU_END_ENTRIES }
#else
#define HANS_NPU_BEGIN_ENTRIES
#define HANS_NPU_END_ENTRIES
#endif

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
  Arch arch = Arch::kA2;
};

struct Kernel {
  size_t buffer_count;
  size_t plan_bytes;
  bool takes_flag_base;
  void (*start)(const KernelCall&);
};

inline std::map<std::string, Kernel>& Kernels(Arch arch = Arch::kA2) {
  static std::map<std::string, Kernel> of_a2, of_a950;
  return arch == Arch::kA2 ? of_a2 : of_a950;
}

inline const Kernel& FindKernel(const std::string& name, const KernelCall& call) {
  const auto found = Kernels(call.arch).find(name);
  if (found == Kernels(call.arch).end()) {
    throw std::invalid_argument("no kernel is named " + name + " in this build for " +
                                (call.arch == Arch::kA2 ? "Atlas A2 and A3" : "the Ascend 950"));
  }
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
  static bool Register(Arch arch, const char* name) {
    return Kernels(arch)
        .emplace(name, Kernel{kBuffers, sizeof(Plan), kTakesFlagBase, &Start})
        .second;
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
      ::hans_npu::KernelAdapter<kernel##_starter, decltype(kernel)>::Register(      \
          ::hans_npu::Arch{HANS_NPU_ARCH}, #kernel)
