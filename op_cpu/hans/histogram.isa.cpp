// Counts symbols. In bf16 and fp32 tensors 16 symbols cover nearly everything, and those are
// counted in registers, several times faster than by incrementing memory.
#include "op_cpu/hans/values.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::hans::HANS_NPU_PATH {
namespace {

constexpr size_t kCommon = 16;
constexpr uint8_t kRare = 0x80;
constexpr uint64_t kSampleValues = 4096;
// Beyond this, counting every symbol singly is faster.
constexpr uint64_t kMostRareInSample = kSampleValues / 128;

// A round adds 2^kLevels vectors, and a batch is as many rounds as a byte can count.
constexpr size_t kLevels = 4;
constexpr size_t kRoundVectors = 1 << kLevels;
constexpr size_t kRoundValues = kRoundVectors * kLanes;
constexpr size_t kBatchRounds = 255;

// Separate tables let equal neighbours count without waiting for each other.
template <size_t kItemBytes>
void CountSingly(const uint8_t* values, uint64_t count, Counts& counts) {
  constexpr size_t kTables = 8;
  uint32_t tables[kTables][kSymbols + kLineBytes / sizeof(uint32_t)] = {};
  const uint8_t* symbols = values + kItemBytes - 1;
  uint64_t at = 0;
  for (; at + kTables <= count; at += kTables) {
    for (size_t table = 0; table < kTables; ++table) {
      ++tables[table][symbols[(at + table) * kItemBytes]];
    }
  }
  for (; at < count; ++at) ++counts[symbols[at * kItemBytes]];
  for (const auto& table : tables) {
    for (size_t symbol = 0; symbol < kSymbols; ++symbol) counts[symbol] += table[symbol];
  }
}

// Counts eight places in each lane, one in each bit, with a tree of carry-save adders.
class BitCounters {
 public:
  // `bit_of_place` is a table for Lookup16.
  HANS_NPU_INLINE void AddRound(const U8* places, const uint8_t* bit_of_place) {
    const U8 carries = Add<kLevels>(places, bit_of_place);
    for (size_t bit = 0; bit < 8; ++bit) overflows_[bit] += U8(U16(carries) >> bit) & 1;
  }

  HANS_NPU_INLINE uint32_t Total(size_t bit) const {
    U8 rest{};
    for (size_t level = kLevels; level-- > 0;) rest += rest + (U8(U16(digits_[level]) >> bit) & 1);
    return (SumOfBytes(overflows_[bit]) << kLevels) + SumOfBytes(rest);
  }

 private:
  // Adds 2^kLevel vectors to the digits below kLevel, and returns what carries out of them.
  template <size_t kLevel>
  HANS_NPU_INLINE U8 Add(const U8* places, const uint8_t* bit_of_place) {
    if constexpr (kLevel == 0) {
      return Lookup16(bit_of_place, *places);
    } else {
      const U8 a = Add<kLevel - 1>(places, bit_of_place);
      const U8 b = Add<kLevel - 1>(places + (1 << (kLevel - 1)), bit_of_place);
      const U8 digit = digits_[kLevel - 1];
      digits_[kLevel - 1] = digit ^ a ^ b;
      return (a & b) | (digit & (a | b));
    }
  }

  static HANS_NPU_INLINE uint32_t SumOfBytes(U8 bytes) {
    const U16 pairs = (U16(bytes) & 0xFF) + (U16(bytes) >> 8);
    uint16_t sum = 0;
    for (size_t lane = 0; lane < kLanes / 2; ++lane) sum += pairs[lane];
    return sum;
  }

  U8 digits_[kLevels] = {};
  U8 overflows_[8] = {};
};

template <size_t kItemBytes>
HANS_NPU_INLINE void CountRare(const uint8_t* values, U8 places, Counts& counts) {
  const auto rare = U64(places & kRare);
  for (size_t eighth = 0; eighth < kLanes / 8; ++eighth) {
    for (uint64_t left = rare[eighth]; left != 0; left &= left - 1) {
      const size_t lane = 8 * eighth + __builtin_ctzll(left) / 8;
      ++counts[values[(lane + 1) * kItemBytes - 1]];
    }
  }
}

// `table` gives each symbol's place among `common`, or kRare.
template <size_t kItemBytes>
void CountBatch(const uint8_t* values, size_t rounds, const SymbolTable& table,
                const ByteMap& common, Counts& counts) {
  static constexpr uint8_t kBitOfPlace[2][kCommon] = {
      {1, 2, 4, 8, 16, 32, 64, 128}, {0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128}};
  constexpr size_t kVectorBytes = kLanes * kItemBytes;
  BitCounters counters[2];
  for (size_t round = 0; round < rounds; ++round, values += kRoundValues * kItemBytes) {
    U8 places[kRoundVectors];
    U8 any{};
    for (size_t index = 0; index < kRoundVectors; ++index) {
      Prefetch<kVectorBytes, Cache::kL2>(values + index * kVectorBytes, 2 * kPrefetchBytes);
      places[index] = table.Lookup(Value<kItemBytes>::Symbols(values + index * kVectorBytes));
      any |= places[index];
    }
    counters[0].AddRound(places, kBitOfPlace[0]);
    counters[1].AddRound(places, kBitOfPlace[1]);
    if (!AnyTopBit(any)) continue;
    for (size_t index = 0; index < kRoundVectors; ++index) {
      if (AnyTopBit(places[index])) {
        CountRare<kItemBytes>(values + index * kVectorBytes, places[index], counts);
      }
    }
  }
  for (size_t place = 0; place < kCommon; ++place) {
    counts[common[place]] += counters[place / 8].Total(place % 8);
  }
}

template <size_t kItemBytes>
void Count(const uint8_t* values, uint64_t count, Counts& counts) {
  if (kShuffleBytes == 0 || count < 4 * kSampleValues) {
    return CountSingly<kItemBytes>(values, count, counts);
  }
  Counts sample{};
  CountSingly<kItemBytes>(values, kSampleValues, sample);
  // A sample sees too few symbols to fill every place, so earlier counts break its ties.
  Counts priority;
  for (size_t symbol = 0; symbol < kSymbols; ++symbol) {
    counts[symbol] += sample[symbol];
    priority[symbol] = (sample[symbol] << 48) + counts[symbol];
  }
  const ByteMap common = SymbolsByRank(priority);
  ByteMap places;
  places.fill(kRare);
  uint64_t rare = kSampleValues;
  for (size_t place = 0; place < kCommon; ++place) {
    places[common[place]] = place;
    rare -= sample[common[place]];
  }

  const SymbolMap map(places, priority);
  const SymbolTable table(map);
  uint64_t at = kSampleValues;
  while (rare <= kMostRareInSample && count - at >= kRoundValues) {
    const uint64_t rounds = Lesser<uint64_t>(kBatchRounds, (count - at) / kRoundValues);
    CountBatch<kItemBytes>(values + at * kItemBytes, rounds, table, common, counts);
    at += rounds * kRoundValues;
  }
  CountSingly<kItemBytes>(values + at * kItemBytes, count - at, counts);
}

}  // namespace

void CountSymbols(const uint8_t* values, uint64_t count, uint32_t item_bytes, Counts& counts) {
  (item_bytes == 2 ? Count<2> : Count<4>)(values, count, counts);
}

}  // namespace hans_npu::cpu::hans::HANS_NPU_PATH
HANS_NPU_PATH_END
