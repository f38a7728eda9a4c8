// Turns part of a tier's bit rows into bytes.
//
// Gather is by far the slowest step, so each of its lanes fetches for two entries. A pair of rank r
// fetches entries r - 1 and r of the next tier's list: whichever of the two escape, they find their
// bytes there, in their own places. Selects then put symbols in the places of the others.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/dense/a2/decode_map.h"
#include "op_kernel/dense/a2/ranks.h"
#include "op_kernel/dense/a2/shuffle.h"

namespace hans_npu::dense::on_a2::decoding {

using Halves = LocalTensor<half>;

__aicore__ inline half Biased(uint8_t byte) { return HalfOf(kBiasValue + byte); }

// Where a bit is set, the value that fills `block`; elsewhere `otherwise`.
__aicore__ inline void Choose(const Halves& to, const ByteTensor& bits, const Halves& block,
                              half otherwise, uint32_t count) {
  AscendC::Select(to, bits, block, otherwise, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE,
                  uint64_t{kLanesPerRepeat}, RepeatsFor(count),
                  {1, 0, 1, kRepeatBlocks, 0, kRepeatBlocks});
}

// Makes the pairs 0 to `entries` from the list, which is lost. Ends with a barrier.
//
// Each part of the list is cut into 16 runs, and transposed so that each lane holds a run. An entry
// and its neighbour are then in neighbouring blocks, and the transposition back reads each twice.
__aicore__ inline void PairUp(Memory& ub, uint32_t entries) {
  constexpr uint32_t kMostSquares = Spare::kCount / kSquareLanes - 1;
  static_assert(kMostSquares % 2 == 1);
  const Lanes runs = ub.Get<Spare>();
  const uint32_t end = Lesser(entries + 1, kListEntries);
  for (uint32_t at = 0; at < end; at += kMostSquares * kSquareLanes) {
    // An odd length keeps the runs in different bank groups.
    const uint32_t squares = Lesser(CeilDiv(end - at, kSquareLanes) | 1, kMostSquares);
    Square source;
    Square target;
    ListBlocks(source, ub.Get<PaddedList>()[at], squares);
    ListBlocks(target, runs, 1);
    // One more square in front has the entry before each run.
    TransposeSquares(target, kSquareSide, source, 1, squares + 1);
    AscendC::PipeBarrier<PIPE_V>();
    for (uint32_t first = 0; first < kSquareSide; first += kSquareSide / 2) {
      for (uint32_t row = 0; row < kSquareSide; ++row) {
        source[row] = AddressOf(runs[kSquareLanes + (first + (row + 1) / 2 - 1) * kLanesPerBlock]);
      }
      ListBlocks(target, ub.Get<Pairs>()[at + first], 2 * squares);
      TransposeSquares(target, 2, source, kSquareSide, squares);
    }
    AscendC::PipeBarrier<PIPE_V>();
  }
}

// Fills Tile with a 32-bit offset into Pairs for each pair of some ranked words, whole blocks of
// them. Ends with a barrier.
__aicore__ inline void SpreadRanks(Memory& ub, const Ranks& ranks, uint32_t first_word,
                                   uint32_t words) {
  // Row k has pair k of every word.
  const Lanes tile = ub.Get<Tile>();
  const Lanes spare = ub.Get<Spare>();
  const uint32_t even_pitch = RoundUp(words, kGroupLanes);
  for (uint32_t pair = 0; pair < kPairsPerWord; ++pair) {
    const Lanes nibbles = (pair % 2 == 0 ? ranks.even : ranks.odd)[first_word];
    if (pair < 2) {
      ShiftUp(spare[pair * even_pitch], nibbles, kPairShift, words);
    } else {
      ShiftDown(spare[pair * even_pitch], nibbles, pair / 2 * kNibbleBits - kPairShift, words);
    }
  }
  AscendC::PipeBarrier<PIPE_V>();
  // These rows share no bank group with the offsets.
  const Lanes later = tile[(first_word + kLanesPerRepeat) % kGroupLanes];
  KeepManyBits(ub, later, spare, kNibbleOfPairs, kPairsPerWord * even_pitch);
  AscendC::PipeBarrier<PIPE_V>();
  // And the next, an odd number of blocks apart, none with each other.
  const uint32_t pitch = words | kLanesPerBlock;
  for (uint32_t at = 0; at < words; at += kLanesPerRepeat) {
    AscendC::Sub(spare[at], ranks.offsets[first_word + at], later[at],
                 uint64_t{Lesser(words - at, kLanesPerRepeat)}, kPairsPerWord,
                 {1, 1, 1, static_cast<uint8_t>(pitch / kLanesPerBlock), 0,
                  static_cast<uint8_t>(even_pitch / kLanesPerBlock)});
  }
  AscendC::PipeBarrier<PIPE_V>();
  // Transposing puts the offsets in order, and gives them their upper halves.
  Square source;
  Square target;
  for (uint32_t pair = 0; pair < kPairsPerWord; ++pair) {
    source[2 * pair] = AddressOf(spare[pair * pitch]);
    source[2 * pair + 1] = AddressOf(ub.Get<Zeros>()[pair * kLanesPerBlock]);
  }
  ListBlocks(target, tile, 1);
  TransposeSquares(target, kLanesPerBlock, source, 1, words / kLanesPerBlock);
  AscendC::PipeBarrier<PIPE_V>();
}

// Leaves in Spare the bytes of the entries that escape.
__aicore__ inline void FetchEscapes(Memory& ub, const Lanes& offsets, uint32_t count) {
  LookUp(As<int32_t>(ub.Get<Spare>()), ub.Get<Pairs>(), As<int32_t>(offsets), count / 2);
}

// The most entries that PutSymbols takes: CodeMasks needs a row for each bit of a code but one.
__aicore__ inline uint32_t MostEntries(uint32_t width) {
  return Lesser(kTileEntries, CodeMasks::kCount * kLaneBits / Greater(width - 1, 1U));
}

// A run of a tier's entries.
struct Codes {
  BitRows rows;
  uint32_t at;
  uint32_t count;
  GM_ADDR symbols;
  bool shared_rest;  // Every escape stands for the byte in SharedRest, so none was fetched.
};

// The entries whose code has any of `bits`.
__aicore__ inline Lanes WithAnyOf(Memory& ub, const Codes& codes, uint32_t bits) {
  uint32_t lowest = 0;
  while ((bits >> lowest & 1) == 0) ++lowest;
  if (bits == 1U << lowest) return codes.rows.Words(lowest)[codes.at / kLaneBits];
  return ub.Get<CodeMasks>()[lowest * (codes.count / kLaneBits)];
}

// Merges the escapes' bytes, in Spare, with the symbols, by a Select for each. From the highest
// code down, a symbol replaces every entry whose code has no bit that its own lacks. So the last to
// reach an entry is its own. `scratch` may be `to`. Each step takes one of `meanwhile`'s with it.
template <typename Meanwhile>
__aicore__ inline void PutSymbols(Memory& ub, const Halves& to, const Halves& scratch,
                                  const Codes& codes, Meanwhile& meanwhile) {
  const uint32_t escape = SymbolsOf(codes.rows.count);
  const Halves spare = As<half>(ub.Get<Spare>());
  for (uint32_t lacked = 1; lacked <= escape; ++lacked) {
    const half symbol = Biased(GlobalBytes(codes.symbols)[escape - lacked]);
    const ByteTensor kept = As<uint8_t>(WithAnyOf(ub, codes, lacked));
    const bool from_spare = lacked % 2 == 1;
    const Halves next = lacked == escape ? to : from_spare ? scratch : spare;
    meanwhile.Step();
    AscendC::PipeBarrier<PIPE_V>();
    if (lacked == 1 && codes.shared_rest) {
      Choose(next, kept, ub.Get<SharedRest>(), symbol, codes.count);
    } else {
      AscendC::Select(next, kept, from_spare ? spare : scratch, symbol,
                      AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, codes.count);
    }
    const uint32_t bits = lacked + 1;
    const uint32_t upper = bits & lacked;
    if (upper != 0) {
      AscendC::Or(WithAnyOf(ub, codes, bits), WithAnyOf(ub, codes, upper),
                  WithAnyOf(ub, codes, bits - upper), codes.count / kLaneBits);
    }
  }
  meanwhile.Step();
  AscendC::PipeBarrier<PIPE_V>();
}

struct NothingMeanwhile {
  __aicore__ inline void Step() const {}
};

}  // namespace hans_npu::dense::on_a2::decoding
