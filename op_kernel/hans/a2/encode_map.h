// The encoding kernel's UB, sized for 32-bit values.
#pragma once

#include <cstdint>

#include "hans_npu/hans_plan.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/hans/ranking.h"
#include "op_kernel/hans/values.h"

namespace hans_npu::hans::on_a2::encoding {

template <typename Previous>
using PerGroup = Region<int32_t, kTileGroups, Previous>;
template <typename Previous>
using BlockPerGroup = Region<int32_t, kTileGroups * kBlockLanes<int32_t>, Previous>;
template <typename Previous>
using PerValue = Region<int32_t, kTileValues, Previous>;

using WidthOfRank = Region<int32_t, kSymbols, ranking::End>;
using ScaleOfRank = Region<int32_t, kSymbols, WidthOfRank>;
using MantissaMask = Region<uint16_t, kRepeatLanes<uint16_t>, ScaleOfRank>;

using Counters = PerGroup<MantissaMask>;
using Widest = PerGroup<Counters>;
using Widths = PerGroup<Widest>;
using Scales = PerGroup<Widths>;
using Sums = PerGroup<Scales>;
using Full = PerGroup<Sums>;
using Patterns = PerGroup<Full>;
using Lifts = PerGroup<Patterns>;
using BlockMaxima = BlockPerGroup<Lifts>;
using ScaleBlocks = BlockPerGroup<BlockMaxima>;
using PatternBlocks = BlockPerGroup<ScaleBlocks>;
using LiftBlocks = BlockPerGroup<PatternBlocks>;

using Offsets = PerValue<LiftBlocks>;
using Grown = PerValue<LiftBlocks>;  // Once the offsets have been looked up.
using Mantissas = Region<uint8_t, 2 * kTileValues * kLowBytes<uint32_t>, Grown>;

using States = PerValue<NextBanks<Mantissas>>;
using Scaled = PerValue<OtherGroups<States>>;
using Ranks = PerValue<OtherGroups<Scaled>>;
// Between tiles, and before the first, other steps have these to themselves.
using ByteHalves = Region<half, kTileValues * sizeof(uint32_t), States>;
using CountRows = Region<int32_t, kMaxCountRows * kSymbols, LiftBlocks>;

// GatherMask may disturb as much as it would write if it kept every lane.
using Payloads = Region<uint8_t, 2 * kTileValues * sizeof(int32_t), Ranks>;
using Input = Region<uint32_t, 2 * kTileValues, Payloads>;
using Record = Region<uint32_t, kRecordBytes / sizeof(uint32_t), Input>;
using Status = Region<int32_t, 1, Record>;
static_assert(ByteHalves::kEnd <= Ranks::kEnd && CountRows::kEnd <= Ranks::kEnd);

using Memory = Ub<Status>;

}  // namespace hans_npu::hans::on_a2::encoding
