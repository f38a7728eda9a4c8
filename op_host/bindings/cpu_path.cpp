#include "op_cpu/path.h"
#include "op_host/bindings/bindings.h"

HANS_NPU_BINDINGS(CpuPath) {
  namespace cpu = hans_npu::cpu;

  module.def("cpu_paths", [] {
    std::vector<std::string> names;
    for (const cpu::Path path : cpu::AvailablePaths()) names.emplace_back(cpu::PathName(path));
    return names;
  });
  module.def("cpu_path", [] { return cpu::PathName(cpu::ActivePath()); });
  module.def("set_cpu_path", &cpu::SetActivePath);
}
