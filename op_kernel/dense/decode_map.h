// The decoder's map of UB.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/dense/staging.h"

namespace hans_npu::dense::decoding {

// A tier is expanded, and words are joined, a tile at a time.
constexpr uint32_t kTileEntries = kBlockWords / 2;
constexpr uint32_t kTileBytes = kTileEntries * sizeof(int16_t);
// A mask word is 16 entries of a bit row. Tiers are ranked together while their words fit.
constexpr uint32_t kTileMaskWords = kTileEntries / kLaneBits;
constexpr uint32_t kRankedWords = 2 * kBlockWords / kLaneBits;
constexpr uint32_t kPairsPerWord = kLaneBits / 2;
// A list, with a block to spare on each side.
constexpr uint32_t kListLanes = kBlockWords + 2 * kLanesPerBlock;

using Sections = Region<uint8_t, 2 * kStagingBytes, UbStart>;
using LowerPlanes = Region<uint8_t, kTileBytes / 4 * 3, Sections>;
using Output = Region<uint8_t, kTileBytes, LowerPlanes>;
using ColumnOffsets = Region<int16_t, kMaxPeriod, Output>;
using Report = Region<int32_t, 1, ColumnOffsets>;

// Blocks that each hold one value.
using BitMasks = Region<int16_t, 7 * kLanesPerBlock, Report>;
using LowBitValues = Region<int16_t, kMaxLowBits * kLanesPerBlock, BitMasks>;
using OddSymbols = Region<half, (1U << kMaxWidth) / 2 * kLanesPerBlock, LowBitValues>;
using LastWordMasks = Region<int16_t, kMaxTiers * kLanesPerBlock, OddSymbols>;
using Zeros = Region<int16_t, kTileMaskWords + kPairsPerWord * kLanesPerBlock, LastWordMasks>;
using DropPattern = Region<int16_t, kListLanes / kLaneBits, Zeros>;

using List = Region<int16_t, kListLanes, DropPattern>;
using Pairs = Region<int16_t, kListLanes, List>;

// What ranking leaves for each mask word.
using EvenRanks = Region<int16_t, kRankedWords, Pairs>;
using OddRanks = Region<int16_t, kRankedWords, EvenRanks>;
using WordOffsets = Region<int16_t, kRankedWords, OddRanks>;

// Scratch for ranking.
using Escapes = Region<int16_t, kRankedWords, WordOffsets>;
using Counts = Region<int16_t, kRankedWords, Escapes>;
using Sums = Region<int16_t, kLanesPerBlock + kRankedWords, Counts>;
using Spare = Region<int16_t, kLanesPerBlock + kRankedWords, Sums>;

// Scratch for a tile: the pairs' offsets by row, then in order, then what they fetch.
using OffsetRows = Region<int16_t, kPairsPerWord*(kTileMaskWords + kLanesPerBlock), WordOffsets>;
using PairOffsets = Region<int32_t, kTileEntries / 2, OffsetRows>;
using Fetched = Region<int16_t, kTileEntries / 2, WordOffsets>;
using Scratch = Region<int16_t, kTileEntries, OffsetRows>;

using Memory = Ub<Scratch>;

// What the blocks of BitMasks hold.
enum BitMask : uint32_t {
  kEvenBits,
  kEvenBitPairs,
  kDoubledNibble,
  kLowByte,
  kWideSecondPlane,
  kHalfSecondPlane,
  kHalfTopPlane,
};

__aicore__ inline Lanes MaskOf(Memory& ub, BitMask mask) {
  return ub.Get<BitMasks>()[mask * kLanesPerBlock];
}

__aicore__ inline void FillConstants(Memory& ub) {
  FillBlock(MaskOf(ub, kEvenBits), 0x5555);
  FillBlock(MaskOf(ub, kEvenBitPairs), 0x3333);
  FillBlock(MaskOf(ub, kDoubledNibble), 0x001E);
  FillBlock(MaskOf(ub, kLowByte), 0x00FF);
  FillBlock(MaskOf(ub, kWideSecondPlane), 0x807F);
  FillBlock(MaskOf(ub, kHalfSecondPlane), 0x83F8);
  FillBlock(MaskOf(ub, kHalfTopPlane), 0x7C07);
  for (uint32_t bit = 0; bit < kMaxLowBits; ++bit) {
    FillBlock(ub.Get<LowBitValues>()[bit * kLanesPerBlock], 1U << bit);
  }
  AscendC::Duplicate(ub.Get<Zeros>(), int16_t{0}, Zeros::kCount);
  AscendC::Duplicate(ub.Get<DropPattern>(), int16_t{-1}, DropPattern::kCount);
}

}  // namespace hans_npu::dense::decoding
