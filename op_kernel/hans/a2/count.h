// The first of the encoder's kernels: each block counts the symbols of its share into its own row.
#pragma once

#include <cstdint>

#include "hans_npu/hans_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/histogram.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/hans/a2/symbols.h"
#include "op_kernel/hans/values.h"

namespace hans_npu::hans::on_a2::counting {

using Input = Region<uint16_t, 2 * Histogram::kBatch, UbStart>;
using Lanes = Region<uint16_t, Histogram::kLanes, Input>;
using Mask = Region<uint16_t, Histogram::kMaskWords, NextBanks<Lanes>>;
using Counts = Region<int32_t, Histogram::kBins, Mask>;

template <typename Word>
__aicore__ inline void Run(GM_ADDR x, GM_ADDR workspace, const CountPlan& plan) {
  constexpr uint32_t kStep = Histogram::kBatch * sizeof(uint16_t) / sizeof(Word);
  const auto block = static_cast<uint32_t>(AscendC::GetBlockIdx());
  Ub<Counts> ub;
  Histogram histogram(ub.Get<Counts>(), ub.Get<Lanes>(), ub.Get<Mask>(), kMaxCount);
  ValueReader<Word> reader(As<Word>(ub.Get<Input>()), kStep, x, plan.values,
                           ShareOf(plan.split, block));
  while (!reader.Done()) {
    const auto piece = reader.Take();
    TakeSymbols(histogram.Batch(), piece.words, piece.count);
    reader.Release();
    histogram.Add(piece.count);
  }
  histogram.Finish();
  StoreBytes(workspace + kCountsOffset + block * kCountsBytes, ub.Get<Counts>(), kCountsBytes);
}

}  // namespace hans_npu::hans::on_a2::counting
