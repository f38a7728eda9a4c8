#include <tuple>

#include "hans_npu/chip.h"
#include "hans_npu/errors.h"
#include "op_host/bindings/bindings.h"
#include "op_host/tiling/launch.h"
#include "op_host/tiling/parts.h"

namespace {

// A structured binding, so that a new field cannot be left out of equality.
auto FieldsOf(const hans_npu::Chip& chip) {
  const auto& [vector_cores, cube_cores, ub_bytes, arch] = chip;
  return std::tuple(vector_cores, cube_cores, ub_bytes, static_cast<uint32_t>(arch));
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  using hans_npu::Chip;
  using hans_npu::Launch;

  py::object corrupt =
      py::register_exception<hans_npu::CorruptData>(module, "CorruptDataError", PyExc_ValueError);
  corrupt.attr("__module__") = "hans_npu";
  corrupt.attr("__doc__") = "Compressed data is damaged, truncated or from a newer release.";

  py::class_<Chip>(module, "Chip")
      .def(py::init(
               [](uint32_t vector_cores, uint32_t cube_cores, uint32_t ub_bytes, uint32_t arch) {
                 return Chip{vector_cores, cube_cores, ub_bytes, hans_npu::Arch{arch}};
               }),
           py::arg("vector_cores"), py::arg("cube_cores"), py::arg("ub_bytes"),
           py::arg("arch") = static_cast<uint32_t>(hans_npu::Arch::kA2))
      .def_static("named", &hans_npu::ChipNamed)
      .def_readonly("vector_cores", &Chip::vector_cores)
      .def_readonly("cube_cores", &Chip::cube_cores)
      .def_readonly("ub_bytes", &Chip::ub_bytes)
      .def_property_readonly("arch",
                             [](const Chip& chip) { return static_cast<uint32_t>(chip.arch); })
      .def(
          "__eq__", [](const Chip& a, const Chip& b) { return FieldsOf(a) == FieldsOf(b); },
          py::is_operator())
      .def("__hash__", [](const Chip& chip) { return py::hash(py::cast(FieldsOf(chip))); });

  py::class_<Launch>(module, "Launch")
      .def_readonly("kernel", &Launch::kernel)
      .def_readonly("blocks", &Launch::blocks)
      .def_readonly("workspace_bytes", &Launch::workspace_bytes)
      .def_property_readonly("plan", [](const Launch& launch) { return py::bytes(launch.plan); });

  for (hans_npu::Binder bind : hans_npu::Binders()) bind(module);
}
