#include <pybind11/functional.h>

#include <algorithm>
#include <tuple>

#include "op_cpu/dense/codec.h"
#include "op_cpu/dense/fit.h"
#include "op_cpu/dense/linear.h"
#include "op_cpu/dense/stream.h"
#include "op_host/bindings/bindings.h"
#include "op_host/bindings/dense_layout.h"
#include "op_host/bindings/jobs.h"

namespace hans_npu::cpu::dense {
namespace {

std::vector<uint64_t> EncodeAll(
    const std::vector<std::tuple<Layout, Bytes, uint64_t, Bytes, Bytes>>& jobs, int threads,
    const Meanwhile& meanwhile) {
  return Encode(JobsOf<EncodeJob>(jobs), threads, meanwhile);
}

void DecodeAll(const std::vector<std::tuple<Layout, Bytes, uint64_t, Bytes>>& jobs, int threads,
               const Meanwhile& meanwhile) {
  Decode(JobsOf<DecodeJob>(jobs), threads, meanwhile);
}

std::pair<uint32_t, std::vector<uint64_t>> SampledUnits(Layout layout, uint64_t words,
                                                        uint64_t row_words) {
  Sample sample = SampleOf(layout, words, row_words);
  return {sample.unit_words, std::move(sample.units)};
}

void FitInto(Layout layout, Bytes source, uint64_t words, uint64_t row_words, Bytes table) {
  std::vector<uint8_t> fitted = FitTable(layout, source, words, row_words);
  fitted.resize(table.size);
  std::copy(fitted.begin(), fitted.end(), table.data);
}

std::pair<uint64_t, uint64_t> ExtentOfWords(Layout layout, Bytes bytes, uint64_t words,
                                            uint64_t first, uint64_t count) {
  const Stream stream(layout, bytes);
  stream.RequireExactly(words);
  stream.RequireWords(first, count);
  const uint64_t block = first / kBlockWords;
  const auto extent = stream.ExtentOf(block, count == 0 ? block : BlockCount(first + count));
  return {extent.begin, extent.end};
}

}  // namespace

HANS_NPU_BINDINGS(Dense) {
  py::enum_<Arrangement>(module, "Arrangement")
      .value("BYTES", Arrangement::kBytes)
      .value("MINI_FLOAT", Arrangement::kMiniFloat)
      .value("HALF", Arrangement::kHalf)
      .value("WIDE_FLOAT", Arrangement::kWideFloat);
  module.attr("DENSE_BLOCK_WORDS") = kBlockWords;
  module.attr("DENSE_HEADER_BYTES") = kHeaderBytes;
  module.attr("DENSE_ENTRY_BYTES") = kEntryBytes;
  module.attr("DENSE_TABLE_BYTES") = kTableBytes;
  module.attr("DENSE_FRONT_BYTES") = IndexAt(kTableBytes);
  module.def("dense_encode", &EncodeAll, py::arg("jobs"), py::arg("threads"),
             py::arg("meanwhile") = py::none(), WithoutGil());
  module.def("dense_decode", &DecodeAll, py::arg("jobs"), py::arg("threads"),
             py::arg("meanwhile") = py::none(), WithoutGil());
  module.def("dense_gather", &GatherRows, WithoutGil());
  module.def("dense_linear", &Linear, WithoutGil());
  module.def("dense_sample", &SampledUnits);
  module.def("dense_fit", &FitInto, WithoutGil());
  module.def("dense_extent", &ExtentOfWords);
}

}  // namespace hans_npu::cpu::dense
