// The steps that the delta kernels take on an A2.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/delta/a2/find.h"
#include "op_kernel/delta/a2/sums.h"
#include "op_kernel/delta/decode.h"
#include "op_kernel/delta/encode.h"

namespace hans_npu::delta::on_a2 {

// The chip has no scatter, so the scalar unit puts each change in its place.
class ScalarPatcher {
 public:
  template <typename Memory>
  __aicore__ inline ScalarPatcher(Memory& /*ub*/, const Room& block, uint32_t word_bytes)
      : words_(block, word_bytes) {}

  __aicore__ inline void Add(uint32_t at, uint64_t difference) {
    words_.Set(at, words_.Get(at) + difference);
  }
  __aicore__ inline void Finish() {}

 private:
  Words words_;
};

struct Encoding {
  using Finder = MarkFinder<encoding::Shared>;
  using Summer = RepeatSummer<16, Finder::Last>;
  using Memory = Ub<Summer::Last>;
};

struct Decoding {
  using Summer = RepeatSummer<kBlockRows, decoding::Blocks>;
  using Patcher = ScalarPatcher;
  using Memory = Ub<Summer::Last>;
};

}  // namespace hans_npu::delta::on_a2
