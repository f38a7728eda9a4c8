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
constexpr uint32_t kTileBytes = kTileEntries * sizeof(int16_t);
// A mask word is 16 entries of a bit row. Tiers are ranked together while their words fit.
constexpr uint32_t kTileMaskWords = kTileEntries / kLaneBits;
constexpr uint32_t kRankedWords = 2 * kBlockWords / kLaneBits;
constexpr uint32_t kPairsPerWord = kLaneBits / 2;

// What the blocks of BitMasks hold.
enum BitMask : uint32_t {
  kEvenBits,
  kEvenBitPairs,
  kDoubledNibble,
  kDoubledParity,
  kWholePairs,
  kLowByte,
  kWideSecondPlane,
  kHalfSecondPlane,
  kHalfExponent,
  kHalfLowBits,
  kBitMasks,
};

// A byte in a lane has these bits above it, which make the lane the half 1024 + byte. Select, which
// takes no integers, can then move it, and a shift into place drops them.
constexpr int32_t kBias = 0x6400;
constexpr int32_t kBiasValue = 1024;

// Steps pass a tile between Tile and Spare, which never share a bank.
using Tile = Region<int16_t, kTileEntries, UbStart>;
using Report = Region<int32_t, 1, Tile>;
using ShiftedList = Region<int16_t, kBlockWords + kLanesPerBlock, Report>;
// A tile of 4-byte words has three lower planes.
using LowerPlanes = Region<uint8_t, kTileBytes / 4 * 3, ShiftedList>;
using DropPattern = Region<int16_t, ShiftedList::kCount / kLaneBits, LowerPlanes>;
// Blocks that each hold one value.
using BitMasks = Region<int16_t, kBitMasks * kLanesPerBlock, DropPattern>;
using LowBitValues = Region<int16_t, kMaxLowBits * kLanesPerBlock, BitMasks>;
using OddSymbols = Region<half, (1U << kMaxWidth) / 2 * kLanesPerBlock, LowBitValues>;
using LastWordMasks = Region<int16_t, kMaxTiers * kLanesPerBlock, OddSymbols>;

using Output = Region<uint8_t, kTileBytes, NextBanks<LastWordMasks>>;
using Spare = Region<int16_t, kTileEntries + kLaneBits * kLanesPerBlock, OtherGroups<Output>>;
// What ranking leaves for each mask word.
using EvenRanks = Region<int16_t, kRankedWords, Spare>;
using OddRanks = Region<int16_t, kRankedWords, OtherGroups<EvenRanks>>;
using WordOffsets = Region<int16_t, kRankedWords, OddRanks>;
using Staging = Region<uint8_t, kStagingBytes, WordOffsets>;

using ColumnOffsets = Region<int16_t, kMaxPeriod, NextBanks<Staging>>;
// A stream has offsets or an alphabet, never both. A biased rank is its own index.
using Alphabet = Region<half, kBiasValue + kAlphabetBytes, NextBanks<Staging>>;
using PaddedList = Region<int16_t, kLanesPerBlock + kBlockWords, ColumnOffsets>;

// One Gather reads both lists, and bit 1 of an offset's upper half says which.
constexpr uint32_t kListDistance = 2 << kLaneBits;
static_assert(PaddedList::kOffset + a2::kBlockBytes == ShiftedList::kOffset + kListDistance);
using BothLists =
    Region<int32_t, (PaddedList::kEnd - ShiftedList::kOffset) / sizeof(int32_t), Report>;

// Ranking borrows Tile and Spare.
using Escapes = Region<int16_t, kRankedWords, UbStart>;
using Counts = Region<int16_t, kRankedWords, OtherGroups<Escapes>>;
using PaddedSums = Region<int16_t, kLanesPerBlock + kRankedWords, Counts>;
static_assert(PaddedSums::kEnd <= Tile::kEnd);

using Memory = Ub<PaddedList>;

__aicore__ inline Lanes MaskOf(Memory& ub, BitMask mask) {
  return ub.Get<BitMasks>()[mask * kLanesPerBlock];
}

__aicore__ inline void FillConstants(Memory& ub) {
  FillBlock(MaskOf(ub, kEvenBits), 0x5555);
  FillBlock(MaskOf(ub, kEvenBitPairs), 0x3333);
  FillBlock(MaskOf(ub, kDoubledNibble), 0x001E);
  FillBlock(MaskOf(ub, kDoubledParity), 0x0002);
  FillBlock(MaskOf(ub, kWholePairs), 0xFFFC);
  FillBlock(MaskOf(ub, kLowByte), 0x00FF);
  FillBlock(MaskOf(ub, kWideSecondPlane), 0x807F);
  FillBlock(MaskOf(ub, kHalfSecondPlane), 0x83F8);
  FillBlock(MaskOf(ub, kHalfExponent), 0x7C00);
  FillBlock(MaskOf(ub, kHalfLowBits), 0x0007);
  for (uint32_t bit = 0; bit < kMaxLowBits; ++bit) {
    FillBlock(ub.Get<LowBitValues>()[bit * kLanesPerBlock], kBias | 1U << bit);
  }
  AscendC::Duplicate(ub.Get<DropPattern>(), int16_t{-1}, DropPattern::kCount);
}

}  // namespace hans_npu::dense::on_a2::decoding
