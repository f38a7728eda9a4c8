#include <cstring>

#include "hans_npu/bytes.h"
#include "op_cpu/dense/group.h"
#include "op_cpu/dense/section.h"
#include "op_cpu/dense/translate.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::HANS_NPU_PATH {
namespace {

bool AllEqual(const uint8_t* list, uint32_t entries) {
  const Group first = Splat(list[0]);
  uint32_t at = 0;
  for (; at + kGroupBytes <= entries; at += kGroupBytes) {
    if (~Equal(Load(list + at), first) != 0) return false;
  }
  return (~Equal(Load(list + at), first) & FirstOfGroup(entries - at)) == 0;
}

// Stores the bits of the group at entry `at`, or those of them that a row of `entries` has.
HANS_NPU_INLINE void StoreBits(uint8_t* row, uint32_t at, uint32_t entries, uint64_t bits) {
  if (entries - at >= kGroupBytes) {
    StoreUnaligned(row + at / 8, bits);
  } else {
    bits &= FirstOfGroup(entries - at);
    std::memcpy(row + at / 8, &bits, BitRowBytes(entries - at));
  }
}

void SplitLowBits(uint32_t low_bits, const uint8_t* plane, uint32_t words, uint8_t* rows,
                  uint8_t* cleared) {
  for (uint32_t bit = 0; bit < low_bits; ++bit, rows += BitRowBytes(words)) {
    const Group one = Splat(1U << bit);
    for (uint32_t at = 0; at < words; at += kGroupBytes) {
      StoreBits(rows, at, words, Equal(And(Load(plane + at), one), one));
    }
  }
  const Group high = Splat(0xFFU << low_bits);
  for (uint32_t at = 0; at < words; at += kGroupBytes) {
    Store(cleared + at, And(Load(plane + at), high));
  }
}

// Returns how many entries escape.
template <uint32_t kWidth>
uint32_t EncodeTier(const uint8_t* symbols, const uint8_t* list, uint32_t entries, uint8_t* rows,
                    uint8_t* escaped, Upcoming& upcoming) {
  constexpr uint32_t kSymbols = SymbolsOf(kWidth);
  Group wanted[kSymbols];
  for (uint32_t code = 0; code < kSymbols; ++code) wanted[code] = Splat(symbols[code]);
  const size_t row_bytes = BitRowBytes(entries);
  Upcoming ahead = upcoming;
  uint32_t escapes = 0;
  for (uint32_t at = 0; at < entries; at += kGroupBytes) {
    ahead.Step();
    const Group group = Load(list + at);
    uint64_t unmatched = entries - at >= kGroupBytes ? ~uint64_t{0} : FirstOfGroup(entries - at);
    uint64_t bits[kWidth] = {};
#pragma GCC unroll 16
    for (uint32_t code = 0; code < kSymbols; ++code) {
      const uint64_t matched = Equal(group, wanted[code]) & unmatched;
      unmatched ^= matched;
      for (uint32_t bit = 0; bit < kWidth; ++bit) bits[bit] |= (code >> bit & 1) != 0 ? matched : 0;
    }
    for (uint32_t bit = 0; bit < kWidth; ++bit) {
      StoreBits(rows + bit * row_bytes, at, entries, bits[bit] | unmatched);
    }
    Compress(escaped + escapes, group, unmatched);
    escapes += __builtin_popcountll(unmatched);
  }
  upcoming = ahead;
  return escapes;
}

// Gives up, returning plain, before it would write `words` bytes.
WrittenSection TryTiers(const PlaneCode& code, const uint8_t* table, const uint8_t* list,
                        uint32_t words, uint8_t* to, TierLists& lists, Upcoming& upcoming) {
  static constexpr decltype(&EncodeTier<1>) kByWidth[kMaxWidth] = {EncodeTier<1>, EncodeTier<2>,
                                                                   EncodeTier<3>, EncodeTier<4>};
  const WrittenSection plain = {Mode::kPlain, words};
  const uint32_t low_bits_at = code.tiers * kEscapeCountBytes;
  uint32_t at = low_bits_at + code.low_bits * BitRowBytes(words);
  if (at >= words) return plain;
  if (code.low_bits != 0) {
    SplitLowBits(code.low_bits, list, words, to + low_bits_at, lists.odd.bytes);
    list = lists.odd.bytes;
  }
  uint32_t entries = words;
  for (size_t tier = 0; tier < code.tiers; ++tier) {
    const uint32_t bytes = code.width[tier] * BitRowBytes(entries);
    if (at + bytes >= words) return plain;
    uint8_t* escaped = (tier % 2 == 0 ? lists.even : lists.odd).bytes;
    entries = kByWidth[code.width[tier] - 1](table + code.symbols_at[tier], list, entries, to + at,
                                             escaped, upcoming);
    StoreUnaligned(to + tier * kEscapeCountBytes, static_cast<uint16_t>(entries));
    list = escaped;
    at += bytes;
  }
  const bool constant = entries >= 2 && AllEqual(list, entries);
  const uint32_t rest = constant ? 1 : entries;
  if (at + rest >= words) return plain;
  std::memcpy(to + at, list, rest);
  return {constant ? Mode::kTieredConstantRest : Mode::kTiered, at + rest};
}

}  // namespace

WrittenSection EncodeSection(const PlaneCode& code, const uint8_t* table, const uint8_t* ranks,
                             const List& plane, uint32_t words, uint8_t* to, TierLists& lists,
                             Upcoming& upcoming) {
  if (AllEqual(plane.bytes, words)) {
    *to = plane.bytes[0];
    return {Mode::kConstant, 1};
  }
  const uint8_t* list = plane.bytes;
  if (ranks != nullptr) {
    Translate(ranks, list, words, lists.odd.bytes);
    list = lists.odd.bytes;
  }
  const WrittenSection section = TryTiers(code, table, list, words, to, lists, upcoming);
  if (section.mode == Mode::kPlain) std::memcpy(to, plane.bytes, words);
  return section;
}

}  // namespace hans_npu::cpu::dense::HANS_NPU_PATH
HANS_NPU_PATH_END
