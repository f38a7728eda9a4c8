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

__aicore__ inline AscendC::DataCopyExtParams Bursts(const RowLayout& layout, uint32_t rows,
                                                    bool to_ub) {
  const bool dense = layout.gm_pitch == layout.bytes && layout.ub_pitch == layout.bytes;
  if (dense || rows == 1) return {1, rows * layout.bytes, 0, 0, 0};
  const auto gm_gap = static_cast<uint32_t>(layout.gm_pitch - layout.bytes);
  const uint32_t ub_gap = (layout.ub_pitch - layout.bytes) / a2::kBlockBytes;
  return {static_cast<uint16_t>(rows), layout.bytes, to_ub ? gm_gap : ub_gap,
          to_ub ? ub_gap : gm_gap, 0};
}

// Leaves arbitrary bytes in the rest of each row's last block.
template <typename T>
__aicore__ inline void LoadRows(const AscendC::LocalTensor<T>& to, GM_ADDR from,
                                const RowLayout& layout, uint32_t rows) {
  AscendC::DataCopyPad(to.template ReinterpretCast<uint8_t>(), GlobalAt<uint8_t>(from),
                       Bursts(layout, rows, true),
                       AscendC::DataCopyPadExtParams<uint8_t>{false, 0, 0, 0});
}

template <typename T>
__aicore__ inline void StoreRows(GM_ADDR to, const AscendC::LocalTensor<T>& from,
                                 const RowLayout& layout, uint32_t rows) {
  AscendC::DataCopyPad(GlobalAt<uint8_t>(to), from.template ReinterpretCast<uint8_t>(),
                       Bursts(layout, rows, false));
}

}  // namespace hans_npu
