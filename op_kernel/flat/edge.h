// Moves the edge, which is stored as it is, between a stream and a plain matrix.
#pragma once

#include <cstdint>

#include "hans_npu/flat_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/rows.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/flat/tile.h"

namespace hans_npu::flat {

// Rows of a kernel's argument, `pitch` bytes apart.
struct Strip {
  GM_ADDR tensor;
  uint64_t at;
  uint64_t pitch;
};

__aicore__ inline Strip EdgeOfStream(GM_ADDR stream, const Layout& layout, uint64_t row) {
  return {stream, EdgeAt(layout, row), layout.edge_columns * kValueBytes};
}

__aicore__ inline Strip EdgeOfMatrix(GM_ADDR matrix, const Layout& layout, uint64_t row) {
  return {matrix, ValueAt(layout, row, CodedColumns(layout)), ValueAt(layout, 1, 0)};
}

// Borrows UB that only MTE2 will write next, which waits for it when it is destroyed.
class EdgeCopier {
 public:
  static constexpr uint32_t kSlotWords = kTileValues;

  // `storage` has two slots.
  __aicore__ inline EdgeCopier(const Words& storage, const Layout& layout)
      : relay_(storage, kSlotWords),
        bytes_(static_cast<uint32_t>(layout.edge_columns) * kValueBytes) {}

  __aicore__ inline void Copy(const Strip& to, const Strip& from, uint64_t rows) {
    if (bytes_ == 0) return;
    const bool one_run = to.pitch == from.pitch;
    const uint32_t pitch = one_run ? bytes_ : RoundUp(bytes_, a2::kBlockBytes);
    const uint32_t most = kSlotWords * sizeof(uint16_t) / pitch;
    for (uint64_t row = 0; row < rows; row += most) {
      const auto count = static_cast<uint32_t>(Lesser<uint64_t>(most, rows - row));
      LoadRows(relay_.BeginFill(), from.tensor, from.at + row * from.pitch,
               {bytes_, from.pitch, pitch}, count);
      relay_.EndFill();
      StoreRows(to.tensor, to.at + row * to.pitch, relay_.BeginUse(), {bytes_, to.pitch, pitch},
                count);
      relay_.EndUse();
    }
  }

 private:
  RelayRing<uint16_t> relay_;
  uint32_t bytes_;
};

}  // namespace hans_npu::flat
