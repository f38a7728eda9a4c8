// Packs and unpacks tiles. A state has up to 24 bits between its shift and its write, so it is
// handled as two 16-bit words. Whether a group is full is as good as random: nothing branches on
// it.
#include "op_cpu/hans/values.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::hans::HANS_NPU_PATH {
namespace {

constexpr size_t kParts = kGroupValues / kLanes;
constexpr uint32_t kLookup16Width = 4;

template <typename Byte>
HANS_NPU_INLINE Byte* Choose(bool condition, Byte* if_true, Byte* if_false) {
  const auto a = reinterpret_cast<uintptr_t>(if_true);
  const auto b = reinterpret_cast<uintptr_t>(if_false);
  return reinterpret_cast<Byte*>(b ^ ((a ^ b) & -uintptr_t{condition}));
}

template <size_t kItemBytes>
uint32_t Pack(const Run tile, const ByteMap& rank_of_symbol, Tail& tail, uint8_t* out) {
  const Table table(rank_of_symbol.data());
  uint16_t widths[kTileGroups] = {};
  uint8_t* block = out;
  for (size_t group = 0; group < tile.groups; ++group) {
    const uint8_t* values = tile.values + group * kGroupValues * kItemBytes;
    uint8_t* mantissa = tile.mantissa + group * kGroupValues * (kItemBytes - 1);
    Prefetch<kGroupValues * kItemBytes>(values, kPrefetchBytes);
    U8 ranks[kParts];
    U8 any{};
    for (size_t part = 0; part < kParts; ++part) {
      ranks[part] = table.Lookup(
          Value<kItemBytes>::Split(values + part * kLanes * kItemBytes,
                                   mantissa + part * kLanes * (kItemBytes - 1), tile.streaming));
      any |= ranks[part];
    }
    const uint32_t width = BitWidth(any);
    const uint32_t bits = tail.counters[group] + width;
    const bool full = bits > kStateBits;
    widths[group] = width;
    tail.counters[group] = bits - full * kStateBits;

    // The high words become the state, unless the low words then overwrite them.
    uint8_t* states = tail.states[group];
    uint8_t* low = Choose(full, block, states);
    block += full * kBlockBytes;
    for (size_t part = 0; part < kParts; ++part) {
      const size_t at = 2 * kLanes * part;
      const Words old = LoadWords(states + at);
      const Words added = JoinBytes(ranks[part], U8{});
      Store(states + at, old.first >> (kStateBits - width));
      Store(states + at + kLanes, old.second >> (kStateBits - width));
      Store(low + at, old.first << width | added.first);
      Store(low + at + kLanes, old.second << width | added.second);
    }
  }
  std::memcpy(block, widths, kWidthsBytes);
  return (block - out) / kBlockBytes;
}

// Groups go last to first like the tiles, so that every address falls steadily.
template <size_t kItemBytes, bool kNarrow>
void Unpack(const Run tile, const ByteMap& symbol_of_rank, const Packing& packing, Tail& tail,
            const uint8_t* block) {
  alignas(kLineBytes) static constexpr uint8_t kZeros[kBlockBytes] = {};
  const Table table(symbol_of_rank.data());
  for (size_t group = tile.groups; group-- > 0;) {
    uint8_t* values = tile.values + group * kGroupValues * kItemBytes;
    const uint8_t* mantissa = tile.mantissa + group * kGroupValues * (kItemBytes - 1);
    const uint32_t width = packing.widths[group];
    const bool full = packing.full[group];
    block -= full * kBlockBytes;
    Prefetch<kGroupValues*(kItemBytes - 1)>(mantissa, -kPrefetchBytes);
    Prefetch<kBlockBytes>(block, -kPrefetchBytes);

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
      const U8 symbols = kNarrow ? Lookup16(symbol_of_rank.data(), ranks) : table.Lookup(ranks);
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

uint32_t PackTile(const Run& tile, const ByteMap& ranks, Tail& tail, uint8_t* out) {
  return (tile.item_bytes == 2 ? Pack<2> : Pack<4>)(tile, ranks, tail, out);
}

void UnpackTile(const Run& tile, const ByteMap& symbols, const Packing& packing, Tail& tail,
                const uint8_t* blocks_end) {
  const auto narrow = tile.item_bytes == 2 ? Unpack<2, true> : Unpack<4, true>;
  const auto wide = tile.item_bytes == 2 ? Unpack<2, false> : Unpack<4, false>;
  const bool is_narrow = kHasByteShuffle && packing.width_bound <= kLookup16Width;
  (is_narrow ? narrow : wide)(tile, symbols, packing, tail, blocks_end);
}

void SplitRaw(const Run& run, uint8_t* symbols) {
  (run.item_bytes == 2 ? Split<2> : Split<4>)(run, symbols);
}

void JoinRaw(const Run& run, const uint8_t* symbols) {
  (run.item_bytes == 2 ? Join<2> : Join<4>)(run, symbols);
}

}  // namespace hans_npu::cpu::hans::HANS_NPU_PATH
HANS_NPU_PATH_END
