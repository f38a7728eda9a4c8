// The decoding kernel's UB.
#pragma once

#include <cstdint>

#include "hans_npu/hans_format.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/hans/a950/registers.h"
#include "op_kernel/hans/decode.h"
#include "op_kernel/hans/ranking.h"

namespace hans_npu::hans::on_a950::decoding {

// What a tile's widths and the counters say about it.
struct Verdict {
  bool valid;
  uint32_t blocks;
};

// A tile's spreads: its widths, and then where each group's block starts.
constexpr uint32_t kTileSpreads = 2 * kSpreadHalves;
// The load of a tile's last mantissas takes a whole register.
template <typename Word>
constexpr uint32_t kMantissaSlot = kTileValues* kLowBytes<Word> + kByteLanes;

using SymbolOfRank = Region<uint8_t, kSymbols, ranking::End>;
using Tail = Region<uint8_t, kTailBytes, SymbolOfRank>;
// Of the tile that is unpacked, and of the one that is inspected.
using Spreads = Region<uint16_t, 2 * kTileSpreads, Tail>;
using Ranks = Region<uint8_t, kTileValues, Spreads>;
using Symbols = Region<uint8_t, kTileValues, Ranks>;
using Payloads = Region<uint8_t, 2 * hans::decoding::kFetchBytes, Symbols>;
using Header = Region<uint64_t, kHeaderBytes / sizeof(uint64_t), Payloads>;
using Tally = Region<uint32_t, 1, Header>;
using Status = Region<int32_t, 1, Tally>;
template <typename Word>
using Mantissas = Region<uint8_t, 2 * kMantissaSlot<Word>, Status>;
template <typename Word>
using Output = Region<Word, 2 * kTileValues, Mantissas<Word>>;

using Memory = Ub<Output<uint32_t>, a950::kUbBudget>;

}  // namespace hans_npu::hans::on_a950::decoding
