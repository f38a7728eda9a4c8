// Decodes parts of blocks on an Atlas A2 or A3, a few at once. While the vector unit works on a
// tile, the one before is stored, the rest of this one is loaded, and the next batch is parsed and
// staged.
#pragma once

#include <cstdint>

#include "hans_npu/dense_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/a2/batch.h"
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
      : ub_(ub),
        layout_(plan.layout),
        front_(front),
        outlet_(ub),
        expander_(ub, outlet_, stream + kHeaderBytes, front.table.alphabet_at),
        offsets_(ub.Get<ColumnOffsets>(), As<uint8_t>(ub.Get<Spare>()), stream + kHeaderBytes,
                 front.table, layout_.arrangement, 1),
        inputs_(ub.Get<Inputs>(), 0),
        block_(stream, plan, front),
        batch_(front.table.planes[layout_.word_bytes - 1]),
        spare_planes_(workspace + SparePlanesAt(layout_, AscendC::GetBlockIdx())),
        wanted_(FirstBatchPieces(plan)) {
    FillConstants(ub, layout_.arrangement);
  }

  // Writes the words [begin, end) of a block, by the time that Finish returns. False if this or an
  // earlier block is damaged.
  __aicore__ inline bool Decode(GM_ADDR out, uint64_t block, uint32_t begin, uint32_t end) {
    if (!block_.Parse(block, WordsInBlock(front_.words, block))) return false;
    const uint32_t top = layout_.word_bytes - 1;
    Piece piece{out, block * kBlockWords, begin, end, {}};
    bool spilled = false;
    for (uint32_t plane = 0; plane < top; ++plane) {
      const Mode mode = block_.SectionOf(plane).mode;
      piece.lower[plane] = {block_.SourceOf(plane), mode == Mode::kConstant};
      if (!IsTiered(mode)) continue;
      piece.lower[plane].bytes = spare_planes_ + plane * kBlockWords;
      if (!Spill(piece, plane)) return false;
      spilled = true;
    }
    if (spilled) Fence<HardEvent::MTE3_MTE2>();
    while (!batch_.Add(block_.SourceOf(top), block_.SectionOf(top))) {
      if (!Finish()) return false;
    }
    pieces_[batch_.Size() - 1] = piece;
    // The workspace has room for the planes of only one block.
    return (batch_.Size() < wanted_ && !spilled) || Finish();
  }

  // Writes the pieces that are waiting.
  __aicore__ inline bool Finish() {
    if (!expander_.Open(batch_)) return false;
    for (uint32_t s = 0; s < batch_.Size(); ++s) Write(pieces_[s], layout_, batch_, s);
    batch_.Clear();
    wanted_ = kBatchPieces;
    return true;
  }

 private:
  struct Piece {
    GM_ADDR out;
    uint64_t origin;  // The block's first word.
    uint32_t begin;
    uint32_t end;
    LowerPlane lower[kMaxPlanes - 1];
  };

  // The short batch goes first, because nothing hides the time that it takes to parse.
  __aicore__ static inline uint32_t FirstBatchPieces(const DecodePlan& plan) {
    const uint64_t later = (plan.rows * plan.row_pieces - AscendC::GetBlockIdx() - 1) / plan.cores;
    return static_cast<uint32_t>(later % kBatchPieces) + 1;
  }

  // UB has room for one tiered plane, so any below the top one wait in the workspace.
  __aicore__ inline bool Spill(const Piece& piece, uint32_t plane) {
    Batch alone(front_.table.planes[plane]);
    alone.Add(block_.SourceOf(plane), block_.SectionOf(plane));
    if (!expander_.Open(alone)) return false;
    const uint32_t begin = RoundDown(piece.begin, kRowBlockEntries);
    Write({piece.lower[plane].bytes + begin, piece.origin, begin, piece.end, {}},
          {1, Arrangement::kBytes}, alone, 0);
    return true;
  }

  // Section s of the open batch is the piece's top plane.
  __aicore__ inline void Write(const Piece& piece, const Layout& layout, const Batch& batch,
                               uint32_t s) {
    const uint32_t bits = (layout.word_bytes - 1) * kByteBits + Expander::InputBits(batch, s);
    const uint32_t most =
        Lesser(RoundDown(Inputs::kCount * kByteBits / Greater(bits, 1U), kRowBlockEntries),
               Lesser(Joiner::MostWords(layout), Expander::MostWords(batch, s)));
    for (uint32_t next = piece.begin; next < piece.end;) {
      const uint32_t at = RoundDown(next, kRowBlockEntries);
      const uint32_t stop = Lesser(piece.end, at + most);
      const Window window{at, RoundUp(stop - at, kRowBlockEntries), next - at, stop - next};
      Joiner joiner(ub_, outlet_, layout, piece.lower, window);
      inputs_.BeginFill();
      const ByteTensor top_inputs = joiner.Load();
      Expander::Load(top_inputs, batch, s, window);
      inputs_.EndFill();
      expander_.Begin(batch, s, window);
      inputs_.BeginUse();
      Sliding top = expander_.Finish(top_inputs, batch, s, window, joiner);
      joiner.Join(piece.out + (next - piece.begin) * layout.word_bytes, top, offsets_,
                  piece.origin + at, inputs_);
      next = stop;
    }
  }

  Memory& ub_;
  Layout layout_;
  const Front& front_;
  Outlet outlet_;
  Expander expander_;
  Offsets offsets_;
  // One slot is enough: it fills during the tile's Gather.
  InputRing<uint8_t, 1> inputs_;
  BlockParser block_;
  Batch batch_;
  Piece pieces_[kBatchPieces]{};
  GM_ADDR spare_planes_;
  uint32_t wanted_;  // The pieces that complete this batch.
};

}  // namespace hans_npu::dense::on_a2::decoding
