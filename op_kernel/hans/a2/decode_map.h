// The decoding kernel's UB.
#pragma once

#include <cstdint>
#include <type_traits>

#include "hans_npu/hans_format.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/hans/decode.h"
#include "op_kernel/hans/ranking.h"
#include "op_kernel/hans/values.h"

namespace hans_npu::hans::on_a2::decoding {

// Gather is by far the slowest step, so 16-bit values are looked up two at a time in tiles whose
// widths allow it. A table for the largest width would not fit.
constexpr uint32_t kMaxPairWidth = 7;
constexpr uint32_t kPairRanks = 1 << kMaxPairWidth;
// A block more than a row needs, so that the common pairs lie in different banks.
constexpr uint32_t kPairPitch = kPairRanks + kBlockLanes<int32_t>;

// What a tile's widths and the counters say about it.
struct Verdict {
  bool valid;
  uint32_t blocks;
  bool pairs;     // No width exceeds kMaxPairWidth.
  uint64_t full;  // A bit for each group that has a block.
};

template <typename T, typename Previous>
using PerGroup = Region<T, kTileGroups, Previous>;
template <typename Previous>
using PerValue = Region<int32_t, kTileValues, Previous>;

using TopOfRank = Region<int32_t, kSymbols, ranking::End>;
using MaskOfWidth = Region<int32_t, kTileGroups, TopOfRank>;
using LiftOfWidth = Region<int32_t, kTileGroups, MaskOfWidth>;
using LowHalves = Region<int32_t, kRepeatLanes<int32_t>, LiftOfWidth>;

using Counters = PerGroup<float, LowHalves>;
using Widths = PerGroup<float, Counters>;
using Less = PerGroup<float, Widths>;
using Refilled = PerGroup<float, Less>;
using WidthOffsets = PerGroup<int32_t, Refilled>;
using Masks = PerGroup<int32_t, WidthOffsets>;
using Lifts = PerGroup<int32_t, Masks>;
using MaskBlocks = Region<int32_t, kTileGroups * kBlockLanes<int32_t>, Lifts>;
using Verdicts = Region<uint8_t, a2::kRepeatBytes, MaskBlocks>;
using Payloads = Region<uint8_t, 2 * hans::decoding::kFetchBytes, Verdicts>;
using NarrowOutput = Region<uint16_t, 2 * kTileValues, Payloads>;
using Lifted = PerValue<NarrowOutput>;

using Header = Region<uint64_t, kHeaderBytes / sizeof(uint64_t), NextBanks<Lifted>>;
using JoinPattern = Region<uint64_t, 3, Header>;
using Status = Region<int32_t, 1, JoinPattern>;
using LiftBlocks = Region<int32_t, MaskBlocks::kCount, Status>;
// Each of these holds several things in turn, and nothing from one tile to the next.
using Ranks = PerValue<LiftBlocks>;
using Blocks = Ranks;
using Tops = Ranks;
using States = PerValue<OtherGroups<Ranks>>;
using Offsets = States;
using Lows = Region<int32_t, kTileValues * 3 / 2, OtherGroups<Ranks>>;

// The rest serves either 16-bit or 32-bit values.
using TopsOfPair = Region<int32_t, kPairRanks * kPairPitch, States>;
using NarrowMantissas = Region<uint8_t, 2 * kTileValues * kLowBytes<uint16_t>, TopsOfPair>;
using WideMantissas = Region<uint8_t, 2 * kTileValues * kLowBytes<uint32_t>, Lows>;
using WideOutput = Region<uint32_t, 2 * kTileValues, WideMantissas>;

template <typename Word>
using Mantissas = std::conditional_t<kNarrow<Word>, NarrowMantissas, WideMantissas>;
template <typename Word>
using Output = std::conditional_t<kNarrow<Word>, NarrowOutput, WideOutput>;

using Memory = Ub<NarrowMantissas>;

}  // namespace hans_npu::hans::on_a2::decoding
