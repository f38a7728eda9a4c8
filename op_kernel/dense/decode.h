// The decoding kernel, for ranges and gathered rows alike. It checks each length and count in the
// stream before it acts on it, and a core stops at the first that is wrong.
#pragma once

#include <cstdint>

#include "hans_npu/dense_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/status.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/decode_map.h"
#include "op_kernel/dense/expand.h"
#include "op_kernel/dense/join.h"

namespace hans_npu::dense::decoding {

// What precedes the blocks.
struct Front {
  uint64_t words;
  Table table;
};

// False unless the stream is of the plan's layout, has enough words, and holds its whole index.
__aicore__ inline bool ReadFront(GM_ADDR stream, const DecodePlan& plan, Front& front) {
  if (plan.stream_bytes < kHeaderBytes) return false;
  const GlobalBytes header(stream);
  const bool has_alphabet = StreamHasAlphabet(header, plan.layout);
  if (ReadLittle(header, 0, kCountAt) != Signature(plan.layout, has_alphabet)) return false;
  front.words = ReadLittle(header, kCountAt, kHeaderBytes - kCountAt);
  if (front.words > kMaxWords || front.words < plan.least_words) return false;
  ParseTable(GlobalBytes(stream + kHeaderBytes), plan.stream_bytes - kHeaderBytes, plan.layout,
             front.table);
  if (has_alphabet) AddAlphabet(front.table);
  return BlocksAt(front.table.bytes, front.words) <= plan.stream_bytes;
}

class Decoder {
 public:
  __aicore__ inline Decoder(Memory& ub, GM_ADDR stream, GM_ADDR workspace, const DecodePlan& plan,
                            const Front& front)
      : expander_(ub, stream + kHeaderBytes, front.table.alphabet_at),
        joiner_(ub, plan.layout, stream + kHeaderBytes, front.table),
        front_(front),
        planes_(plan.layout.word_bytes),
        index_(stream + IndexAt(front.table.bytes)),
        blocks_(stream + BlocksAt(front.table.bytes, front.words)),
        blocks_bytes_(plan.stream_bytes - BlocksAt(front.table.bytes, front.words)),
        spare_planes_(workspace + SparePlanesAt(plan.layout, AscendC::GetBlockIdx())) {
    FillConstants(ub);
  }

  // Writes the words [begin, end) of a block. False if it is damaged.
  __aicore__ inline bool Decode(GM_ADDR out, uint64_t block, uint32_t begin, uint32_t end) {
    const uint32_t words = WordsInBlock(front_.words, block);
    if (!ParseBlock(block, words)) return false;
    const uint32_t top = planes_ - 1;
    LowerPlane lower[kMaxPlanes - 1];
    bool spilled = false;
    for (uint32_t plane = 0; plane < top; ++plane) {
      lower[plane] = {sources_[plane], sections_[plane].mode == Mode::kConstant};
      if (!IsTiered(sections_[plane].mode)) continue;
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

 private:
  __aicore__ static inline Window WindowAt(uint32_t next, uint32_t end, uint32_t most) {
    const uint32_t at = RoundDown(next, kRowBlockEntries);
    const uint32_t stop = Lesser(end, at + most);
    return {at, RoundUp(stop - at, kRowBlockEntries), next - at, stop - next};
  }

  __aicore__ inline uint64_t Entry(uint64_t block) const {
    return ReadLittle(index_, block * kEntryBytes, kEntryBytes);
  }

  __aicore__ inline bool ParseBlock(uint64_t block, uint32_t words) {
    const uint64_t entry = Entry(block);
    const uint64_t end = EndOf(entry);
    uint64_t at = block == 0 ? 0 : EndOf(Entry(block - 1));
    if (at > end || end > blocks_bytes_) return false;
    for (uint32_t plane = 0; plane < planes_; ++plane) {
      sources_[plane] = blocks_ + at;
      const auto limit = static_cast<uint32_t>(Lesser<uint64_t>(end - at, kBlockWords));
      if (!ParseSection(GlobalBytes(sources_[plane]), limit, words, front_.table.planes[plane],
                        ModeOf(entry, plane), sections_[plane])) {
        return false;
      }
      at += sections_[plane].bytes;
    }
    return at == end;
  }

  __aicore__ inline bool Open(uint32_t plane, uint32_t words) {
    if (expander_.Open(sources_[plane], sections_[plane], front_.table.planes[plane], words))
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
  GlobalBytes index_;
  GM_ADDR blocks_;
  uint64_t blocks_bytes_;
  GM_ADDR spare_planes_;
  GM_ADDR sources_[kMaxPlanes]{};
  Section sections_[kMaxPlanes]{};
};

__aicore__ inline bool DecodeShare(Memory& ub, GM_ADDR stream, GM_ADDR indices, GM_ADDR out,
                                   GM_ADDR workspace, const DecodePlan& plan) {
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
  return true;
}

__aicore__ inline void Run(GM_ADDR stream, GM_ADDR indices, GM_ADDR out, GM_ADDR workspace,
                           GM_ADDR status, const DecodePlan& plan) {
  Memory ub;
  if (!DecodeShare(ub, stream, indices, out, workspace, plan)) {
    ReportBadData(status, ub.Get<Report>());
  }
}

}  // namespace hans_npu::dense::decoding
