#include "op_host/cann/library.h"

#include <dlfcn.h>

#include <algorithm>
#include <initializer_list>
#include <stdexcept>
#include <string>

#include "op_host/cann/kernels.h"

namespace hans_npu::cann {
namespace {

struct Library {
  Arch arch;
  decltype(&HansNpuCheck) check;
  decltype(&HansNpuStart) start;
  decltype(&HansNpuIsMixed) is_mixed;
  decltype(&HansNpuTakeLaunchStatus) take_launch_status;
};

// A process has one kind of card, so this is written before the first launch and then only read.
Library library{};

template <typename Function>
void Find(void* handle, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(handle, name));
  if (function == nullptr) throw std::runtime_error(dlerror());
}

}  // namespace

bool OpenKernels(uint32_t arch) {
  const std::initializer_list<uint32_t> built = {HANS_NPU_ARCHS};
  if (std::find(built.begin(), built.end(), arch) == built.end()) return false;
  if (library.arch == Arch{arch}) return true;
  // It lies beside this module, which is on the module's search path.
  void* handle = dlopen(("libhans_npu_kernels_" + std::to_string(arch) + ".so").c_str(), RTLD_NOW);
  if (handle == nullptr) throw std::runtime_error(dlerror());
  Library opened{Arch{arch}, {}, {}, {}, {}};
  Find(handle, "HansNpuCheck", opened.check);
  Find(handle, "HansNpuStart", opened.start);
  Find(handle, "HansNpuIsMixed", opened.is_mixed);
  Find(handle, "HansNpuTakeLaunchStatus", opened.take_launch_status);
  library = opened;
  return true;
}

Arch KernelsArch() { return library.arch; }

}  // namespace hans_npu::cann

using hans_npu::cann::library;

const char* HansNpuCheck(const HansNpuCall* call) {
  return library.check != nullptr ? library.check(call) : "no library of kernels is open";
}

const char* HansNpuStart(const HansNpuCall* call) { return library.start(call); }

bool HansNpuIsMixed(const char* kernel) {
  return library.is_mixed != nullptr && library.is_mixed(kernel);
}

bool HansNpuTakeLaunchStatus(int* status) { return library.take_launch_status(status); }
