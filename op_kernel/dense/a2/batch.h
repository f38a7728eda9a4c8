// Sections of one plane that are decoded together. Their tiers have the same symbols, so each
// tier's rows are laid end to end and decoded as one. That shares out the barriers, which on a
// small tier take longer than the work.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/dense/a2/decode_map.h"
#include "op_kernel/dense/staging.h"

namespace hans_npu::dense::on_a2::decoding {

class Batch {
 public:
  __aicore__ inline explicit Batch(const PlaneCode& code) : code_(code) {}

  // Takes a section that ParseSection passed. False if it does not fit; a first one always does.
  __aicore__ inline bool Add(GM_ADDR source, const Section& section) {
    if (size_ == kBatchPieces) return false;
    sources_[size_] = source;
    sections_[size_] = section;
    uint32_t staged = 0;
    uint32_t tiers = 0;
    for (uint32_t t = 0; t <= code_.tiers; ++t) {
      const uint32_t end = Start(t, size_) + RoundUp(Entries(t, size_), kRowBlockEntries);
      starts_[t][size_ + 1] = end;
      // No later tier is longer than the second. A full list has no pair for after its last entry,
      // which a section alone never asks for.
      if (t == 1 && size_ > 0 && end >= kListEntries) return false;
      if (t == code_.tiers || end == 0) continue;
      staged += code_.width[t] * RowPitch(end);
      tiers = t + 1;
    }
    for (uint32_t s = 0; s <= size_; ++s) staged += RoundUp(StoredRest(s), a2::kBlockBytes);
    if (staged > Staging::kCount) return false;
    tiers_ = tiers;
    ++size_;
    return true;
  }

  __aicore__ inline void Clear() { size_ = tiers_ = 0; }

  __aicore__ inline const PlaneCode& Code() const { return code_; }
  __aicore__ inline uint32_t Size() const { return size_; }
  // Empty tiers are left out.
  __aicore__ inline uint32_t Tiers() const { return tiers_; }
  __aicore__ inline GM_ADDR SourceOf(uint32_t s) const { return sources_[s]; }
  __aicore__ inline const Section& SectionOf(uint32_t s) const { return sections_[s]; }
  __aicore__ inline bool HasTiers(uint32_t s) const {
    return IsTiered(sections_[s].mode) && code_.tiers > 0;
  }

  // Of section s in tier t, as the stream claims. The rest counts as one more tier.
  __aicore__ inline uint32_t Entries(uint32_t t, uint32_t s) const {
    return HasTiers(s) ? sections_[s].entries[t] : 0;
  }
  // Where they start among the batch's: on a block of a bit row.
  __aicore__ inline uint32_t Start(uint32_t t, uint32_t s) const { return starts_[t][s]; }
  __aicore__ inline uint32_t Length(uint32_t t) const { return Start(t, size_); }
  __aicore__ inline uint32_t Words(uint32_t t) const { return Length(t) / kLaneBits; }

  __aicore__ inline GM_ADDR RestOf(uint32_t s) const {
    return sources_[s] + (IsTiered(sections_[s].mode) ? sections_[s].tier_at[code_.tiers] : 0);
  }
  // The bytes of a rest that is stored whole.
  __aicore__ inline uint32_t StoredRest(uint32_t s) const {
    return sections_[s].mode == Mode::kTiered ? Entries(code_.tiers, s) : 0;
  }

  // Tier t's rows in Staging. Those of tier Tiers() are none, and the stored rests follow them.
  __aicore__ inline BitRows Staged(Memory& ub, uint32_t t) const {
    uint32_t at = 0;
    for (uint32_t before = 0; before < t; ++before) {
      at += code_.width[before] * RowPitch(Length(before));
    }
    return {ub.Get<Staging>()[at], t < tiers_ ? code_.width[t] : 0, Length(t)};
  }

 private:
  const PlaneCode& code_;
  uint32_t size_ = 0;
  uint32_t tiers_ = 0;
  GM_ADDR sources_[kBatchPieces]{};
  Section sections_[kBatchPieces]{};
  uint32_t starts_[kMaxTiers + 1][kBatchPieces + 1]{};
};

}  // namespace hans_npu::dense::on_a2::decoding
