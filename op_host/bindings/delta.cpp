#include <pybind11/functional.h>

#include <tuple>

#include "op_cpu/delta/codec.h"
#include "op_host/bindings/bindings.h"
#include "op_host/bindings/dense_layout.h"
#include "op_host/bindings/jobs.h"

namespace hans_npu::cpu::delta {
namespace {

using Triples = std::vector<std::tuple<Layout, Bytes, Bytes>>;

std::vector<bool> EncodeAll(const Triples& jobs, int threads, const Allocate& allocate,
                            const Meanwhile& meanwhile) {
  return Encode(JobsOf<EncodeJob>(jobs), threads, allocate, meanwhile);
}

std::vector<uint32_t> CheckAll(const Triples& jobs, int threads, const Meanwhile& meanwhile) {
  std::vector<uint32_t> numbers;
  numbers.reserve(jobs.size());
  for (const Verdict verdict : Check(JobsOf<CheckJob>(jobs), threads, meanwhile)) {
    numbers.push_back(static_cast<uint32_t>(verdict));
  }
  return numbers;
}

void ApplyAll(const std::vector<std::tuple<Layout, Bytes, Bytes, Bytes>>& jobs, int threads) {
  Apply(JobsOf<ApplyJob>(jobs), threads);
}

// Whether the form is whole, and the base's fingerprint.
template <Header (*kParse)(const Layout&, Bytes, uint64_t)>
std::pair<bool, uint64_t> Describe(Layout layout, Bytes stream, uint64_t words) {
  const Header header = kParse(layout, stream, words);
  return {FormOf(header) == Form::kWhole, header.base};
}

py::bytes WholeHeader(Layout layout, uint64_t words, uint64_t base, uint64_t body,
                      uint64_t body_bytes) {
  const Header header = MakeHeader(layout, Form::kWhole, words, base, body, body_bytes);
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

}  // namespace

HANS_NPU_BINDINGS(Delta) {
  module.attr("DELTA_HEADER_BYTES") = ::hans_npu::delta::kHeaderBytes;
  module.attr("DELTA_BLOCK_BYTES") = ::hans_npu::delta::kBlockBytes;
  module.attr("DELTA_ENTRY_BYTES") = sizeof(::hans_npu::delta::Entry);
  module.attr("DELTA_DAMAGED") = static_cast<uint32_t>(Verdict::kDamaged);
  module.attr("DELTA_WHOLE") = static_cast<uint32_t>(Verdict::kWhole);
  module.attr("DELTA_WRONG_BASE") = static_cast<uint32_t>(Verdict::kWrongBase);
  module.def("fingerprints", &Fingerprints, WithoutGil());
  module.def("delta_encode", &EncodeAll, WithoutGil());
  module.def("delta_check", &CheckAll, WithoutGil());
  module.def("delta_apply", &ApplyAll, WithoutGil());
  module.def("delta_header", &Describe<ParseHeader>);
  module.def("delta_front", &Describe<ParseFront>);
  module.def("delta_whole_header", &WholeHeader);
}

}  // namespace hans_npu::cpu::delta
