// Finds the parts of a stream, and checks each length and count before anything acts on it.
#pragma once

#include <cstdint>

#include "hans_npu/dense_plan.h"
#include "kernel_operator.h"
#include "op_kernel/dense/bytes.h"

namespace hans_npu::dense {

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

// The sections of one block at a time.
class BlockParser {
 public:
  __aicore__ inline BlockParser(GM_ADDR stream, const DecodePlan& plan, const Front& front)
      : table_(front.table),
        planes_(plan.layout.word_bytes),
        index_(stream + IndexAt(front.table.bytes)),
        blocks_(stream + BlocksAt(front.table.bytes, front.words)),
        blocks_bytes_(plan.stream_bytes - BlocksAt(front.table.bytes, front.words)) {}

  // False if the block is damaged. Its tiers' escapes are still to be counted.
  __aicore__ inline bool Parse(uint64_t block, uint32_t words) {
    const uint64_t entry = Entry(block);
    const uint64_t end = EndOf(entry);
    uint64_t at = block == 0 ? 0 : EndOf(Entry(block - 1));
    if (at > end || end > blocks_bytes_) return false;
    for (uint32_t plane = 0; plane < planes_; ++plane) {
      sources_[plane] = blocks_ + at;
      const auto limit = static_cast<uint32_t>(Lesser<uint64_t>(end - at, kBlockWords));
      if (!ParseSection(GlobalBytes(sources_[plane]), limit, words, table_.planes[plane],
                        ModeOf(entry, plane), sections_[plane])) {
        return false;
      }
      at += sections_[plane].bytes;
    }
    return at == end;
  }

  __aicore__ inline GM_ADDR SourceOf(uint32_t plane) const { return sources_[plane]; }
  __aicore__ inline const Section& SectionOf(uint32_t plane) const { return sections_[plane]; }

 private:
  __aicore__ inline uint64_t Entry(uint64_t block) const {
    return ReadLittle(index_, block * kEntryBytes, kEntryBytes);
  }

  const Table& table_;
  uint32_t planes_;
  GlobalBytes index_;
  GM_ADDR blocks_;
  uint64_t blocks_bytes_;
  GM_ADDR sources_[kMaxPlanes]{};
  Section sections_[kMaxPlanes]{};
};

}  // namespace hans_npu::dense
