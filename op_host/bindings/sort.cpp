#include "op_host/tiling/sort.h"

#include "op_host/bindings/bindings.h"

HANS_NPU_BINDINGS(Sort) {
  using hans_npu::sort::Format;

  py::enum_<Format>(module, "SortFormat")
      .value("float16", Format::kHalf)
      .value("bfloat16", Format::kBfloat16)
      .value("float32", Format::kFloat);
  module.def("tile_sort", [](const hans_npu::Chip& chip, uint64_t rows, uint64_t length,
                             Format format, bool descending) {
    return hans_npu::sort::Tile({rows, length, format, descending}, chip);
  });
}
