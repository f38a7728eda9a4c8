// The decoding kernel, for ranges and gathered rows alike. Each chip has a Decoder of its own.
#pragma once

#include <cstdint>

#include "hans_npu/dense_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/status.h"
#include "op_kernel/dense/stream.h"

namespace hans_npu::dense::decoding {

template <typename Decoder>
__aicore__ inline bool DecodeShare(typename Decoder::Memory& ub, GM_ADDR stream, GM_ADDR indices,
                                   GM_ADDR out, GM_ADDR workspace, const DecodePlan& plan) {
  Front front;
  if (!ReadFront(stream, plan, front)) return false;
  Decoder decoder(ub, stream, workspace, plan, front);
  // Cores take turns, because neighbouring blocks tend to be slow or quick together.
  const uint64_t pieces = plan.rows * plan.row_pieces;
  for (uint64_t piece = AscendC::GetBlockIdx(); piece < pieces; piece += plan.cores) {
    const uint64_t row = piece % plan.rows;
    uint64_t first = plan.first_word;
    if (indices != nullptr) {
      // Unsigned, so that a negative index is too large.
      const uint64_t index = GlobalAt<uint64_t>(indices).GetValue(row);
      if (index >= plan.index_limit) return false;
      first = index * plan.row_words;
    }
    const uint64_t block = first / kBlockWords + piece / plan.rows;
    const uint64_t origin = block * kBlockWords;
    const uint64_t begin = Greater(first, origin);
    const uint64_t end = Lesser(first + plan.row_words, origin + kBlockWords);
    if (begin >= end) continue;
    GM_ADDR to = out + (row * plan.row_words + begin - first) * plan.layout.word_bytes;
    if (!decoder.Decode(to, block, static_cast<uint32_t>(begin - origin),
                        static_cast<uint32_t>(end - origin))) {
      return false;
    }
  }
  return decoder.Finish();
}

template <typename Decoder>
__aicore__ inline void Run(GM_ADDR stream, GM_ADDR indices, GM_ADDR out, GM_ADDR workspace,
                           GM_ADDR status, const DecodePlan& plan) {
  typename Decoder::Memory ub;
  if (!DecodeShare<Decoder>(ub, stream, indices, out, workspace, plan)) {
    ReportBadData(status, ub.template Get<typename Decoder::Report>());
  }
}

}  // namespace hans_npu::dense::decoding
