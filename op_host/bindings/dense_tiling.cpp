#include "op_host/bindings/bindings.h"
#include "op_host/bindings/dense_layout.h"
#include "op_host/tiling/dense.h"

HANS_NPU_BINDINGS(DenseTiling) {
  module.def("tile_dense_encode", &hans_npu::dense::TileEncode);
  module.def("tile_dense_decode", &hans_npu::dense::TileDecode);
  module.def("tile_dense_gather", &hans_npu::dense::TileGather);
}
