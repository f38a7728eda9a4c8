#include <tuple>

#include "hans_npu/hans_format.h"
#include "op_cpu/hans/codec.h"
#include "op_cpu/hans/header.h"
#include "op_cpu/hans/sizes.h"
#include "op_host/bindings/bindings.h"

HANS_NPU_BINDINGS(HansCpu) {
  namespace codec = hans_npu::cpu::hans;
  using hans_npu::Bytes;

  module.attr("HANS_SYMBOLS") = hans_npu::hans::kSymbols;
  module.attr("HANS_HEADER_BYTES") = hans_npu::hans::kHeaderBytes;
  module.attr("HANS_MAX_CORES") = hans_npu::hans::kMaxCores;
  module.attr("HANS_PORTABLE_CORES") = hans_npu::hans::kPortableCores;

  module.def("hans_worst_case_sizes",
             [](uint64_t values, uint32_t item_bytes, bool reshuff, std::optional<uint32_t> cores,
                std::optional<uint64_t> fixed_bytes) {
               const codec::Sizes sizes =
                   codec::WorstCaseSizes(values, item_bytes, reshuff, cores, fixed_bytes);
               return std::tuple(sizes.mantissa, sizes.fixed, sizes.var);
             });
  module.def("hans_used_bytes", &codec::UsedBytes);
  module.def("hans_check_sizes", &codec::CheckSizes);
  module.def("hans_check_split", &codec::CheckSplit);

  module.def(
      "hans_cpu_encode",
      [](Bytes values, uint32_t item_bytes, Bytes pdf, Bytes mantissa, Bytes fixed, Bytes var,
         bool statistic, bool reshuff, uint32_t cores, int threads) {
        codec::Encode(values, item_bytes, {pdf, mantissa, fixed, var, reshuff}, statistic, cores,
                      threads);
      },
      hans_npu::WithoutGil());
  module.def(
      "hans_cpu_decode",
      [](Bytes values, uint32_t item_bytes, Bytes pdf, Bytes mantissa, Bytes fixed, Bytes var,
         bool reshuff, int threads) {
        codec::Decode({pdf, mantissa, fixed, var, reshuff}, values, item_bytes, threads);
      },
      hans_npu::WithoutGil());
}
