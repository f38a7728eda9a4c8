// Encodes one plane of one block as a section. A chip's Coder keeps a list of bytes, and has these
// steps:
//
//   Start, StartAgain  make a plane the list, the second after steps that have changed it
//   AllEqual           says whether the list's entries are
//   TakeLowBits        turns bytes into ranks if there is an alphabet, and moves low bits to rows
//   TakeTier           writes a tier's rows, keeps only its escapes, and counts them
//   PutCount           writes one of the section's counts
//   TakeRest           copies the list's first entries
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/staging.h"

namespace hans_npu::dense::encoding {

template <typename Coder>
class Packer {
 public:
  __aicore__ inline Packer(typename Coder::Memory& ub, GM_ADDR table_bytes, const Table& table,
                           uint32_t planes)
      : table_(table),
        sections_(ub.template Get<typename Coder::Sections>(), kStagingBytes),
        coder_(ub, table_bytes, table, planes) {}

  // Writes the section for the plane that `dealer` last reached, and sets its mode and bytes.
  __aicore__ inline void Pack(GM_ADDR to, const typename Coder::Dealer& dealer, uint32_t plane,
                              uint32_t words, Section& section) {
    const PlaneCode& code = table_.planes[plane];
    coder_.Start(dealer, plane, words);
    section.mode = coder_.AllEqual(words) ? Mode::kConstant : Mode::kPlain;
    const ByteTensor staging = sections_.BeginFill();
    if (section.mode == Mode::kPlain && code.tiers + code.low_bits > 0 &&
        !TryTiers(staging, plane, words, section)) {
      section.mode = Mode::kPlain;
      coder_.StartAgain(dealer, plane, words);
    }
    const bool tiered = IsTiered(section.mode);
    if (!tiered) section.bytes = section.mode == Mode::kPlain ? words : 1;
    const ByteTensor rest = tiered ? rows_[code.tiers].End() : staging;
    const uint32_t rest_at = tiered ? section.tier_at[code.tiers] : 0;
    const uint32_t rest_bytes = section.bytes - rest_at;
    coder_.TakeRest(rest, rest_bytes);
    sections_.EndFill();

    sections_.BeginUse();
    if (tiered) {
      if (code.tiers > 0) StoreBytes(to, staging, section.low_bits_at);
      rows_[0].Store(to + section.low_bits_at);
      for (uint32_t tier = 0; tier < code.tiers; ++tier) {
        rows_[tier + 1].Store(to + section.tier_at[tier]);
      }
    }
    if (rest_bytes > 0) StoreBytes(to + rest_at, rest, rest_bytes);
    sections_.EndUse();
  }

 private:
  // Stages all of a tiered section but its rest, which stays in the list. False, as soon as that is
  // certain, if it would be no shorter than a plain one: so it never outgrows `staging`.
  __aicore__ inline bool TryTiers(const ByteTensor& staging, uint32_t plane, uint32_t words,
                                  Section& section) {
    const PlaneCode& code = table_.planes[plane];
    rows_[0] = {staging[kStagedLowBitsAt], code.low_bits, words};
    uint32_t bytes = rows_[0].StreamBytes();
    coder_.TakeLowBits(rows_[0]);
    uint32_t entries = words;
    section.entries[0] = words;
    for (uint32_t tier = 0; tier < code.tiers; ++tier) {
      rows_[tier + 1] = {rows_[tier].End(), code.width[tier], entries};
      bytes += rows_[tier + 1].StreamBytes();
      if (bytes >= words) return false;
      if (entries > 0) entries = coder_.TakeTier(rows_[tier + 1], plane, tier);
      section.entries[tier + 1] = entries;
      coder_.PutCount(staging, tier, entries);
    }
    section.mode =
        entries >= 2 && coder_.AllEqual(entries) ? Mode::kTieredConstantRest : Mode::kTiered;
    PlaceTiers(code, section);
    return section.bytes < words;
  }

  const Table& table_;
  OutputRing<uint8_t> sections_;
  Coder coder_;
  BitRows rows_[1 + kMaxTiers]{};  // The low bits, then each tier.
};

}  // namespace hans_npu::dense::encoding
