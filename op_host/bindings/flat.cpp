#include <pybind11/functional.h>

#include <tuple>

#include "op_cpu/flat/codec.h"
#include "op_cpu/flat/linear.h"
#include "op_cpu/flat/stream.h"
#include "op_host/bindings/bindings.h"
#include "op_host/bindings/jobs.h"

namespace hans_npu::cpu::flat {
namespace {

std::vector<uint64_t> EncodeAll(
    const std::vector<std::tuple<Bytes, uint64_t, uint64_t, Bytes>>& jobs, int threads,
    const Meanwhile& meanwhile) {
  return Encode(JobsOf<EncodeJob>(jobs), threads, meanwhile);
}

void DecodeAll(const std::vector<std::tuple<Bytes, uint64_t, uint64_t, uint64_t, Bytes>>& jobs,
               int threads, const Meanwhile& meanwhile) {
  Decode(JobsOf<DecodeJob>(jobs), threads, meanwhile);
}

}  // namespace

HANS_NPU_BINDINGS(Flat) {
  module.attr("FLAT_SLAB_COLUMNS") = kSlabColumns;
  module.attr("FLAT_TILE_COLUMNS") = kTileColumns;
  module.def("flat_bound", [](uint64_t rows, uint64_t columns) {
    return StreamBound(CheckedLayout(rows, columns));
  });
  module.def("flat_front_bytes",
             [](uint64_t rows, uint64_t columns) { return CheckedLayout(rows, columns).body_at; });
  module.def("flat_size", [](Bytes stream, uint64_t rows, uint64_t columns) {
    return Stream(stream, rows, columns).bytes();
  });
  module.def("flat_extents",
             [](Bytes stream, uint64_t rows, uint64_t columns, uint64_t first, uint64_t count) {
               return Stream(stream, rows, columns).ExtentsOf(first, count);
             });
  module.def("flat_encode", &EncodeAll, py::arg("jobs"), py::arg("threads"),
             py::arg("meanwhile") = py::none(), WithoutGil());
  module.def("flat_decode", &DecodeAll, py::arg("jobs"), py::arg("threads"),
             py::arg("meanwhile") = py::none(), WithoutGil());
  module.def("flat_gather", &GatherRows, WithoutGil());
  module.def("flat_linear", &Linear, WithoutGil());
  module.def("flat_most_fused_batch", &MostFusedBatch);
}

}  // namespace hans_npu::cpu::flat
