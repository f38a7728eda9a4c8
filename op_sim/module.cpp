// hans_npu._sim: starts registered kernels on the simulator. hans_npu.simulator wraps it.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "op_host/launch/registry.h"
#include "op_sim/core/cost.h"
#include "op_sim/core/launch.h"
#include "op_sim/timing/rates.h"

namespace py = pybind11;

namespace hans_npu::sim {
namespace {

using BufferFields = std::tuple<uintptr_t, uint64_t, uint64_t, std::optional<ByteRanges>, bool>;
using MutationFields = std::tuple<std::string, std::string, uint32_t, bool>;

// Any address will do: the simulator only sees that a kernel passes it on.
constexpr uint64_t kFlagBase = 0x1000;

py::dict ByPipe(const PipeCycles& cycles) {
  py::dict pipes;
  for (int pipe = 0; pipe < kPipes; ++pipe) pipes[kPipeNames[pipe]] = cycles[pipe];
  return pipes;
}

py::dict Described(const Report& report) {
  constexpr const char* kRoles[] = {"work", "barrier", "fence", "wait"};
  py::list lines, trace;
  for (const Line& line : report.lines) {
    lines.append(py::make_tuple(line.file, line.line, line.instruction, kPipeNames[line.pipe],
                                kRoles[line.role], line.calls, line.cycles, line.conflict_cycles,
                                line.stall_cycles));
  }
  for (const Slice& slice : report.trace)
    trace.append(py::make_tuple(slice.core, slice.line, slice.start, slice.cycles));
  using py::literals::operator""_a;
  return py::dict(
      "cycles"_a = report.cycles, "memory_stall_cycles"_a = report.memory_stall_cycles,
      "core_cycles"_a = report.core_cycles, "pipe_cycles"_a = ByPipe(report.pipe_cycles),
      "cube_cycles"_a = ByPipe(report.cube_cycles),
      "vector_cycles"_a = ByPipe(report.vector_cycles),
      "cycles_per_second"_a = report.cycles_per_second, "memory_bytes"_a = report.memory_bytes,
      "bytes_read"_a = report.bytes_read, "bytes_written"_a = report.bytes_written,
      "warnings"_a = report.warnings, "lines"_a = lines, "slices"_a = trace,
      "undefined_workspace"_a = report.undefined_workspace);
}

py::dict Launch(const std::string& name, uint32_t blocks, const std::string& plan,
                const std::vector<BufferFields>& fields, const std::string& soc,
                const std::array<uint32_t, 3>& chip, bool vendor, bool timing_only,
                uint32_t traced_cores, const std::optional<MutationFields>& mutation) {
  const Part& part = PartNamed(soc);
  Options options{{chip[0], chip[1], chip[2], part.arch},
                  vendor ? Profile::kVendor : Profile::kStrict,
                  traced_cores,
                  {},
                  part,
                  timing_only};
  if (mutation)
    options.mutation = std::apply([](auto... field) { return Mutation{field...}; }, *mutation);
  KernelCall call{blocks, nullptr, {}, plan, kFlagBase, part.arch};
  std::vector<Buffer> buffers;
  for (const auto& [address, bytes, offset, undefined, in_l2] : fields) {
    buffers.push_back({reinterpret_cast<uint8_t*>(address), bytes, offset, undefined, in_l2});
    call.buffers.push_back(buffers.back().data);
  }
  const Kernel& kernel = FindKernel(name, call);
  Report report;
  try {
    const py::gil_scoped_release released;
    report = Run(options, blocks, buffers, [&] { kernel.start(call); });
  } catch (const SimulationError& error) {
    return py::dict(py::arg("fault") = error.kind, py::arg("message") = error.what());
  }
  return Described(report);
}

std::vector<std::string> KernelNames(uint32_t arch) {
  std::vector<std::string> names;
  for (const auto& [name, kernel] : Kernels(Arch{arch})) names.push_back(name);
  return names;
}

}  // namespace
}  // namespace hans_npu::sim

PYBIND11_MODULE(_sim, module) {
  module.def("launch", &hans_npu::sim::Launch);
  module.def("kernel_names", &hans_npu::sim::KernelNames,
             py::arg("arch") = static_cast<uint32_t>(hans_npu::Arch::kA2));
  module.def("memory_bytes_per_second", [](const std::string& soc) {
    const hans_npu::sim::Rates of_part = hans_npu::sim::RatesOf(hans_npu::PartNamed(soc));
    return of_part.memory_bytes_per_cycle * of_part.cycles_per_second;
  });
  // Of the default part.
  const hans_npu::sim::Rates rates = hans_npu::sim::RatesOf(hans_npu::kParts[0]);
  module.attr("L2_BYTES_PER_SECOND") = rates.l2_bytes_per_cycle * rates.cycles_per_second;
  module.attr("MEMORY_BYTES_PER_SECOND") = rates.memory_bytes_per_cycle * rates.cycles_per_second;
  module.attr("SORT_CYCLES_PER_ELEMENT") = hans_npu::sim::cost::kSortElement;
  module.attr("CYCLES_PER_SECOND") = rates.cycles_per_second;
}
