// The decoder's map of UB.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/dense/a2/steps.h"
#include "op_kernel/dense/staging.h"

namespace hans_npu::dense::on_a2::decoding {

// A tier is expanded, and words are joined, a tile at a time.
constexpr uint32_t kTileEntries = kBlockWords / 2;
// A mask word is 16 entries of a bit row.
constexpr uint32_t kTileMaskWords = kTileEntries / kLaneBits;
constexpr uint32_t kPairsPerWord = kLaneBits / 2;
// Lanes this far apart are in the same bank group.
constexpr uint32_t kGroupLanes = a2::kUbBankGroups * kLanesPerBlock;

// The exponents of this many blocks of weights about fill the lists and Staging.
constexpr uint32_t kBatchPieces = 3;
constexpr uint32_t kListEntries = kBlockWords;
// The mask words that are ranked together: the first tier's, and as many deeper tiers' as fit.
constexpr uint32_t kFirstWords = kBatchPieces * kBlockWords / kLaneBits;
constexpr uint32_t kDeepWords = 11 * kGroupLanes;

// What the blocks of BitMasks hold. The first four are there twice; see KeepTileBits.
enum BitMask : uint32_t {
  kDoubledNibble,
  kDoubledParity,
  kWholePairs,
  kLowByte,
  kEvenBits,
  kEvenBitPairs,
  kHalfLowBits,
  kSecondPlane,
  kBitMasks = kRepeatBlocks + kLowByte + 1,
};

// A byte in a lane has these bits above it, which make the lane the half 1024 + byte. Select, which
// takes no integers, can then move it, and a shift into place drops them.
constexpr int32_t kBias = 0x6400;
constexpr int32_t kBiasValue = 1024;

// What follows starts in the first bank group.
template <typename Previous>
struct FirstGroup {
  static constexpr uint32_t kEnd = RoundUp(Previous::kEnd, kGroupLanes* uint32_t{sizeof(int16_t)});
};

// Steps pass a tile between Tile, Spare and Output, which are in three different banks.
// CodeMasks serves while symbols are put in, and then the tile slides into it.
using CodeMasks = Region<int16_t, 6 * kLanesPerRepeat, UbStart>;
using Tile = Region<int16_t, kTileEntries, CodeMasks>;
using SlidingTile = Region<int16_t, CodeMasks::kCount + Tile::kCount, UbStart>;
using ShiftedList = Region<int16_t, kListEntries + kLanesPerBlock, Tile>;
using LowBitValues = Region<int16_t, kMaxLowBits * kLanesPerBlock, ShiftedList>;
using SharedRest = Region<half, kLanesPerBlock, LowBitValues>;
using Report = Region<int32_t, 1, SharedRest>;
using BitMasks = Region<int16_t, kBitMasks * kLanesPerBlock, FirstGroup<Report>>;
// What a tile needs of the stream. A whole tile of fp16 has a plane and five bit rows.
using Inputs = Region<uint8_t, kTileEntries + 5 * kTileEntries / kByteBits, BitMasks>;

using Spare = Region<int16_t, kTileEntries + kGroupLanes, NextBanks<Inputs>>;
using FirstEvenRanks = Region<int16_t, kFirstWords, Spare>;
using FirstOddRanks = Region<int16_t, kFirstWords, FirstEvenRanks>;
using ColumnOffsets = Region<int16_t, kMaxPeriod, FirstOddRanks>;
// A stream has offsets or an alphabet, never both. A biased rank is its own index.
using Alphabet = Region<half, kBiasValue + kAlphabetBytes, FirstOddRanks>;
using Staging = Region<uint8_t, kStagingBytes, ColumnOffsets>;
using DropPattern = Region<int16_t, ShiftedList::kCount / kLaneBits, Staging>;

// While the deeper tiers are expanded, Output holds their ranks.
using Output = Region<int16_t, kTileEntries + 3 * kLanesPerRepeat, NextBanks<DropPattern>>;
static_assert(3 * kDeepWords <= Output::kCount);

// One Gather reads both lists, and bit 1 of an offset's upper half says which.
struct BeforeList {
  static constexpr uint32_t kEnd = ShiftedList::kOffset + (2 << kLaneBits) - a2::kBlockBytes;
};
static_assert(Output::kEnd <= BeforeList::kEnd);
using PaddedList = Region<int16_t, kLanesPerBlock + kListEntries, BeforeList>;
using BothLists =
    Region<int32_t, (PaddedList::kEnd - ShiftedList::kOffset) / sizeof(int32_t), Tile>;
using FirstWordOffsets = Region<int16_t, kFirstWords, FirstGroup<PaddedList>>;

// Ranking borrows Spare, and cuts Tile and ShiftedList into four. A "left" and a "right" one are
// never in the same bank groups.
constexpr uint32_t kRankedLanes = kFirstWords + kDeepWords + kGroupLanes;
using Left = Region<int16_t, kRankedLanes, UbStart>;
using SecondLeft = Region<int16_t, kRankedLanes, Left>;
using Right = Region<int16_t, kRankedLanes, OtherGroups<SecondLeft>>;
using SecondRight = Region<int16_t, kRankedLanes, Right>;
using LastWordMasks = Region<int16_t, kBatchPieces * kMaxTiers * kLanesPerBlock, SecondRight>;
static_assert(LastWordMasks::kEnd <= ShiftedList::kEnd);

using Memory = Ub<FirstWordOffsets>;

__aicore__ inline Lanes MaskOf(Memory& ub, BitMask mask) {
  return ub.Get<BitMasks>()[mask * kLanesPerBlock];
}

// KeepBits from the start of Tile. One block would share a bank group with every second repeat, so
// the even and the odd repeats each use the copy of it that is in their other groups.
__aicore__ inline void KeepTileBits(Memory& ub, const Lanes& to, BitMask mask, uint32_t count) {
  constexpr uint8_t kStride = 2 * kRepeatBlocks;
  for (uint32_t at = 0; at < Lesser(count, kGroupLanes); at += kLanesPerRepeat) {
    AscendC::And(to[at], ub.Get<Tile>()[at], MaskOf(ub, mask)[kLanesPerRepeat - at],
                 uint64_t{kLanesPerRepeat}, static_cast<uint8_t>(CeilDiv(count - at, kGroupLanes)),
                 {1, 1, 0, kStride, kStride, 0});
  }
}

// Spare, from where it shares no bank group with Tile.
__aicore__ inline Lanes RightSpare(Memory& ub) { return ub.Get<Spare>()[kLanesPerRepeat]; }

__aicore__ inline void FillConstants(Memory& ub, Arrangement arrangement) {
  for (uint32_t at = 0; at <= kLanesPerRepeat; at += kLanesPerRepeat) {
    FillBlock(MaskOf(ub, kDoubledNibble)[at], 0x001E);
    FillBlock(MaskOf(ub, kDoubledParity)[at], 0x0002);
    FillBlock(MaskOf(ub, kWholePairs)[at], (kListEntries - 2) * sizeof(int16_t));
    FillBlock(MaskOf(ub, kLowByte)[at], 0x00FF);
  }
  FillBlock(MaskOf(ub, kEvenBits), 0x5555);
  FillBlock(MaskOf(ub, kEvenBitPairs), 0x3333);
  FillBlock(MaskOf(ub, kHalfLowBits), 0x0007);
  FillBlock(MaskOf(ub, kSecondPlane), arrangement == Arrangement::kHalf ? 0x83F8 : 0x807F);
  for (uint32_t bit = 0; bit < kMaxLowBits; ++bit) {
    FillBlock(ub.Get<LowBitValues>()[bit * kLanesPerBlock], kBias | 1U << bit);
  }
  AscendC::Duplicate(ub.Get<DropPattern>(), int16_t{-1}, DropPattern::kCount);
}

}  // namespace hans_npu::dense::on_a2::decoding
