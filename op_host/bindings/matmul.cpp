#include "op_host/tiling/matmul.h"

#include "op_host/bindings/bindings.h"

HANS_NPU_BINDINGS(Matmul) {
  using hans_npu::MatmulPlan;
  using hans_npu::MatmulType;

  py::enum_<MatmulType>(module, "MatmulType")
      .value("float16", MatmulType::kFloat16)
      .value("bfloat16", MatmulType::kBfloat16)
      .value("int8", MatmulType::kInt8);

  py::class_<MatmulPlan>(module, "MatmulPlan")
      .def(py::init([](const hans_npu::Chip& chip, MatmulType type, bool wide_result,
                       uint64_t batch, uint64_t m, uint64_t n, uint64_t k, bool transpose_a,
                       bool transpose_b, bool batched_a, bool batched_b) {
        return hans_npu::PlanMatmul(
            {type, wide_result, batch, m, n, k, transpose_a, transpose_b, batched_a, batched_b},
            chip);
      }))
      .def("launch", &hans_npu::LaunchMatmul)
      .def_property_readonly(
          "grid",
          [](const MatmulPlan& plan) { return std::pair(plan.a.side.cores, plan.b.side.cores); })
      .def_property_readonly(
          "tile",
          [](const MatmulPlan& plan) { return std::pair(plan.a.side.tile, plan.b.side.tile); })
      .def_property_readonly("chunk_k", [](const MatmulPlan& plan) { return plan.cube.chunk_k; })
      .def_property_readonly("step_k", [](const MatmulPlan& plan) { return plan.cube.step_k; })
      .def_property_readonly("l0b_slots",
                             [](const MatmulPlan& plan) { return plan.cube.l0b_slots; })
      .def_property_readonly("accumulators",
                             [](const MatmulPlan& plan) { return plan.cube.accumulators; });
}
