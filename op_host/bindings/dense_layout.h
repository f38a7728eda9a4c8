// A dense::Layout arrives as a (word_bytes, Arrangement) pair.
#pragma once

#include <utility>

#include "hans_npu/dense_format.h"
#include "op_host/bindings/bindings.h"

template <>
struct pybind11::detail::type_caster<hans_npu::dense::Layout> {
  PYBIND11_TYPE_CASTER(hans_npu::dense::Layout, const_name("tuple[int, Arrangement]"));

  bool load(handle source, bool convert) {
    using Pair = std::pair<uint32_t, hans_npu::dense::Arrangement>;
    make_caster<Pair> caster;
    if (!caster.load(source, convert)) return false;
    const Pair pair = cast_op<Pair>(std::move(caster));
    value = {pair.first, pair.second};
    return hans_npu::dense::IsValid(value);
  }
};
