// The steps that the delta kernels take on an Ascend 950.
#pragma once

#include "op_kernel/delta/a950/find.h"
#include "op_kernel/delta/a950/patch.h"
#include "op_kernel/delta/a950/sums.h"
#include "op_kernel/delta/decode.h"
#include "op_kernel/delta/encode.h"

namespace hans_npu::delta::on_a950 {

struct Encoding {
  using Finder = SqueezeFinder<encoding::Shared>;
  using Summer = RegisterSummer<Finder::Last>;
  using Memory = Ub<Summer::Last, a950::kUbBudget>;
};

struct Decoding {
  using Summer = RegisterSummer<decoding::Blocks>;
  using Patcher = ScatterPatcher<decoding::Slots>;
  using Memory = Ub<Patcher::Last, a950::kUbBudget>;
};

}  // namespace hans_npu::delta::on_a950
