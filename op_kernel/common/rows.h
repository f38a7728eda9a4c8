// Copies of equally spaced rows between global memory and UB, where each starts on a block.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"

namespace hans_npu {

// Pitches count bytes from the start of one row to the start of the next.
struct RowLayout {
  uint32_t bytes;
  uint64_t gm_pitch;  // Less than 4 GiB more than `bytes`, if there are several rows.
  uint32_t ub_pitch;  // Whole blocks.
};

__aicore__ inline bool IsOneBurst(const RowLayout& layout, uint32_t rows) {
  return rows == 1 || (layout.gm_pitch == layout.bytes && layout.ub_pitch == layout.bytes);
}

// Offsets count from a kernel's argument, which starts a line unless it is a view.
__aicore__ inline uint32_t BytesToLine(uint64_t offset) { return (0 - offset) % a2::kGmLineBytes; }

// DMA is at full rate only from the start of a line, so a long burst sends these bytes separately.
__aicore__ inline uint32_t LeadOf(uint64_t offset, uint32_t bytes) {
  const uint32_t lead = BytesToLine(offset);
  return lead % a2::kBlockBytes == 0 && bytes >= 4 * a2::kGmLineBytes ? lead : 0;
}

__aicore__ inline AscendC::DataCopyExtParams Bursts(const RowLayout& layout, uint32_t rows,
                                                    bool to_ub) {
  const auto gm_gap = static_cast<uint32_t>(layout.gm_pitch - layout.bytes);
  const uint32_t ub_gap = (layout.ub_pitch - layout.bytes) / a2::kBlockBytes;
  return {static_cast<uint16_t>(rows), layout.bytes, to_ub ? gm_gap : ub_gap,
          to_ub ? ub_gap : gm_gap, 0};
}

// Leaves arbitrary bytes in the rest of each row's last block.
template <typename T>
__aicore__ inline void LoadRows(const AscendC::LocalTensor<T>& to, GM_ADDR tensor, uint64_t offset,
                                const RowLayout& layout, uint32_t rows HANS_NPU_AND_CALLER) {
  GM_ADDR from = tensor + offset;
  if (IsOneBurst(layout, rows)) {
    const uint32_t lead = LeadOf(offset, rows * layout.bytes);
    if (lead > 0) LoadBytes(to, from, lead);
    LoadBytes(to[lead / sizeof(T)], from + lead, rows * layout.bytes - lead);
  } else {
    AscendC::DataCopyPad(to.template ReinterpretCast<uint8_t>(), GlobalAt<uint8_t>(from),
                         Bursts(layout, rows, true),
                         AscendC::DataCopyPadExtParams<uint8_t>{false, 0, 0, 0});
  }
}

template <typename T>
__aicore__ inline void StoreRows(GM_ADDR tensor, uint64_t offset,
                                 const AscendC::LocalTensor<T>& from, const RowLayout& layout,
                                 uint32_t rows HANS_NPU_AND_CALLER) {
  GM_ADDR to = tensor + offset;
  if (IsOneBurst(layout, rows)) {
    const uint32_t lead = LeadOf(offset, rows * layout.bytes);
    if (lead > 0) StoreBytes(to, from, lead);
    StoreBytes(to + lead, from[lead / sizeof(T)], rows * layout.bytes - lead);
  } else {
    AscendC::DataCopyPad(GlobalAt<uint8_t>(to), from.template ReinterpretCast<uint8_t>(),
                         Bursts(layout, rows, false));
  }
}

}  // namespace hans_npu
