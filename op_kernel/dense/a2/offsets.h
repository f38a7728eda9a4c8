// The table's offsets, lined up with the words' top 16 bits.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/a2/steps.h"

namespace hans_npu::dense::on_a2 {

class Offsets {
 public:
  // `storage` has kMaxPeriod lanes, and `scratch` as many bytes. `sign` is 1 to add, -1 to
  // subtract.
  __aicore__ inline Offsets(const Lanes& storage, const ByteTensor& scratch, GM_ADDR table_bytes,
                            const Table& table, Arrangement arrangement, int32_t sign)
      : storage_(storage), span_(table.period) {
    if (!HasOffsets(arrangement)) return;
    const auto unit = static_cast<int16_t>(sign * (1 << OffsetShift(arrangement)));
    if (span_ == 0) {
      only_ = static_cast<int16_t>(GlobalBytes(table_bytes)[table.offsets_at] * unit);
      return;
    }
    LoadBytes(scratch, table_bytes + table.offsets_at, span_);
    Fence<HardEvent::MTE2_V>();
    Widen(storage_, scratch, storage_, span_);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Muls(storage_, storage_, unit, span_);
    // Many periods in a row let Apply take long strides.
    for (; 2 * span_ <= kMaxPeriod; span_ *= 2) {
      AscendC::PipeBarrier<PIPE_V>();
      CopyLanes(storage_[span_], storage_, span_);
    }
  }

  __aicore__ inline bool Any() const { return span_ != 0 || only_ != 0; }

  // `from` holds the heads of the words from `first_word`, a multiple of kPeriodStep.
  __aicore__ inline void Apply(const Lanes& to, const Lanes& from, uint64_t first_word,
                               uint32_t count) const {
    if (span_ == 0) {
      AscendC::Adds(to, from, only_, count);
      return;
    }
    auto phase = static_cast<uint32_t>(first_word % span_);
    for (uint32_t at = 0; at < count; phase = 0) {
      const uint32_t run = Lesser(count - at, span_ - phase);
      AscendC::Add(to[at], from[at], storage_[phase], run);
      at += run;
    }
  }

 private:
  Lanes storage_;
  uint32_t span_;
  int16_t only_ = 0;
};

}  // namespace hans_npu::dense::on_a2
