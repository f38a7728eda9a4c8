// The HANS stream (docs/hans-format.md): its constants, how it is split over cores, and its sizes.
#pragma once

#include <cstdint>

#include "hans_npu/integer.h"
#include "hans_npu/portable.h"

namespace hans_npu::hans {

constexpr uint32_t kSymbols = 256;
constexpr uint32_t kMaxWidth = 8;
// The largest count whose bits, read as a float, are finite: the chip sorts counts as floats.
constexpr uint32_t kMaxCount = 0x7F7FFFFF;

constexpr uint32_t kGroupValues = 64;
constexpr uint32_t kTileGroups = 64;
constexpr uint32_t kTileValues = kTileGroups * kGroupValues;
constexpr uint32_t kStateBits = 16;

// A payload is, per tile, a block for each full group and then the widths; and last the tail.
constexpr uint32_t kBlockBytes = kGroupValues * sizeof(uint16_t);
constexpr uint32_t kWidthsBytes = kTileGroups * sizeof(uint16_t);
constexpr uint32_t kStatesBytes = kTileValues * sizeof(uint16_t);
constexpr uint32_t kCountersBytes = kTileGroups * sizeof(int32_t);
constexpr uint32_t kTailBytes = kStatesBytes + kCountersBytes;
// The vendor's test for a full slot counts the widths at twice their size.
constexpr uint32_t kSlotSlackBytes = kWidthsBytes;

constexpr uint32_t kMaxCores = 56;
constexpr uint32_t kMinCoreValues = 32768;
// The fewest vector cores of any A2, so that the vendor's decoder reads the stream on all of them.
constexpr uint32_t kPortableCores = 40;

constexpr uint32_t kHeaderWords = 128;
constexpr uint32_t kHeaderBytes = kHeaderWords * sizeof(int32_t);
constexpr uint32_t kMagicPerCore = 12138;
constexpr uint32_t kMaxHeaderWord = 0x7FFFFFFF;

constexpr uint32_t kMagicWord = 0;
constexpr uint32_t kCoresWord = 1;
constexpr uint32_t kGroupsWord = 2;
constexpr uint32_t kFixedGroupsWord = 3;
constexpr uint32_t kVarGroupsWord = 4;
constexpr uint32_t kOverflowWord = 5;      // 1 if what spilled did not fit in var.
constexpr uint32_t kPayloadBytesWord = 8;  // One per core from here.
constexpr uint32_t kSpilledWord = 64;      // One per core from here.

// Wherever a function takes `values`, that is the count before padding.
HANS_NPU_SHARED uint64_t Groups(uint64_t values) { return CeilDiv(values, kGroupValues); }

HANS_NPU_SHARED uint64_t PaddedValues(uint64_t values) { return Groups(values) * kGroupValues; }

HANS_NPU_SHARED uint64_t MantissaBytes(uint64_t values, uint32_t item_bytes) {
  return PaddedValues(values) * (item_bytes - 1);
}

// The cores of the stream that a chip with this many vector cores writes.
HANS_NPU_SHARED uint32_t StreamCores(uint64_t values, uint32_t vector_cores) {
  const uint64_t most = vector_cores < kMaxCores ? vector_cores : kMaxCores;
  return static_cast<uint32_t>(
      Greater<uint64_t>(1, Lesser<uint64_t>(PaddedValues(values) / kMinCoreValues, most)));
}

// Groups and room are shared out alike: equal parts, and the remainder to the last core.
HANS_NPU_SHARED uint64_t ShareStart(uint64_t total, uint32_t cores, uint32_t core) {
  return total / cores * core;
}

HANS_NPU_SHARED uint64_t ShareSize(uint64_t total, uint32_t cores, uint32_t core) {
  return total / cores + (core + 1 == cores ? total % cores : 0);
}

HANS_NPU_SHARED uint64_t FirstGroup(uint64_t values, uint32_t cores, uint32_t core) {
  return ShareStart(Groups(values), cores, core);
}

HANS_NPU_SHARED uint64_t CoreGroups(uint64_t values, uint32_t cores, uint32_t core) {
  return ShareSize(Groups(values), cores, core);
}

HANS_NPU_SHARED uint64_t ReshuffRoom(uint64_t values, uint32_t cores) {
  return PaddedValues(values) + Groups(values) + uint64_t{kTailBytes} * cores;
}

// The bytes that the encoder divides into slots. `fixed_bytes` is at least kHeaderBytes.
HANS_NPU_SHARED uint64_t Room(uint64_t values, uint32_t cores, uint64_t fixed_bytes, bool reshuff) {
  return reshuff ? ReshuffRoom(values, cores) : fixed_bytes - kHeaderBytes;
}

// From the start of `fixed`. With reshuff, payloads end up back to back instead.
HANS_NPU_SHARED uint64_t SlotOffset(uint64_t room, uint32_t cores, uint32_t core) {
  return kHeaderBytes + ShareStart(room, cores, core);
}

HANS_NPU_SHARED uint64_t SlotBytes(uint64_t room, uint32_t cores, uint32_t core) {
  return ShareSize(room, cores, core);
}

HANS_NPU_SHARED uint64_t TileBytes(uint64_t full_groups) {
  return full_groups * kBlockBytes + kWidthsBytes;
}

// Whether a tile joins the `used` bytes of a slot, or spills along with all later ones.
HANS_NPU_SHARED bool TileFits(uint64_t used, uint32_t full_groups, uint64_t slot_bytes) {
  return used + TileBytes(full_groups) + kSlotSlackBytes + kTailBytes <= slot_bytes;
}

// The blocks that one of a core's 64 counters yields over `tiles` tiles at the largest width.
HANS_NPU_SHARED uint64_t MaxBlocks(uint64_t tiles) {
  return tiles == 0 ? 0 : (tiles * kMaxWidth - 1) / kStateBits;
}

// The payload of `groups` groups that all have the largest width.
HANS_NPU_SHARED uint64_t MaxPayloadBytes(uint64_t groups) {
  const uint64_t whole = groups / kTileGroups;
  const uint64_t rest = groups % kTileGroups;
  const uint64_t blocks = rest * MaxBlocks(whole + 1) + (kTileGroups - rest) * MaxBlocks(whole);
  return blocks * kBlockBytes + CeilDiv(groups, kTileGroups) * kWidthsBytes + kTailBytes;
}

HANS_NPU_SHARED uint64_t SpillFreeSlotBytes(uint64_t groups) {
  return MaxPayloadBytes(groups) + kSlotSlackBytes;
}

// With reshuff, the least that the encoder accepts. Without, enough that nothing can spill, and
// never less than the vendor's encoder asks for.
HANS_NPU_SHARED uint64_t FixedBytes(uint64_t values, uint32_t cores, bool reshuff) {
  const uint64_t spill_free = cores * SpillFreeSlotBytes(CoreGroups(values, cores, cores - 1));
  return kHeaderBytes + Greater<uint64_t>(ReshuffRoom(values, cores), reshuff ? 0 : spill_free);
}

// The most symbols that a core with this slot can spill.
HANS_NPU_SHARED uint64_t MaxSpilled(uint64_t groups, uint64_t slot_bytes) {
  if (SpillFreeSlotBytes(groups) <= slot_bytes) return 0;
  uint64_t fitting = 0;
  for (uint64_t too_many = CeilDiv(groups, kTileGroups); fitting + 1 < too_many;) {
    const uint64_t tiles = (fitting + too_many) / 2;
    if (SpillFreeSlotBytes(tiles * kTileGroups) <= slot_bytes) {
      fitting = tiles;
    } else {
      too_many = tiles;
    }
  }
  return (groups - fitting * kTileGroups) * kGroupValues;
}

// The most that any input can spill to `var`.
HANS_NPU_SHARED uint64_t MaxVarBytes(uint64_t values, uint32_t cores, uint64_t room) {
  const uint32_t last = cores - 1;
  return last * MaxSpilled(CoreGroups(values, cores, 0), SlotBytes(room, cores, 0)) +
         MaxSpilled(CoreGroups(values, cores, last), SlotBytes(room, cores, last));
}

// Whether every header word stays below 2^31, whatever the values are.
HANS_NPU_SHARED bool FitsHeader(uint64_t values, uint32_t cores) {
  return Groups(values) <= kMaxHeaderWord &&
         MaxPayloadBytes(CoreGroups(values, cores, cores - 1)) <= kMaxHeaderWord;
}

enum class HeaderFault : uint32_t {
  kNone,
  kCores,     // No chip splits this many values that way.
  kMagic,     // Not kMagicPerCore times the cores.
  kOverflow,  // The encoder ran out of var.
  kGroups,    // The stream is of another number of values.
  kSpilled,   // A core's count of spilled symbols is impossible, or the totals disagree.
  kPayload,   // A core's payload size is impossible.
  kFixed,     // A payload lies outside its slot or outside fixed.
  kVar,       // The spilled symbols lie outside var.
};

// Everything that a decoder can check before it reads a payload. `words[i]` gives header word i,
// and `fixed_bytes` is at least kHeaderBytes. After kNone, every payload and every spill lies
// inside its buffer, and a core that kept any group has a tail and room for its widths.
template <typename Words>
HANS_NPU_SHARED HeaderFault CheckHeader(const Words& words, uint64_t values, uint64_t fixed_bytes,
                                        uint64_t var_bytes, bool reshuff) {
  const auto cores = static_cast<uint32_t>(words[kCoresWord]);
  if (cores < 1 || cores > kMaxCores) return HeaderFault::kCores;
  if (static_cast<uint32_t>(words[kMagicWord]) != kMagicPerCore * cores) return HeaderFault::kMagic;
  if (words[kOverflowWord] != 0) return HeaderFault::kOverflow;
  if (static_cast<uint32_t>(words[kGroupsWord]) != Groups(values)) return HeaderFault::kGroups;
  if (cores != StreamCores(values, cores)) return HeaderFault::kCores;

  const uint64_t room = fixed_bytes - kHeaderBytes;
  uint64_t all_payloads = 0;
  uint64_t all_spilled = 0;
  for (uint32_t core = 0; core < cores; ++core) {
    const uint64_t payload = static_cast<uint32_t>(words[kPayloadBytesWord + core]);
    const uint64_t spilled = static_cast<uint32_t>(words[kSpilledWord + core]);
    const uint64_t core_values = CoreGroups(values, cores, core) * kGroupValues;
    if (spilled > core_values) return HeaderFault::kSpilled;
    const uint64_t kept = core_values - spilled;
    if (spilled != 0 && kept % kTileValues != 0) return HeaderFault::kSpilled;
    if (payload != 0 || kept != 0) {
      const uint64_t least = CeilDiv(kept, kTileValues) * kWidthsBytes + kTailBytes;
      const uint64_t most = MaxPayloadBytes(kept / kGroupValues);
      if (payload < least || payload > most || payload % kBlockBytes != 0) {
        return HeaderFault::kPayload;
      }
    }
    if (!reshuff && payload > SlotBytes(room, cores, core)) return HeaderFault::kFixed;
    all_payloads += payload;
    all_spilled += spilled;
  }
  const uint64_t var_groups = all_spilled / kGroupValues;
  if (static_cast<uint32_t>(words[kVarGroupsWord]) != var_groups ||
      static_cast<uint32_t>(words[kFixedGroupsWord]) != Groups(values) - var_groups) {
    return HeaderFault::kSpilled;
  }
  if (all_payloads > room) return HeaderFault::kFixed;
  return all_spilled > var_bytes ? HeaderFault::kVar : HeaderFault::kNone;
}

}  // namespace hans_npu::hans
