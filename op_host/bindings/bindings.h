// Each file in this folder adds its functions to hans_npu._core with HANS_NPU_BINDINGS.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <utility>
#include <vector>

#include "hans_npu/bytes.h"

namespace py = pybind11;

namespace hans_npu {

using Binder = void (*)(py::module_&);
using WithoutGil = py::call_guard<py::gil_scoped_release>;

inline std::vector<Binder>& Binders() {
  static std::vector<Binder> binders;
  return binders;
}

}  // namespace hans_npu

#define HANS_NPU_BINDINGS(name)                                                            \
  static void Bind##name(py::module_&);                                                    \
  static const bool k##name##Bound = (::hans_npu::Binders().push_back(&Bind##name), true); \
  static void Bind##name(py::module_& module)

// Bytes arrive as the (address, size) pair that hans_npu._runtime.memory.span makes.
template <>
struct pybind11::detail::type_caster<hans_npu::Bytes> {
  PYBIND11_TYPE_CASTER(hans_npu::Bytes, const_name("tuple[int, int]"));

  bool load(handle source, bool convert) {
    using Span = std::pair<uintptr_t, size_t>;
    make_caster<Span> caster;
    if (!caster.load(source, convert)) return false;
    const Span span = cast_op<Span>(std::move(caster));
    value = {reinterpret_cast<uint8_t*>(span.first), span.second};
    return true;
  }
};
