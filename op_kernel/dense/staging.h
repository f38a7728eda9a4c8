// A section in UB. Its bit rows are packed in the stream, but here each starts on a block.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/dense/bytes.h"

namespace hans_npu::dense {

// The entries that one block of a bit row covers.
constexpr uint32_t kRowBlockEntries = a2::kBlockBytes * kByteBits;
// The escape counts come first.
constexpr uint32_t kStagedLowBitsAt = a2::kBlockBytes;
// A section is no longer than its words, and each row and the rest waste less than a block.
constexpr uint32_t kStagingBytes =
    kStagedLowBitsAt + kBlockWords + (kMaxLowBits + kMaxTiers * kMaxWidth + 1) * a2::kBlockBytes;

__aicore__ inline uint32_t RowPitch(uint32_t entries) {
  return CeilDiv(entries, kRowBlockEntries) * a2::kBlockBytes;
}

__aicore__ inline bool IsTiered(Mode mode) {
  return mode == Mode::kTiered || mode == Mode::kTieredConstantRest;
}

// Bit rows of one length, one after another.
struct BitRows {
  ByteTensor first;
  uint32_t count;
  uint32_t entries;

  __aicore__ inline ByteTensor Row(uint32_t bit) const { return first[bit * RowPitch(entries)]; }
  __aicore__ inline LocalTensor<int16_t> Words(uint32_t bit) const { return As<int16_t>(Row(bit)); }
  __aicore__ inline ByteTensor End() const { return Row(count); }
  __aicore__ inline uint32_t WordCount() const { return RowPitch(entries) / sizeof(int16_t); }
  __aicore__ inline uint32_t StreamBytes() const { return count * BitRowBytes(entries); }

  __aicore__ inline void Load(GM_ADDR from) const {
    LoadPart(0, entries, from, BitRowBytes(entries));
  }

  // Loads `part` entries of each row from rows that are `from_pitch` bytes apart. They start at
  // entry `at`, on a block, and zeros fill their last block.
  __aicore__ inline void LoadPart(uint32_t at, uint32_t part, GM_ADDR from,
                                  uint32_t from_pitch) const {
    const uint32_t bytes = BitRowBytes(part);
    if (count * bytes == 0) return;
    const auto padding = static_cast<uint8_t>(RowPitch(part) - bytes);
    const uint32_t gap = (RowPitch(entries) - RowPitch(part)) / a2::kBlockBytes;
    AscendC::DataCopyPad(
        first[at / kByteBits], GlobalAt<uint8_t>(from),
        AscendC::DataCopyExtParams{static_cast<uint16_t>(count), bytes, from_pitch - bytes, gap, 0},
        AscendC::DataCopyPadExtParams<uint8_t>{true, 0, padding, 0});
  }

  __aicore__ inline void Store(GM_ADDR to) const {
    if (StreamBytes() == 0) return;
    AscendC::DataCopyPad(
        GlobalAt<uint8_t>(to), first,
        AscendC::DataCopyExtParams{static_cast<uint16_t>(count), BitRowBytes(entries), 0, 0, 0});
  }
};

}  // namespace hans_npu::dense
