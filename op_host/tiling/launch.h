// What tiling hands to a backend: the simulator and the device start a kernel from the same value.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

namespace hans_npu {

struct Launch {
  std::string kernel;
  uint32_t blocks = 0;
  std::string plan;  // The bytes of the kernel's last argument.
  uint64_t workspace_bytes = 0;
};

template <typename Plan>
Launch MakeLaunch(const char* kernel, uint32_t blocks, const Plan& plan,
                  uint64_t workspace_bytes = 0) {
  static_assert(std::is_trivially_copyable_v<Plan>);
  return {kernel, blocks, {reinterpret_cast<const char*>(&plan), sizeof(Plan)}, workspace_bytes};
}

}  // namespace hans_npu
