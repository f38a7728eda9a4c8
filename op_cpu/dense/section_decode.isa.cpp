#include <cstring>

#include "hans_npu/bytes.h"
#include "op_cpu/dense/group.h"
#include "op_cpu/dense/section.h"

#if defined(HANS_NPU_PATH_AVX2)
#include "op_cpu/dense/narrow_tier_avx2.h"
#endif

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::HANS_NPU_PATH {
namespace {

// The bits of a row's last `count` entries, fewer than a group. The stream may end with them.
uint64_t LastBits(const uint8_t* from, uint32_t count) {
  uint64_t bits = 0;
  for (uint32_t byte = 0; byte < BitRowBytes(count); ++byte) {
    bits |= uint64_t{from[byte]} << (8 * byte);
  }
  return bits & FirstOfGroup(count);
}

template <uint32_t kWidth>
class TierDecoder {
 public:
  explicit TierDecoder(const uint8_t* symbols) {
    std::memcpy(symbols_, symbols, SymbolsOf(kWidth));
  }

  HANS_NPU_INLINE Group Decode(const uint64_t (&bits)[kWidth], const uint8_t*& escaped) const {
    uint64_t escapes = bits[0];
    for (uint32_t bit = 1; bit < kWidth; ++bit) escapes &= bits[bit];
    const Group group = Expand(Symbols(bits), escapes, escaped);
    escaped += __builtin_popcountll(escapes);
    return group;
  }

 private:
  HANS_NPU_INLINE Group Symbols(const uint64_t (&bits)[kWidth]) const {
    if constexpr (kWidth == 1) {
      return Splat(symbols_[0]);
    } else if constexpr (kWidth == 2) {
      const Group below = Select(bits[0], Splat(symbols_[1]), Splat(symbols_[0]));
      return Select(bits[1], Splat(symbols_[2]), below);
    } else {
      Group codes = Splat(0);
      for (uint32_t bit = 0; bit < kWidth; ++bit) {
        codes = Select(bits[bit], Or(codes, Splat(1U << bit)), codes);
      }
      return Lookup(symbols_, codes);
    }
  }

  uint8_t symbols_[1U << kMaxWidth] = {};
};

// Returns how many of `escaped` it used: never more than `entries`, whatever the rows hold.
template <uint32_t kWidth>
uint32_t DecodeTier(const uint8_t* symbols, const uint8_t* rows, uint32_t entries,
                    const uint8_t* escaped, uint8_t* list, Upcoming& upcoming) {
  const TierDecoder<kWidth> decoder(symbols);
  const size_t row_bytes = BitRowBytes(entries);
  const uint8_t* next = escaped;
  Upcoming ahead = upcoming;
#if defined(HANS_NPU_PATH_AVX2)
  if constexpr (kWidth <= 2) {
    const NarrowTierDecoder<kWidth> narrow(symbols);
    constexpr uint32_t kStep = NarrowTierDecoder<kWidth>::kEntries;
    for (; entries >= kStep; entries -= kStep, rows += kStep / 8, list += kStep) {
      for (uint32_t group = 0; group < kStep / kGroupBytes; ++group) ahead.Step();
      narrow.Decode(rows, row_bytes, next, list);
    }
  }
#endif
  uint64_t bits[kWidth];
  for (uint32_t group = 0; group < entries / kGroupBytes; ++group) {
    ahead.Step();
    for (uint32_t bit = 0; bit < kWidth; ++bit) {
      bits[bit] = LoadUnaligned<uint64_t>(rows + bit * row_bytes);
    }
    Store(list, decoder.Decode(bits, next));
    rows += sizeof(uint64_t);
    list += kGroupBytes;
  }
  for (uint32_t bit = 0; bit < kWidth; ++bit) {
    bits[bit] = LastBits(rows + bit * row_bytes, entries % kGroupBytes);
  }
  Store(list, decoder.Decode(bits, next));
  upcoming = ahead;
  return next - escaped;
}

// `from` is the group's place in the first row.
template <uint32_t kLowBits>
HANS_NPU_INLINE void MergeGroup(const uint8_t* from, size_t row_bytes, uint32_t count,
                                uint8_t* to) {
  Group group = Load(to);
  for (uint32_t bit = 0; bit < kLowBits; ++bit, from += row_bytes) {
    const uint64_t bits =
        count == kGroupBytes ? LoadUnaligned<uint64_t>(from) : LastBits(from, count);
    group = Or(group, Select(bits, Splat(1U << bit), Splat(0)));
  }
  Store(to, group);
}

template <uint32_t kLowBits = kMaxLowBits>
void MergeLowBits(uint32_t low_bits, const uint8_t* rows, uint32_t words, uint8_t* plane) {
  if constexpr (kLowBits > 0) {
    if (low_bits < kLowBits) return MergeLowBits<kLowBits - 1>(low_bits, rows, words, plane);
    const size_t whole = RoundDown(words, kGroupBytes);
    for (size_t at = 0; at < whole; at += kGroupBytes) {
      MergeGroup<kLowBits>(rows + at / 8, BitRowBytes(words), kGroupBytes, plane + at);
    }
    MergeGroup<kLowBits>(rows + whole / 8, BitRowBytes(words), words - whole, plane + whole);
  }
}

}  // namespace

bool DecodeTiers(const PlaneCode& code, const uint8_t* table, const Section& section,
                 const uint8_t* from, List& plane, List& spare, Upcoming& upcoming) {
  static constexpr decltype(&DecodeTier<1>) kByWidth[kMaxWidth] = {DecodeTier<1>, DecodeTier<2>,
                                                                   DecodeTier<3>, DecodeTier<4>};
  // The two lists take turns, such that tier 0's is the plane.
  uint8_t* const lists[] = {plane.bytes, spare.bytes};
  const uint8_t* rest = from + section.tier_at[code.tiers];
  if (section.mode == Mode::kTiered) {
    std::memcpy(lists[code.tiers % 2], rest, section.entries[code.tiers]);
  } else {
    std::memset(lists[code.tiers % 2], *rest, section.entries[code.tiers]);
  }
  for (uint32_t tier = code.tiers; tier-- > 0;) {
    const uint32_t escapes = kByWidth[code.width[tier] - 1](
        table + code.symbols_at[tier], from + section.tier_at[tier], section.entries[tier],
        lists[(tier + 1) % 2], lists[tier % 2], upcoming);
    if (escapes != section.entries[tier + 1]) return false;
  }
  MergeLowBits(code.low_bits, from + section.low_bits_at, section.entries[0], plane.bytes);
  return true;
}

}  // namespace hans_npu::cpu::dense::HANS_NPU_PATH
HANS_NPU_PATH_END
