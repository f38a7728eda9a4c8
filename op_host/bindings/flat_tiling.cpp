#include "op_host/bindings/bindings.h"
#include "op_host/tiling/flat.h"
#include "op_host/tiling/flat_product.h"

HANS_NPU_BINDINGS(FlatTiling) {
  using hans_npu::flat::ProductPlan;

  module.def("tile_flat_encode", &hans_npu::flat::TileEncode);
  module.def("tile_flat_decode", &hans_npu::flat::TileDecode);
  module.def("tile_flat_gather", &hans_npu::flat::TileGather);

  py::class_<ProductPlan>(module, "FlatProductPlan")
      .def(py::init([](const hans_npu::Chip& chip, uint64_t m, uint64_t n, uint64_t k,
                       std::optional<uint64_t> groups, uint64_t stream_bytes) {
        return hans_npu::flat::PlanProduct({m, n, k, groups, stream_bytes}, chip);
      }))
      .def("launch", &hans_npu::flat::LaunchProduct)
      .def_property_readonly(
          "block",
          [](const ProductPlan& plan) { return std::pair(plan.block_rows, plan.columns.tile); })
      .def_readonly("team", &ProductPlan::team)
      .def_readonly("stage_k", &ProductPlan::stage_k);
}
