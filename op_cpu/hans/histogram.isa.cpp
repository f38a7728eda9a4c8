// Counts symbols. In bf16 and fp32 tensors 16 symbols cover nearly everything, and those are
// counted in registers, several times faster than by incrementing memory.
#include "op_cpu/hans/values.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::hans::HANS_NPU_PATH {
namespace {

constexpr size_t kCommon = 16;
constexpr uint8_t kRare = 0x80;
constexpr uint64_t kSampleValues = 4096;
// With more rare symbols than one in four vectors, counting them all singly is faster.
constexpr uint64_t kMostRareInSample = kSampleValues / (4 * kLanes);

// Counters are nibbles, which empty into bytes, which empty into the totals.
constexpr size_t kNibbleVectors = 15;
constexpr size_t kNibbleRounds = 17;
constexpr size_t kBatchValues = kNibbleRounds * kNibbleVectors * kLanes;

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

// `table` gives each symbol's place among `common`, or kRare.
template <size_t kItemBytes>
void CountBatch(const uint8_t* values, const Table& table, const ByteMap& common, Counts& counts) {
  // Read from 2p entries before the middle, this adds places 2p and 2p + 1 to a nibble each.
  static constexpr uint8_t kNibbles[2 * kCommon] = {0, 0, 0, 0, 0, 0, 0, 0,    0,
                                                    0, 0, 0, 0, 0, 0, 0, 0x01, 0x10};
  U8 bytes[kCommon] = {};
  for (size_t round = 0; round < kNibbleRounds; ++round) {
    U8 places[kNibbleVectors];
    U8 any{};
    for (size_t index = 0; index < kNibbleVectors; ++index) {
      const uint8_t* from = values + index * kLanes * kItemBytes;
      Prefetch<kLanes * kItemBytes>(from, 2 * kPrefetchBytes);
      places[index] = table.Lookup(Value<kItemBytes>::Symbols(from));
      any |= places[index];
    }
    for (size_t place = 0; place < kCommon; place += 2) {
      U8 nibbles{};
      for (const U8& vector : places) nibbles += Lookup16(kNibbles + kCommon - place, vector);
      bytes[place] += nibbles & 0x0F;
      bytes[place + 1] += nibbles >> 4;
    }
    for (size_t index = 0; AnyTopBit(any) && index < kNibbleVectors; ++index) {
      if (!AnyTopBit(places[index])) continue;
      for (size_t lane = 0; lane < kLanes; ++lane) {
        if (places[index][lane] != kRare) continue;
        ++counts[values[(index * kLanes + lane + 1) * kItemBytes - 1]];
      }
    }
    values += kNibbleVectors * kLanes * kItemBytes;
  }
  for (size_t place = 0; place < kCommon; ++place) {
    const U16 pairs = (U16(bytes[place]) & 0xFF) + (U16(bytes[place]) >> 8);
    uint16_t sum = 0;
    for (size_t lane = 0; lane < kLanes / 2; ++lane) sum += pairs[lane];
    counts[common[place]] += sum;
  }
}

template <size_t kItemBytes>
void Count(const uint8_t* values, uint64_t count, Counts& counts) {
  if (!kHasByteShuffle || count < kSampleValues + kBatchValues) {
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

  const Table table(places.data());
  uint64_t at = kSampleValues;
  for (; rare <= kMostRareInSample && at + kBatchValues <= count; at += kBatchValues) {
    CountBatch<kItemBytes>(values + at * kItemBytes, table, common, counts);
  }
  CountSingly<kItemBytes>(values + at * kItemBytes, count - at, counts);
}

}  // namespace

void CountSymbols(const uint8_t* values, uint64_t count, uint32_t item_bytes, Counts& counts) {
  (item_bytes == 2 ? Count<2> : Count<4>)(values, count, counts);
}

}  // namespace hans_npu::cpu::hans::HANS_NPU_PATH
HANS_NPU_PATH_END
