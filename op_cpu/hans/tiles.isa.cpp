// Packs and unpacks tiles. A state has up to 24 bits between its shift and its write, so it is
// handled as two 16-bit words. Nothing branches on whether a group is full, which is near random.
#include "op_cpu/hans/values.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::hans::HANS_NPU_PATH {
namespace {

constexpr size_t kParts = kGroupValues / kLanes;
constexpr uint32_t kLookup16Width = 4;

// `condition` is 0 or 1.
template <typename Byte>
HANS_NPU_INLINE Byte* Choose(uintptr_t condition, Byte* if_true, Byte* if_false) {
  const auto a = reinterpret_cast<uintptr_t>(if_true);
  const auto b = reinterpret_cast<uintptr_t>(if_false);
  return reinterpret_cast<Byte*>(b ^ ((a ^ b) & -condition));
}

// The next tile is fetched half while this one is ranked, and half while it is packed.
template <size_t kItemBytes>
HANS_NPU_INLINE void PrefetchNextTile(const Run& tile, size_t step) {
  constexpr size_t kStepBytes = kGroupValues * kItemBytes / 2;
  Prefetch<kStepBytes, Cache::kL2>(tile.values, kTileValues * kItemBytes + step * kStepBytes);
}

// Writes a tile's mantissa and ranks, and the union of each group's ranks to a vector of `any`.
template <size_t kItemBytes>
HANS_NPU_INLINE void Rank(const Run& tile, const SymbolMap& rank_of_symbol, uint8_t* ranks,
                          U8* any) {
  constexpr size_t kGroupBytes = kGroupValues * kItemBytes;
  constexpr size_t kGroupsAhead = 4;
  const SymbolTable table(rank_of_symbol);
  for (size_t group = 0; group < tile.groups; ++group) {
    PrefetchNextTile<kItemBytes>(tile, group);
    Prefetch<kGroupBytes, Cache::kL1>(tile.values, (group + kGroupsAhead) * kGroupBytes);
    U8 bits{};
    for (size_t part = 0; part < kParts; ++part) {
      const size_t at = group * kGroupValues + part * kLanes;
      const U8 found = table.Lookup(Value<kItemBytes>::Split(
          tile.values + at * kItemBytes, tile.mantissa + at * (kItemBytes - 1), tile.streaming));
      Store(ranks + at, found);
      bits |= found;
    }
    any[group] = bits;
  }
}

// Halves the vectors of `any` until each group is one byte: far cheaper than reducing each alone.
HANS_NPU_INLINE void FindWidths(U8* any, size_t groups, uint16_t* widths) {
  for (size_t group = groups; group < kTileGroups; ++group) any[group] = U8{};
  for (size_t vectors = kTileGroups / 2; vectors >= kParts; vectors /= 2) {
    for (size_t index = 0; index < vectors; ++index) {
      const auto first = U16(any[2 * index]);
      const auto second = U16(any[2 * index + 1]);
      any[index] = HighBytes({first | first << 8, second | second << 8});
    }
  }
  for (size_t part = 0; part < kParts; ++part) {
    U8 width = U8{} + 1;
    // A true comparison is -1.
    for (uint8_t power = 2; power != 0; power *= 2) width -= U8(any[part] >= power);
    const Words words = JoinBytes(width, U8{});
    Store(widths + part * kLanes, words.first);
    Store(widths + part * kLanes + kLanes / 2, words.second);
  }
  for (size_t group = groups; group < kTileGroups; ++group) widths[group] = 0;
}

template <size_t kItemBytes>
uint64_t Pack(const Run tile, const SymbolMap& rank_of_symbol, Tail& tail, Bytes slot,
              uint64_t used) {
  alignas(kLineBytes) uint8_t ranks[kTileValues];
  U8 any[kTileGroups];
  Packing packing;
  Rank<kItemBytes>(tile, rank_of_symbol, ranks, any);
  FindWidths(any, tile.groups, packing.widths);

  uint32_t full_groups = 0;
  for (size_t group = 0; group < kTileGroups; ++group) {
    packing.full[group] = tail.counters[group] + packing.widths[group] > int32_t{kStateBits};
    full_groups += packing.full[group];
  }
  if (!TileFits(used, full_groups, slot.size)) return 0;
  for (size_t group = 0; group < kTileGroups; ++group) {
    tail.counters[group] += packing.widths[group] - packing.full[group] * int32_t{kStateBits};
  }

  uint8_t* block = slot.data + used;
  for (size_t group = 0; group < tile.groups; ++group) {
    PrefetchNextTile<kItemBytes>(tile, kTileGroups + group);
    Prefetch<kLineBytes, Cache::kL2>(slot.data + used, 2 * kPrefetchBytes + group * kLineBytes);
    const uint32_t width = packing.widths[group];
    // The high words become the state, unless the low words then overwrite them.
    uint8_t* states = tail.states[group];
    uint8_t* low = Choose(packing.full[group], block, states);
    block += packing.full[group] * kBlockBytes;
    for (size_t part = 0; part < kParts; ++part) {
      const size_t at = 2 * kLanes * part;
      const Words old = LoadWords(states + at);
      const Words added = LoadWidened(ranks + group * kGroupValues + part * kLanes);
      Store(states + at, old.first >> (kStateBits - width));
      Store(states + at + kLanes, old.second >> (kStateBits - width));
      Store(low + at, old.first << width | added.first);
      Store(low + at + kLanes, old.second << width | added.second);
    }
  }
  std::memcpy(block, packing.widths, kWidthsBytes);
  return TileBytes(full_groups);
}

// Groups go last to first like the tiles, so that every address falls steadily.
template <size_t kItemBytes>
void Unpack(const Run tile, const ByteMap& symbol_of_rank, const Packing& packing, Tail& tail,
            const uint8_t* block) {
  alignas(kLineBytes) static constexpr uint8_t kZeros[kBlockBytes] = {};
  const Table table(symbol_of_rank.data());
  for (size_t group = tile.groups; group-- > 0;) {
    uint8_t* values = tile.values + group * kGroupValues * kItemBytes;
    const uint8_t* mantissa = tile.mantissa + group * kGroupValues * (kItemBytes - 1);
    const uint32_t width = packing.widths[group];
    const size_t full = packing.full[group];
    block -= full * kBlockBytes;
    Prefetch<kGroupValues*(kItemBytes - 1), Cache::kL1>(mantissa, -kPrefetchBytes);
    Prefetch<kBlockBytes, Cache::kL1>(block, -kPrefetchBytes);

    uint8_t* states = tail.states[group];
    const uint8_t* low_words = Choose<const uint8_t>(full, block, states);
    const uint8_t* high_words = Choose<const uint8_t>(full, states, kZeros);
    const auto mask = static_cast<uint8_t>((1U << width) - 1);
    for (size_t part = 0; part < kParts; ++part) {
      const size_t at = 2 * kLanes * part;
      const Words low = LoadWords(low_words + at);
      const Words high = LoadWords(high_words + at);
      Store(states + at, low.first >> width | high.first << (kStateBits - width));
      Store(states + at + kLanes, low.second >> width | high.second << (kStateBits - width));
      const U8 ranks = LowBytes(low) & mask;
      const bool narrow = kShuffleBytes == 16 && width <= kLookup16Width;
      const U8 symbols = narrow ? Lookup16(symbol_of_rank.data(), ranks) : table.Lookup(ranks);
      Value<kItemBytes>::Join(mantissa + part * kLanes * (kItemBytes - 1), symbols,
                              values + part * kLanes * kItemBytes, tile.streaming);
    }
  }
}

template <size_t kItemBytes>
void Split(const Run run, uint8_t* symbols) {
  for (uint64_t at = 0; at < run.groups * kGroupValues; at += kLanes) {
    Store(symbols + at,
          Value<kItemBytes>::Split(run.values + at * kItemBytes,
                                   run.mantissa + at * (kItemBytes - 1), run.streaming));
  }
}

template <size_t kItemBytes>
void Join(const Run run, const uint8_t* symbols) {
  for (uint64_t at = 0; at < run.groups * kGroupValues; at += kLanes) {
    Value<kItemBytes>::Join(run.mantissa + at * (kItemBytes - 1), Load(symbols + at),
                            run.values + at * kItemBytes, run.streaming);
  }
}

}  // namespace

uint64_t PackTile(const Run& tile, const SymbolMap& ranks, Tail& tail, Bytes slot, uint64_t used) {
  return (tile.item_bytes == 2 ? Pack<2> : Pack<4>)(tile, ranks, tail, slot, used);
}

void UnpackTile(const Run& tile, const ByteMap& symbols, const Packing& packing, Tail& tail,
                const uint8_t* blocks_end) {
  (tile.item_bytes == 2 ? Unpack<2> : Unpack<4>)(tile, symbols, packing, tail, blocks_end);
}

void MoveDown(Bytes blocks, uint8_t* to, bool streaming) {
  for (size_t at = 0; at < blocks.size; at += kLanes)
    Put(to + at, Load(blocks.data + at), streaming);
}

void SplitRaw(const Run& run, uint8_t* symbols) {
  (run.item_bytes == 2 ? Split<2> : Split<4>)(run, symbols);
}

void JoinRaw(const Run& run, const uint8_t* symbols) {
  (run.item_bytes == 2 ? Join<2> : Join<4>)(run, symbols);
}

}  // namespace hans_npu::cpu::hans::HANS_NPU_PATH
HANS_NPU_PATH_END
