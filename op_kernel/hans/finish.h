// The last of the encoder's kernels does what depends on every core's sizes: the header, the spill
// to `var` and, with reshuff, moving the payloads back to back.
#pragma once

#include <cstdint>

#include "hans_npu/hans_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/common/status.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/hans/values.h"

namespace hans_npu::hans::finishing {

constexpr uint32_t kSpillStep = 8192;
constexpr uint32_t kMoveStep = 16384;

using Input = Region<uint32_t, 2 * kSpillStep, UbStart>;
using Symbols = Region<uint16_t, kSpillStep, Input>;
using Spills = Region<uint8_t, 2 * kSpillStep, Symbols>;
using Moves = Region<uint8_t, 4 * kMoveStep, Spills>;
using Records = Region<uint64_t, kMaxCores * kBlockLanes<uint64_t>, Moves>;
using Header = Region<int32_t, kHeaderWords, Records>;
using Status = Region<int32_t, 1, Header>;
using Memory = Ub<Status>;

struct Sizes {
  uint32_t payload[kMaxCores];
  uint32_t spilled[kMaxCores];
  uint64_t all_spilled;
};

__aicore__ inline void ReadSizes(Memory& ub, Sizes& sizes, GM_ADDR workspace, uint32_t cores) {
  const auto records = ub.Get<Records>();
  LoadBytes(records, workspace, cores * kRecordBytes);
  Fence<HardEvent::MTE2_S>();
  sizes.all_spilled = 0;
  for (uint32_t core = 0; core < cores; ++core) {
    const uint64_t record = records.GetValue(core * kBlockLanes<uint64_t>);
    sizes.payload[core] = static_cast<uint32_t>(record);
    sizes.spilled[core] = static_cast<uint32_t>(record >> 32);
    sizes.all_spilled += sizes.spilled[core];
  }
}

__aicore__ inline void WriteHeader(Memory& ub, GM_ADDR fixed, const Sizes& sizes,
                                   const EncodePlan& plan) {
  const auto header = As<uint32_t>(ub.Get<Header>());
  const auto groups = static_cast<uint32_t>(Groups(plan.values));
  const auto var_groups = static_cast<uint32_t>(sizes.all_spilled / kGroupValues);
  AscendC::Duplicate(header, 0U, kHeaderWords);
  Fence<HardEvent::V_S>();
  header.SetValue(kMagicWord, kMagicPerCore * plan.cores);
  header.SetValue(kCoresWord, plan.cores);
  header.SetValue(kGroupsWord, groups);
  header.SetValue(kFixedGroupsWord, groups - var_groups);
  header.SetValue(kVarGroupsWord, var_groups);
  header.SetValue(kOverflowWord, sizes.all_spilled > plan.var_bytes ? 1U : 0U);
  for (uint32_t core = 0; core < plan.cores; ++core) {
    header.SetValue(kPayloadBytesWord + core, sizes.payload[core]);
    header.SetValue(kSpilledWord + core, sizes.spilled[core]);
  }
  Fence<HardEvent::S_MTE3>();
  StoreBytes(fixed, header, kHeaderBytes);
}

__aicore__ inline void Move(Memory& ub, GM_ADDR to, GM_ADDR from, uint32_t bytes) {
  RelayRing<uint8_t, Moves::kCount / kMoveStep> ring(ub.Get<Moves>(), kMoveStep);
  for (uint32_t at = 0; at < bytes; at += kMoveStep) {
    const uint32_t step = Lesser(kMoveStep, bytes - at);
    Load(ring, from + at, step);
    StoreBytes(to + at, ring.BeginUse(), step);
    ring.EndUse();
  }
}

// `kSpill` is the chip's way to write the symbols of a share of the values as plain bytes.
template <auto kSpill>
__aicore__ inline void Run(GM_ADDR x, GM_ADDR fixed, GM_ADDR var, GM_ADDR workspace, GM_ADDR status,
                           const EncodePlan& plan) {
  const auto block = static_cast<uint32_t>(AscendC::GetBlockIdx());
  const auto blocks = static_cast<uint32_t>(AscendC::GetBlockNum());
  Memory ub;
  Sizes sizes;
  ReadSizes(ub, sizes, workspace, plan.cores);
  const bool spills_fit = sizes.all_spilled <= plan.var_bytes;

  uint64_t payload_at = kHeaderBytes;
  uint64_t spill_at = 0;
  for (uint32_t core = 0, mine = block; mine < plan.cores; ++core) {
    if (core == mine) {
      if (core != block) AscendC::PipeBarrier<PIPE_ALL>();  // It takes over the last one's flags.
      if (plan.reshuff != 0) {
        Move(ub, fixed + payload_at, workspace + StagingOffset(plan, core), sizes.payload[core]);
      }
      if (spills_fit && sizes.spilled[core] > 0) {
        const uint64_t end = CoreValues(plan.values, plan.cores, core).end;
        kSpill(ub, var + spill_at, x, plan.values, {end - sizes.spilled[core], end});
      }
      mine += blocks;
    }
    payload_at += sizes.payload[core];
    spill_at += sizes.spilled[core];
  }
  if (block == 0) {
    WriteHeader(ub, fixed, sizes, plan);
    if (!spills_fit) ReportBadData(status, ub.Get<Status>());
  }
}

}  // namespace hans_npu::hans::finishing
