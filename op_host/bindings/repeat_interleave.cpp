#include "op_host/tiling/repeat_interleave.h"

#include "op_cpu/repeat/repeat.h"
#include "op_host/bindings/bindings.h"

HANS_NPU_BINDINGS(RepeatInterleave) {
  using hans_npu::cpu::repeat::Counts;

  py::class_<Counts>(module, "RepeatCounts")
      .def(py::init([](hans_npu::Bytes values, size_t width, int threads) {
        const py::gil_scoped_release released;
        return Counts(values, width, threads);
      }))
      .def_property_readonly("total", &Counts::total);
  module.def("repeat_rows", &hans_npu::cpu::repeat::RepeatRows, hans_npu::WithoutGil());
  module.def(
      "repeat_rows_evenly",
      [](hans_npu::Bytes in, int64_t count, size_t row_bytes, hans_npu::Bytes out, int threads) {
        const Counts counts({reinterpret_cast<uint8_t*>(&count), sizeof(count)}, sizeof(count), 1);
        RepeatRows(in, counts, row_bytes, out, threads);
      },
      hans_npu::WithoutGil());
  module.def("tile_repeat_interleave",
             [](const hans_npu::Chip& chip, uint64_t batches, uint64_t rows, uint64_t row_bytes,
                uint64_t total, uint32_t count_bytes) {
               return hans_npu::repeat::Tile({batches, rows, row_bytes, total, count_bytes}, chip);
             });
}
