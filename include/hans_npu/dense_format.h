// The dense stream, for the CPU codec, tiling and kernels alike. docs/dense-format.md specifies it.
//
// The parsers take any `Source` that yields a byte for source[position]: a host or a GM pointer.
#pragma once

#include <cstdint>

#include "hans_npu/integer.h"
#include "hans_npu/portable.h"

namespace hans_npu::dense {

constexpr uint32_t kMagic = 0x44534E48;  // "HNSD"
// A stream has version 2 only if it has an alphabet, so that all others open in every release.
constexpr uint32_t kVersion = 1;
constexpr uint32_t kAlphabetVersion = 2;
constexpr uint32_t kHeaderBytes = 16;
constexpr uint32_t kVersionAt = 4;
constexpr uint32_t kWordBytesAt = 5;
constexpr uint32_t kArrangementAt = 6;
constexpr uint32_t kReservedAt = 7;
constexpr uint32_t kCountAt = 8;

constexpr uint32_t kBlockWords = 16384;
constexpr uint32_t kMaxPlanes = 8;
constexpr uint32_t kMaxTiers = 7;
constexpr uint32_t kMaxWidth = 4;
constexpr uint32_t kMaxLowBits = 7;
constexpr uint32_t kEscapeCountBytes = 2;

constexpr uint32_t kAlphabetBytes = 256;

constexpr uint32_t kPeriodStep = 64;
constexpr uint32_t kMaxPeriod = 8192;
// The longest that a table can be, and so the size of a table outside a stream.
constexpr uint32_t kTableBytes = 1 + kMaxPlanes * (1 + kMaxTiers * (1U << kMaxWidth)) + kMaxPeriod;

constexpr uint32_t kEntryBytes = 8;
constexpr uint32_t kEndBits = 48;
constexpr uint32_t kModeBits = 2;
constexpr uint64_t kMaxWords = uint64_t{1} << 44;

// How a word's bits are dealt into byte planes.
enum class Arrangement : uint32_t { kBytes = 0, kMiniFloat = 1, kHalf = 2, kWideFloat = 3 };

struct Layout {
  uint32_t word_bytes;
  Arrangement arrangement;
};

HANS_NPU_SHARED bool IsValid(const Layout& layout) {
  const uint32_t bytes = layout.word_bytes;
  const bool wide = bytes == 2 || bytes == 4 || bytes == 8;
  switch (layout.arrangement) {
    case Arrangement::kBytes:
      return bytes == 1 || wide;
    case Arrangement::kMiniFloat:
      return bytes == 1;
    case Arrangement::kHalf:
      return bytes == 2;
    case Arrangement::kWideFloat:
      return wide;
  }
  return false;
}

HANS_NPU_SHARED bool HasOffsets(Arrangement arrangement) {
  return arrangement == Arrangement::kHalf || arrangement == Arrangement::kWideFloat;
}

// An offset counts eighths of a binade; this shift lines it up with a word's top 16 bits.
constexpr uint32_t kOffsetFractionBits = 3;
HANS_NPU_SHARED uint32_t OffsetShift(Arrangement arrangement) {
  return (arrangement == Arrangement::kHalf ? 10 : 7) - kOffsetFractionBits;
}

template <typename Source>
HANS_NPU_SHARED uint64_t ReadLittle(Source source, uint64_t at, uint32_t bytes) {
  uint64_t value = 0;
  for (uint32_t byte = 0; byte < bytes; ++byte) {
    value |= static_cast<uint64_t>(source[at + byte]) << (8 * byte);
  }
  return value;
}

// The header's first eight bytes; the word count is the other eight.
HANS_NPU_SHARED uint64_t Signature(const Layout& layout, bool has_alphabet = false) {
  return kMagic | uint64_t{has_alphabet ? kAlphabetVersion : kVersion} << (8 * kVersionAt) |
         uint64_t{layout.word_bytes} << (8 * kWordBytesAt) |
         static_cast<uint64_t>(layout.arrangement) << (8 * kArrangementAt);
}

// Of a stream whose header is whole. Its signature must then be checked.
template <typename Source>
HANS_NPU_SHARED bool StreamHasAlphabet(Source header, const Layout& layout) {
  return !HasOffsets(layout.arrangement) && header[kVersionAt] == kAlphabetVersion;
}

// A tier's code with every bit set is the escape, and each code below it has a symbol.
HANS_NPU_SHARED uint32_t SymbolsOf(uint32_t width) { return (1U << width) - 1; }

struct PlaneCode {
  uint32_t low_bits;
  uint32_t tiers;
  uint32_t width[kMaxTiers];
  uint32_t symbols_at[kMaxTiers];  // In the table's bytes.
};

struct Table {
  uint32_t period;  // 0 where one offset serves every word.
  uint32_t offsets_at;
  uint32_t alphabet_at;  // 0 where there is none.
  uint32_t bytes;
  PlaneCode planes[kMaxPlanes];
};

// Any bytes are a table. None from `limit` on is read: if table.bytes exceeds it, they ran out.
template <typename Source>
HANS_NPU_SHARED void ParseTable(Source source, uint64_t limit, const Layout& layout, Table& table) {
  uint32_t at = 0;
  table.period = 0;
  if (HasOffsets(layout.arrangement)) {
    table.period = Lesser<uint32_t>((limit > 0 ? source[0] : 0) * kPeriodStep, kMaxPeriod);
    at = 1;
  }
  for (uint32_t plane = 0; plane < layout.word_bytes; ++plane) {
    PlaneCode& code = table.planes[plane];
    const uint32_t shape = at < limit ? source[at] : 0;
    ++at;
    code.low_bits = shape & kMaxLowBits;
    code.tiers = (shape >> 4) & kMaxTiers;
    for (uint32_t tier = 0; tier < code.tiers; ++tier) {
      code.width[tier] = (at < limit ? source[at] : 0) % kMaxWidth + 1;
      code.symbols_at[tier] = at + 1;
      at += 1 + SymbolsOf(code.width[tier]);
    }
  }
  table.offsets_at = at;
  table.alphabet_at = 0;
  table.bytes = at + (HasOffsets(layout.arrangement) ? Greater<uint32_t>(table.period, 1) : 0);
}

// An alphabet lists the byte of each rank. Tiered sections then hold ranks, and not bytes.
HANS_NPU_SHARED void AddAlphabet(Table& table) {
  table.alphabet_at = table.bytes;
  table.bytes += kAlphabetBytes;
}

// Outside a stream, a parsed table has an alphabet if all 256 bytes follow it, in any order.
template <typename Source>
HANS_NPU_SHARED bool AlphabetFollows(Source source, uint64_t limit, const Layout& layout,
                                     const Table& table) {
  if (HasOffsets(layout.arrangement) || table.bytes + kAlphabetBytes > limit) return false;
  uint64_t seen[kAlphabetBytes / 64] = {};
  for (uint32_t rank = 0; rank < kAlphabetBytes; ++rank) {
    const uint32_t byte = source[table.bytes + rank];
    if ((seen[byte / 64] >> (byte % 64) & 1) != 0) return false;
    seen[byte / 64] |= uint64_t{1} << (byte % 64);
  }
  return true;
}

HANS_NPU_SHARED uint64_t BlockCount(uint64_t words) { return CeilDiv(words, kBlockWords); }

HANS_NPU_SHARED uint32_t WordsInBlock(uint64_t words, uint64_t block) {
  return static_cast<uint32_t>(Lesser<uint64_t>(kBlockWords, words - block * kBlockWords));
}

HANS_NPU_SHARED uint32_t IndexAt(uint32_t table_bytes) {
  return RoundUp(kHeaderBytes + table_bytes, kEntryBytes);
}

HANS_NPU_SHARED uint64_t BlocksAt(uint32_t table_bytes, uint64_t words) {
  return IndexAt(table_bytes) + BlockCount(words) * kEntryBytes;
}

// No stream of `words` is longer, whatever the data and the table.
HANS_NPU_SHARED uint64_t StreamBound(const Layout& layout, uint64_t words) {
  return BlocksAt(kTableBytes, words) + words * layout.word_bytes;
}

// How one plane of one block is stored.
enum class Mode : uint32_t { kPlain = 0, kConstant = 1, kTiered = 2, kTieredConstantRest = 3 };

// An index entry: where its block ends, counted from the first block, and each plane's mode.
HANS_NPU_SHARED uint64_t EndOf(uint64_t entry) { return entry & ((uint64_t{1} << kEndBits) - 1); }

HANS_NPU_SHARED Mode ModeOf(uint64_t entry, uint32_t plane) {
  return static_cast<Mode>((entry >> (kEndBits + kModeBits * plane)) & ((1U << kModeBits) - 1));
}

HANS_NPU_SHARED uint64_t ModeField(Mode mode, uint32_t plane) {
  return static_cast<uint64_t>(mode) << (kEndBits + kModeBits * plane);
}

HANS_NPU_SHARED uint32_t BitRowBytes(uint32_t entries) { return (entries + 7) / 8; }

// Where the parts of one plane of one block lie, counted from the start of its section.
struct Section {
  Mode mode;
  uint32_t bytes;
  // The fields below describe the tiered modes only. The rest counts as one more tier.
  uint32_t low_bits_at;
  uint32_t entries[kMaxTiers + 1];
  uint32_t tier_at[kMaxTiers + 1];
};

// Completes a tiered section whose mode and entries are set.
HANS_NPU_SHARED void PlaceTiers(const PlaneCode& code, Section& section) {
  section.low_bits_at = code.tiers * kEscapeCountBytes;
  uint32_t at = section.low_bits_at + code.low_bits * BitRowBytes(section.entries[0]);
  for (uint32_t tier = 0; tier < code.tiers; ++tier) {
    section.tier_at[tier] = at;
    at += code.width[tier] * BitRowBytes(section.entries[tier]);
  }
  section.tier_at[code.tiers] = at;
  section.bytes = at + (section.mode == Mode::kTiered ? section.entries[code.tiers] : 1);
}

// False if no encoder wrote the section at `source`, of which `limit` bytes may be read. A decoder
// must still check that each tier holds as many escapes as the next has entries.
template <typename Source>
HANS_NPU_SHARED bool ParseSection(Source source, uint32_t limit, uint32_t words,
                                  const PlaneCode& code, Mode mode, Section& section) {
  section.mode = mode;
  if (mode == Mode::kPlain || mode == Mode::kConstant) {
    section.bytes = mode == Mode::kPlain ? words : 1;
    return section.bytes <= limit;
  }
  if (code.tiers * kEscapeCountBytes > limit) return false;
  section.entries[0] = words;
  for (uint32_t tier = 0; tier < code.tiers; ++tier) {
    const uint32_t at = tier * kEscapeCountBytes;
    section.entries[tier + 1] = static_cast<uint32_t>(ReadLittle(source, at, kEscapeCountBytes));
    if (section.entries[tier + 1] > section.entries[tier]) return false;
  }
  PlaceTiers(code, section);
  return section.bytes < words && section.bytes <= limit;
}

}  // namespace hans_npu::dense
