#include "op_host/bindings/bindings.h"
#include "op_host/tiling/hans.h"

HANS_NPU_BINDINGS(HansKernels) {
  using hans_npu::Chip;

  module.def("plan_hans_encode",
             [](const Chip& chip, uint64_t values, uint32_t item_bytes, uint64_t fixed_bytes,
                uint64_t var_bytes, bool reshuff, bool statistic, uint32_t cores) {
               const auto launches = hans_npu::hans::PlanEncode(
                   {values, item_bytes, fixed_bytes, var_bytes, reshuff}, statistic, cores, chip);
               return std::tuple(launches.count, launches.encode, launches.finish);
             });
  module.def("plan_hans_decode", [](const Chip& chip, uint64_t values, uint32_t item_bytes,
                                    uint64_t fixed_bytes, uint64_t var_bytes, bool reshuff) {
    return hans_npu::hans::PlanDecode({values, item_bytes, fixed_bytes, var_bytes, reshuff}, chip);
  });
}
