#include "op_host/tiling/splitter.h"

#include "op_host/bindings/bindings.h"

HANS_NPU_BINDINGS(Splitter) {
  using hans_npu::Split;

  py::class_<Split>(module, "Split")
      .def(py::init([](const hans_npu::Chip& chip, uint64_t total, uint64_t grain,
                       uint64_t ub_bytes_per_item, uint64_t ub_bytes_fixed, uint64_t least_share) {
        return hans_npu::SplitWork({total, grain, ub_bytes_per_item, ub_bytes_fixed, least_share},
                                   chip);
      }))
      .def_readonly("cores", &Split::cores)
      .def_readonly("tile", &Split::tile)
      .def("share", [](const Split& split, uint32_t core) {
        const hans_npu::Share share = ShareOf(split, core);
        return std::pair(share.begin, share.end);
      });
}
