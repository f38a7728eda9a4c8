// Decodes part of a block on an Atlas A2 or A3. It counts the escapes before it follows them.
#pragma once

#include <cstdint>

#include "hans_npu/dense_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/a2/decode_map.h"
#include "op_kernel/dense/a2/expand.h"
#include "op_kernel/dense/a2/join.h"
#include "op_kernel/dense/stream.h"

namespace hans_npu::dense::on_a2::decoding {

class Decoder {
 public:
  using Memory = decoding::Memory;
  using Report = decoding::Report;

  __aicore__ inline Decoder(Memory& ub, GM_ADDR stream, GM_ADDR workspace, const DecodePlan& plan,
                            const Front& front)
      : expander_(ub, stream + kHeaderBytes, front.table.alphabet_at),
        joiner_(ub, plan.layout, stream + kHeaderBytes, front.table),
        front_(front),
        planes_(plan.layout.word_bytes),
        block_(stream, plan, front),
        spare_planes_(workspace + SparePlanesAt(plan.layout, AscendC::GetBlockIdx())) {
    FillConstants(ub);
  }

  // Writes the words [begin, end) of a block. False if it is damaged.
  __aicore__ inline bool Decode(GM_ADDR out, uint64_t block, uint32_t begin, uint32_t end) {
    const uint32_t words = WordsInBlock(front_.words, block);
    if (!block_.Parse(block, words)) return false;
    const uint32_t top = planes_ - 1;
    LowerPlane lower[kMaxPlanes - 1];
    bool spilled = false;
    for (uint32_t plane = 0; plane < top; ++plane) {
      lower[plane] = {block_.SourceOf(plane), block_.SectionOf(plane).mode == Mode::kConstant};
      if (!IsTiered(block_.SectionOf(plane).mode)) continue;
      lower[plane].bytes = spare_planes_ + plane * kBlockWords;
      if (!Spill(lower[plane].bytes, plane, words, RoundDown(begin, kRowBlockEntries), end)) {
        return false;
      }
      spilled = true;
    }

    if (!Open(top, words)) return false;
    if (spilled) Fence<HardEvent::MTE3_MTE2>();
    for (uint32_t next = begin; next < end;) {
      const Window window = WindowAt(next, end, joiner_.TileWords());
      joiner_.Fetch(lower, window);
      Read(window, end);
      joiner_.Join(out + (next - begin) * planes_, lower, window, block * kBlockWords + window.at);
      next += window.wanted;
    }
    return true;
  }

  // Decode leaves nothing to check later.
  __aicore__ static inline bool Finish() { return true; }

 private:
  __aicore__ static inline Window WindowAt(uint32_t next, uint32_t end, uint32_t most) {
    const uint32_t at = RoundDown(next, kRowBlockEntries);
    const uint32_t stop = Lesser(end, at + most);
    return {at, RoundUp(stop - at, kRowBlockEntries), next - at, stop - next};
  }

  __aicore__ inline bool Open(uint32_t plane, uint32_t words) {
    if (expander_.Open(block_.SourceOf(plane), block_.SectionOf(plane), front_.table.planes[plane],
                       words))
      return true;
    expander_.Close();
    return false;
  }

  // Closes the section after its last window, so that the next can load while that is joined.
  __aicore__ inline void Read(const Window& window, uint32_t end) {
    expander_.Read(window.at, window.count);
    if (window.at + window.count >= end) expander_.Close();
  }

  // UB has room for one tiered plane, so any below the top one wait in the workspace.
  __aicore__ inline bool Spill(GM_ADDR to, uint32_t plane, uint32_t words, uint32_t begin,
                               uint32_t end) {
    if (!Open(plane, words)) return false;
    for (uint32_t next = begin; next < end; next += kTileEntries) {
      const Window window = WindowAt(next, end, kTileEntries);
      Read(window, end);
      joiner_.StorePlane(to + next, window, false);
    }
    return true;
  }

  Expander expander_;
  Joiner joiner_;
  const Front& front_;
  uint32_t planes_;
  BlockParser block_;
  GM_ADDR spare_planes_;
};

}  // namespace hans_npu::dense::on_a2::decoding
