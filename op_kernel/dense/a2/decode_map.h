// The decoder's map of UB.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "op_kernel/common/transpose.h"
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

// The exponents of this many blocks of weights about fill the list and Staging.
constexpr uint32_t kBatchPieces = 3;
constexpr uint32_t kListEntries = kBlockWords;
// Turns a number of pairs into bytes.
constexpr uint32_t kPairShift = kInt32Shift;
// The mask words that are ranked together: the first tier's, and as many deeper tiers' as fit.
constexpr uint32_t kFirstWords = kBatchPieces * kBlockWords / kLaneBits;
constexpr uint32_t kDeepWords = 11 * kGroupLanes;

// What the blocks of BitMasks hold. Each is there twice, a repeat apart; see KeepManyBits.
enum BitMask : uint32_t {
  kNibbleOfPairs,
  kLowByte,
  kEvenBits,
  kEvenBitPairs,
  kHalfLowBits,
  kSecondPlane,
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

// Pair r holds entries r - 1 and r of a tier's list. Any 16-bit offset lies within the pairs.
using Pairs = Region<int32_t, kListEntries, Tile>;
static_assert(Pairs::kEnd - Pairs::kOffset == 1U << kLaneBits);
// The list that they are made from takes turns with their second half. A block comes before it.
using BeforeList = Region<int16_t, kListEntries - kLanesPerBlock, Tile>;
using PaddedList = Region<int16_t, kLanesPerBlock + kListEntries, BeforeList>;

// While the deeper tiers are expanded, Output holds their ranks.
using Output = Region<int16_t, kTileEntries + 3 * kLanesPerRepeat, FirstGroup<Pairs>>;
static_assert(3 * kDeepWords <= Output::kCount);
using LowBitValues = Region<int16_t, kMaxLowBits * kLanesPerBlock, Output>;
using SharedRest = Region<half, kLanesPerBlock, LowBitValues>;
using FirstEvenRanks = Region<int16_t, kFirstWords, FirstGroup<SharedRest>>;
using FirstOddRanks = Region<int16_t, kFirstWords, FirstEvenRanks>;
using FirstWordOffsets = Region<int16_t, kFirstWords, FirstOddRanks>;
using BitMasks = Region<int16_t, kGroupLanes, FirstWordOffsets>;
using Staging = Region<uint8_t, kStagingBytes, BitMasks>;

using Spare = Region<int16_t, kTileEntries + 2 * kGroupLanes, FirstGroup<Staging>>;
static_assert(Tile::kEnd <= a2::kUbBankSpanBytes && Output::kOffset >= a2::kUbBankSpanBytes &&
              Spare::kOffset >= 2 * a2::kUbBankSpanBytes);
// What a tile needs of the stream. A whole tile of fp16 has a plane and five bit rows.
using Inputs = Region<uint8_t, kTileEntries + 5 * kTileEntries / kByteBits, Spare>;
using ColumnOffsets = Region<int16_t, kMaxPeriod, OtherGroups<Inputs>>;
// A stream has offsets or an alphabet, never both. A biased rank is its own index.
using Alphabet = Region<half, kBiasValue + kAlphabetBytes, Inputs>;
// The upper halves of a tile's offsets, in rows that start a block apart.
using Zeros = Region<int16_t, kTileMaskWords + kPairsPerWord * kLanesPerBlock, ColumnOffsets>;
using DropPattern = Region<int16_t, kTileMaskWords, Zeros>;
using Report = Region<int32_t, 1, DropPattern>;

// Ranking borrows Spare, and cuts what lies before the list into four. A "left" and a "right" one
// are never in the same bank groups.
constexpr uint32_t kRankedLanes = kFirstWords + kDeepWords + kGroupLanes;
using Left = Region<int16_t, kRankedLanes, UbStart>;
using SecondLeft = Region<int16_t, kRankedLanes, Left>;
using Right = Region<int16_t, kRankedLanes, OtherGroups<SecondLeft>>;
using SecondRight = Region<int16_t, kRankedLanes, Right>;
using LastWordMasks = Region<int16_t, kBatchPieces * kMaxTiers * kLanesPerBlock, SecondRight>;
static_assert(LastWordMasks::kEnd <= BeforeList::kEnd);

using Memory = Ub<Report>;

__aicore__ inline Lanes MaskOf(Memory& ub, BitMask mask) {
  return ub.Get<BitMasks>()[mask * kLanesPerBlock];
}

// KeepBits from the start of a repeat to another place. One block would share a bank group with
// every second repeat, so the even and the odd repeats each use the copy in their other groups.
__aicore__ inline void KeepManyBits(Memory& ub, const Lanes& to, const Lanes& from, BitMask mask,
                                    uint32_t count HANS_NPU_AND_CALLER) {
  constexpr uint8_t kStride = 2 * kRepeatBlocks;
  for (uint32_t at = 0; at < Lesser(count, kGroupLanes); at += kLanesPerRepeat) {
    const bool in_first_groups = AddressOf(from[at]) / a2::kRepeatBytes % 2 == 0;
    AscendC::And(to[at], from[at], MaskOf(ub, mask)[in_first_groups ? kLanesPerRepeat : 0],
                 uint64_t{kLanesPerRepeat}, static_cast<uint8_t>(CeilDiv(count - at, kGroupLanes)),
                 {1, 1, 0, kStride, kStride, 0});
  }
}

// Spare, from where it shares no bank group with Tile.
__aicore__ inline Lanes RightSpare(Memory& ub) { return ub.Get<Spare>()[kLanesPerRepeat]; }

__aicore__ inline void FillConstants(Memory& ub, Arrangement arrangement) {
  for (uint32_t at = 0; at <= kLanesPerRepeat; at += kLanesPerRepeat) {
    FillBlock(MaskOf(ub, kNibbleOfPairs)[at], 0x000F << kPairShift);
    FillBlock(MaskOf(ub, kLowByte)[at], 0x00FF);
    FillBlock(MaskOf(ub, kEvenBits)[at], 0x5555);
    FillBlock(MaskOf(ub, kEvenBitPairs)[at], 0x3333);
    FillBlock(MaskOf(ub, kHalfLowBits)[at], 0x0007);
    FillBlock(MaskOf(ub, kSecondPlane)[at], arrangement == Arrangement::kHalf ? 0x83F8 : 0x807F);
  }
  for (uint32_t bit = 0; bit < kMaxLowBits; ++bit) {
    FillBlock(ub.Get<LowBitValues>()[bit * kLanesPerBlock], kBias | 1U << bit);
  }
  AscendC::Duplicate(ub.Get<Zeros>(), int16_t{0}, Zeros::kCount);
  AscendC::Duplicate(ub.Get<DropPattern>(), int16_t{-1}, DropPattern::kCount);
}

}  // namespace hans_npu::dense::on_a2::decoding
