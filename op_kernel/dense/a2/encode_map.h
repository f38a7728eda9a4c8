// The encoder's map of UB.
#pragma once

#include <cstdint>

#include "hans_npu/dense_plan.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/dense/a2/steps.h"
#include "op_kernel/dense/ledger.h"
#include "op_kernel/dense/staging.h"

namespace hans_npu::dense::on_a2::encoding {

constexpr uint32_t kTileBytes = kBlockWords;

// Steps pass a plane between List and Scratch, which never share a bank.
using Input = Region<uint8_t, 2 * kTileBytes, UbStart>;
using List = Region<int16_t, kBlockWords, Input>;

// The same 16 bits of each word of a block. Picking them from wider words may disturb a tile more.
using Parts = Region<int16_t, kBlockWords, NextBanks<List>>;
using PartsAndBeyond = Region<int16_t, kBlockWords + kTileBytes / sizeof(int16_t), NextBanks<List>>;
using Scratch = Region<int16_t, kBlockWords, OtherGroups<Parts>>;

using ColumnOffsets = Region<int16_t, kMaxPeriod, Scratch>;
// Of each byte. A table has offsets or an alphabet, never both.
using Ranks = Region<half, kAlphabetBytes, Scratch>;
using Sections = Region<uint8_t, 2 * kStagingBytes, ColumnOffsets>;
using Kept = Region<uint8_t, kBlockWords / kByteBits, Sections>;

// Blocks that each hold one value.
using SecondPlaneMask = Region<int16_t, kLanesPerBlock, Kept>;
using HalfTopPlaneMask = Region<int16_t, kLanesPerBlock, SecondPlaneMask>;
using Two = Region<int16_t, kLanesPerBlock, HalfTopPlaneMask>;

using Books = Ledger<Two>;

// Between rounds, when the vector unit is idle.
using Relay = Region<uint8_t, 2 * kRelayBytes, NextBanks<List>>;

using Memory = Ub<Books::StreamSize>;

}  // namespace hans_npu::dense::on_a2::encoding
