#include "op_host/bindings/bindings.h"
#include "op_host/bindings/dense_layout.h"
#include "op_host/tiling/delta.h"

HANS_NPU_BINDINGS(DeltaTiling) {
  using hans_npu::delta::Task;
  py::enum_<Task>(module, "DeltaTask")
      .value("CHECK", Task::kCheck)
      .value("APPLY", Task::kApply)
      .value("CHECK_AND_APPLY", Task::kCheckAndApply);
  module.def("tile_delta_fingerprint", &hans_npu::delta::TileFingerprint);
  module.def("tile_delta_encode", &hans_npu::delta::TileEncode);
  module.def("tile_delta_decode", &hans_npu::delta::TileDecode);
}
