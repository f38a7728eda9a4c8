// The delta stream, for the CPU codec, tiling and kernels alike. docs/delta-format.md specifies it.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "hans_npu/fingerprint.h"
#include "hans_npu/integer.h"
#include "hans_npu/portable.h"

namespace hans_npu::delta {

using dense::Arrangement;
using dense::Layout;

constexpr uint32_t kMagic = 0x55534E48;  // "HNSU"
constexpr uint32_t kVersion = 1;
constexpr uint32_t kFormShift = 56;

// What follows the header: an index and blocks, or a dense stream of the new words.
enum class Form : uint8_t { kChanges = 0, kWhole = 1 };

struct Header {
  uint64_t signature;
  uint64_t words;
  uint64_t base;
  uint64_t checksum;
};
constexpr uint32_t kHeaderBytes = sizeof(Header);
static_assert(kHeaderBytes == 32);

// As a dense stream's, with the form in the byte that it reserves.
HANS_NPU_SHARED uint64_t Signature(const Layout& layout, Form form) {
  return kMagic | uint64_t{kVersion} << (8 * dense::kVersionAt) |
         dense::Signature(layout) >> (8 * dense::kWordBytesAt) << (8 * dense::kWordBytesAt) |
         static_cast<uint64_t>(form) << kFormShift;
}

// `base` and `body` are fingerprints, which do not see zeros at the end. So the length counts too.
HANS_NPU_SHARED Header MakeHeader(const Layout& layout, Form form, uint64_t words, uint64_t base,
                                  uint64_t body, uint64_t body_bytes) {
  const uint64_t checksum = body + body_bytes + base + static_cast<uint64_t>(form);
  return {Signature(layout, form), words, base, checksum};
}

// On a delta and its base. Host code throws in place of the last.
enum class Verdict : uint8_t { kChanges = 0, kWhole, kWrongBase, kDamaged };

constexpr uint32_t kBlockBytes = fingerprint::kBlockBytes;
// An index entry is a block's size: 0 if nothing changed, and that of its words if they are plain.
using Entry = uint16_t;

HANS_NPU_SHARED uint64_t BlockCount(uint64_t bytes) { return CeilDiv(bytes, kBlockBytes); }

HANS_NPU_SHARED uint32_t BytesInBlock(uint64_t bytes, uint64_t block) {
  return static_cast<uint32_t>(Lesser<uint64_t>(kBlockBytes, bytes - block * kBlockBytes));
}

HANS_NPU_SHARED uint64_t BlocksAt(uint64_t bytes) {
  return kHeaderBytes + BlockCount(bytes) * sizeof(Entry);
}

// No stream of changes to `bytes` is longer.
HANS_NPU_SHARED uint64_t StreamBound(uint64_t bytes) { return BlocksAt(bytes) + bytes; }

// A block of which more words change has a code for every word.
HANS_NPU_SHARED uint32_t MostListed(uint32_t words) { return words / 4; }

// A size below which no dense stream goes, so that a smaller delta need not be compared with one.
// That is DenseFloor, plus DenseFloorOfBlock for each block whose first kProbeBytes are varied.
HANS_NPU_SHARED uint64_t DenseFloor(uint64_t words) { return dense::BlocksAt(1, words); }

constexpr uint32_t kProbeBytes = 16;

// Words that differ in bits which no offset reaches leave a plane with at least one bit row.
HANS_NPU_SHARED uint32_t DenseFloorOfBlock(const Layout& layout, uint32_t bytes, uint64_t first,
                                           uint64_t second) {
  uint64_t reached = 0;
  if (dense::HasOffsets(layout.arrangement)) {
    const uint64_t head = 0xFFFFU << dense::OffsetShift(layout.arrangement) & 0xFFFFU;
    for (uint32_t end = layout.word_bytes; end <= 8; end += layout.word_bytes) {
      reached |= head << (8 * end - 16);
    }
  }
  if (((first ^ second) & ~reached) == 0) return 0;
  return Lesser(bytes / layout.word_bytes, dense::kBlockWords) / 8;
}

}  // namespace hans_npu::delta
