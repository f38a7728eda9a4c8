// The second of the encoder's kernels: writes the pdf, the mantissas, and each core's payload up to
// the first tile that does not fit its slot. `Steps` has a chip's UB, splitting and Packer.
#pragma once

#include <cstdint>

#include "hans_npu/hans_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/status.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/hans/ranking.h"
#include "op_kernel/hans/values.h"

namespace hans_npu::hans::encoding {

// Adds the counting blocks' rows into ranking::Counts.
template <typename Steps>
__aicore__ inline void SumCounts(typename Steps::Memory& ub, GM_ADDR from, uint32_t row_count) {
  constexpr auto kLimit = static_cast<int32_t>(kMaxCount);
  const auto rows = ub.template Get<typename Steps::CountRows>();
  LoadBytes(rows, from, row_count * kCountsBytes);
  Fence<HardEvent::MTE2_V>();
  for (uint32_t left = row_count; left > 1; left -= left / 2) {
    // Saturates without overflow: min(a - limit + b, 0) + limit.
    const uint32_t count = left / 2 * kSymbols;
    AscendC::Adds(rows, rows, -kLimit, count);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Add(rows, rows, rows[left * kSymbols - count], count);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Mins(rows, rows, 0, count);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Adds(rows, rows, kLimit, count);
    AscendC::PipeBarrier<PIPE_V>();
  }
  AscendC::DataCopy(ub.template Get<ranking::Counts>(), rows, kSymbols);
}

// Leaves the core's record in the workspace.
template <typename Word, typename Steps>
__aicore__ inline void EncodeCore(typename Steps::Memory& ub, typename Steps::Packer& packer,
                                  GM_ADDR x, GM_ADDR mantissa, GM_ADDR slot, GM_ADDR workspace,
                                  const EncodePlan& plan, uint32_t core) {
  const uint64_t slot_bytes = SlotBytes(plan.room, plan.cores, core);
  ValueReader<Word> reader(As<Word>(ub.template Get<typename Steps::Input>()), kTileValues, x,
                           plan.values, CoreValues(plan.values, plan.cores, core));
  OutputRing<uint8_t> mantissas(ub.template Get<typename Steps::Mantissas>(),
                                Steps::Mantissas::kCount / 2);
  OutputRing<uint8_t> payloads(ub.template Get<typename Steps::Payloads>(),
                               Steps::Payloads::kCount / 2);
  uint32_t used = 0;
  uint32_t spilled = 0;

  packer.Reset();
  while (!reader.Done()) {
    const auto tile = reader.Take();
    Steps::Split(ub, mantissas.BeginFill(), tile.words, tile.count);
    reader.Release();
    Store(mantissas, mantissa + tile.first * kLowBytes<Word>, tile.count * kLowBytes<Word>);
    AscendC::PipeBarrier<PIPE_V>();
    if (spilled > 0) {
      spilled += tile.count;
      continue;
    }
    const uint32_t groups = tile.count / kGroupValues;
    const auto payload = payloads.BeginFill();
    const uint32_t blocks = packer.Try(payload, groups);
    uint32_t bytes = 0;
    if (TileFits(used, blocks, slot_bytes)) {
      packer.Accept(payload, groups, blocks);
      bytes = static_cast<uint32_t>(TileBytes(blocks));
    } else {
      spilled = tile.count;
    }
    Store(payloads, slot + used, bytes);
    used += bytes;
    AscendC::PipeBarrier<PIPE_V>();
  }
  if (slot_bytes >= kTailBytes) {
    AscendC::PipeBarrier<PIPE_V>();
    packer.WriteTail(payloads.BeginFill());
    Store(payloads, slot + used, kTailBytes);
    used += kTailBytes;
  }

  const auto record = ub.template Get<typename Steps::Record>();
  record.SetValue(0, used);
  record.SetValue(1, spilled);
  Fence<HardEvent::S_MTE3>();
  StoreBytes(workspace + core * kRecordBytes, record, 2 * sizeof(uint32_t));
}

template <typename Word, typename Steps>
__aicore__ inline void Run(GM_ADDR x, GM_ADDR pdf, GM_ADDR mantissa, GM_ADDR fixed,
                           GM_ADDR workspace, GM_ADDR status, const EncodePlan& plan) {
  const auto block = static_cast<uint32_t>(AscendC::GetBlockIdx());
  const auto blocks = static_cast<uint32_t>(AscendC::GetBlockNum());
  typename Steps::Memory ub;
  if (plan.count_rows > 0) {
    SumCounts<Steps>(ub, workspace + kCountsOffset, plan.count_rows);
    if (block == 0) {
      Fence<HardEvent::V_MTE3>();
      StoreBytes(pdf, ub.template Get<ranking::Counts>(), kCountsBytes);
    }
  } else {
    LoadBytes(ub.template Get<ranking::Counts>(), pdf, kCountsBytes);
    Fence<HardEvent::MTE2_V>();
  }
  Steps::template Prepare<Word>(ub);
  typename Steps::Packer packer(ub, ranking::RanksBySymbol(ub));

  for (uint32_t core = block; core < plan.cores; core += blocks) {
    if (core != block) AscendC::PipeBarrier<PIPE_ALL>();  // It takes over the last one's flags.
    GM_ADDR slot = plan.reshuff != 0 ? workspace + StagingOffset(plan, core)
                                     : fixed + SlotOffset(plan.room, plan.cores, core);
    EncodeCore<Word, Steps>(ub, packer, x, mantissa, slot, workspace, plan, core);
  }
  if (block == 0 && !ranking::CountsWereValid(ub))
    ReportBadData(status, ub.template Get<typename Steps::Status>());
}

}  // namespace hans_npu::hans::encoding
