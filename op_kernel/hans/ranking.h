// Orders the symbols by falling count, ties by rising symbol, for encoder and decoder alike.
#pragma once

#include <cstdint>

#include "hans_npu/hans_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/iota.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/sort/steps.h"

namespace hans_npu::hans::ranking {

// These open the map of every kernel that ranks, which gives the sort its alignment.
using Counts = Region<int32_t, kSymbols, UbStart>;
using Keys = Region<int32_t, kSymbols, Counts>;
using Indices = Region<int32_t, kSymbols, Keys>;
using Records = Region<float, kSymbols * sort::kRecordWords, Indices>;
using MoreRecords = Region<float, kSymbols * sort::kRecordWords, Records>;
using Order = Region<int32_t, kSymbols, MoreRecords>;
using Work = Region<int32_t, kSymbols, Order>;
using NotNegative = Region<uint8_t, a2::kRepeatBytes, Work>;
using End = NotNegative;

// Puts `items` into Order by falling Keys, stably. Small integers order as the floats with the same
// bits do.
template <typename Memory>
__aicore__ inline LocalTensor<int32_t> SortByKeys(Memory& ub, const LocalTensor<int32_t>& items) {
  AscendC::PipeBarrier<PIPE_V>();
  const sort::Records sorted =
      sort::SortRows(ub.template Get<Records>(), ub.template Get<MoreRecords>(),
                     As<float>(ub.template Get<Keys>()), As<uint32_t>(items), kSymbols);
  sort::TakeField(ub.template Get<Order>(), sorted, sort::Field::kPayload, kSymbols);
  return ub.template Get<Order>();
}

// The symbol of each rank, from Counts. The largest counts have the bits of a NaN, so it sorts by
// the low half of each and then by the high half.
template <typename Memory>
__aicore__ inline LocalTensor<int32_t> SymbolsByRank(Memory& ub) {
  const auto counts = ub.template Get<Counts>();
  const auto keys = ub.template Get<Keys>();
  const auto work = ub.template Get<Work>();
  Iota(ub.template Get<Indices>(), 0, kSymbols);
  AscendC::Maxs(work, counts, 0, kSymbols);
  ShiftUp(keys, counts, 16, kSymbols);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Compare(ub.template Get<NotNegative>(), work, counts, AscendC::CMPMODE::EQ, kSymbols);
  ShiftDown(keys, keys, 16, kSymbols);
  const auto by_low_half = SortByKeys(ub, ub.template Get<Indices>());
  ShiftUp(work, by_low_half, kInt32Shift, kSymbols);
  AscendC::PipeBarrier<PIPE_V>();
  LookUp(keys, counts, work, kSymbols);
  AscendC::PipeBarrier<PIPE_V>();
  ShiftDown(keys, keys, 16, kSymbols);
  return SortByKeys(ub, by_low_half);
}

// The rank of each symbol. With no scatter, one more sort inverts the order.
template <typename Memory>
__aicore__ inline LocalTensor<int32_t> RanksBySymbol(Memory& ub) {
  const auto keys = ub.template Get<Keys>();
  AscendC::Muls(keys, SymbolsByRank(ub), -1, kSymbols);
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Adds(keys, keys, static_cast<int32_t>(kSymbols), kSymbols);
  return SortByKeys(ub, ub.template Get<Indices>());
}

// After ranking: whether no count was negative.
template <typename Memory>
__aicore__ inline bool CountsWereValid(Memory& ub) {
  const auto bits = As<uint64_t>(ub.template Get<NotNegative>());
  Fence<HardEvent::V_S>();
  uint64_t all = ~uint64_t{0};
  for (uint32_t word = 0; word < kSymbols / 64; ++word) all &= bits.GetValue(word);
  return all == ~uint64_t{0};
}

}  // namespace hans_npu::hans::ranking
