// The blocks of a product's output that one cube core sums. The core and its vector cores each work
// this out for themselves, from the same group sizes, so they agree even where those are bad.
#pragma once

#include <cstdint>

#include "hans_npu/flat_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/matmul/schedule.h"

namespace hans_npu::flat::product {

using matmul::Span;

struct Block {
  Span m;
  Span n;
  uint64_t
      weight_row;   // The row of the stream's matrix, and the bias, that gives its first column.
  bool is_padding;  // Its rows come after the last group, and are zero.
};

// Blocks are numbered group by group and dealt to the cores in turn. Within a group they run down a
// team's rows, then across, so that the rows of x in use stay in L2 while the weight streams past.
class Blocks {
 public:
  // Without group sizes, all rows are one group.
  __aicore__ inline Blocks(const ProductPlan& plan, GM_ADDR group_sizes, uint32_t core)
      : plan_(plan), group_sizes_(group_sizes), number_(core) {}

  __aicore__ inline bool Next(Block& block) {
    for (; number_ >= in_group_; OpenGroup()) {
      if (opened_ > plan_.groups) return false;
      number_ -= in_group_;
    }
    const uint64_t team_number = number_ / plan_.team;
    const uint64_t row = team_number / plan_.columns.cores * plan_.team + number_ % plan_.team;
    block.m = matmul::SpanOf(rows_, row);
    block.m.begin += first_row_;
    block.n = matmul::SpanOf(plan_.columns, team_number % plan_.columns.cores);
    block.weight_row = (opened_ - 1) * plan_.columns.total + block.n.begin;
    block.is_padding = opened_ > plan_.groups;
    number_ += AscendC::GetBlockNum();
    return true;
  }

  // Once Next has returned false: whether no size was negative, or reached past the rows of x.
  __aicore__ inline bool SizesFit() const { return sizes_fit_; }

 private:
  __aicore__ inline void OpenGroup() {
    first_row_ += rows_.total;
    const uint64_t left = plan_.rows - first_row_;
    uint64_t size = left;
    if (group_sizes_ != nullptr && opened_ < plan_.groups) {
      // Unsigned, so that a negative size is too large.
      size = GlobalAt<uint64_t>(group_sizes_).GetValue(opened_);
      sizes_fit_ = sizes_fit_ && size <= left;
    }
    ++opened_;
    rows_ = RowBlocks(Lesser(size, left), plan_.block_rows, plan_.team);
    in_group_ = uint64_t{rows_.cores} * plan_.columns.cores;
  }

  const ProductPlan& plan_;
  GM_ADDR group_sizes_;
  uint64_t number_;  // Of the next block, from the start of the open group.
  uint64_t opened_ = 0;
  uint64_t in_group_ = 0;
  uint64_t first_row_ = 0;
  Split rows_{};
  bool sizes_fit_ = true;
};

}  // namespace hans_npu::flat::product
