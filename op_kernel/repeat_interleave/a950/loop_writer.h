// Writes copies of wide rows on an Ascend 950, whose DMA can replay a row. No vector work is
// needed.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/repeat_interleave/a950/sums.h"
#include "op_kernel/repeat_interleave/wide_rows.h"

namespace hans_npu::repeat::on_a950 {

class LoopWriter {
 public:
  using Map = WideInputs;
  using Counts = on_a950::Counts;
  using Inputs = RelayRing<uint8_t>;

  __aicore__ inline LoopWriter(Ub<Map>& /*ub*/, GM_ADDR out, const Plan& /*plan*/) : out_(out) {}

  __aicore__ inline void Begin(uint64_t to, const RowLayout& layout) {
    to_ = to;
    layout_ = layout;
  }

  __aicore__ inline void Put(const LocalTensor<uint8_t>& input, uint32_t offset, uint64_t copies) {
    for (uint64_t done = 0; done < copies; done += a950::kMaxCopyLoop) {
      PutEach(input, offset, 1, Lesser<uint64_t>(copies - done, a950::kMaxCopyLoop));
    }
  }

  // Returns how many of `rows` it wrote: none, if one loop cannot make that many copies.
  __aicore__ inline uint32_t PutEach(const LocalTensor<uint8_t>& input, uint32_t offset,
                                     uint32_t rows, uint64_t copies) {
    if (copies > a950::kMaxCopyLoop) return 0;
    AscendC::LoopModeParams loops;
    loops.loop1Size = static_cast<uint32_t>(copies);
    loops.loop1SrcStride = 0;
    loops.loop1DstStride = layout_.gm_pitch;
    loops.loop2Size = rows;
    loops.loop2SrcStride = layout_.ub_pitch;
    loops.loop2DstStride = copies * layout_.gm_pitch;
    AscendC::SetLoopModePara(loops, AscendC::DataCopyMVType::UB_TO_OUT);
    StoreBytes(out_ + to_, input[offset], layout_.bytes);
    AscendC::ResetLoopModePara(AscendC::DataCopyMVType::UB_TO_OUT);
    to_ += rows * copies * layout_.gm_pitch;
    return rows;
  }

  // Nothing is held back.
  __aicore__ inline void Flush() const {}

 private:
  GM_ADDR out_;
  uint64_t to_ = 0;
  RowLayout layout_ = {};
};

}  // namespace hans_npu::repeat::on_a950
