// Decodes part of a block on an Ascend 950: each section into a plane in UB, then the planes into
// words. The scalar unit never waits for the vector unit, and so parses and fetches blocks ahead.
// A tier with the wrong number of escapes reads nothing outside its list, and Finish reports it.
#pragma once

#include <cstdint>

#include "hans_npu/dense_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/dense/a950/expand.h"
#include "op_kernel/dense/a950/table.h"
#include "op_kernel/dense/a950/words.h"
#include "op_kernel/dense/stream.h"

namespace hans_npu::dense::on_a950::decoding {

class Decoder {
  static constexpr uint32_t kStagedSections = 3;

  using Planes = Region<uint8_t, kMaxPlanes * kBlockWords, UbStart>;
  // Even tiers are expanded into their plane, and odd ones here.
  using OddList = Region<uint8_t, kBlockWords, Planes>;
  using TableBytes = Region<uint8_t, TableInUb::kBytes, OddList>;
  using Staging = Region<uint8_t, kStagedSections * kStagingBytes, TableBytes>;
  using Output = Region<uint8_t, 2 * kTileBytes, Staging>;
  using Miscount = Region<uint16_t, 1, Output>;

 public:
  using Report = Region<int32_t, 1, Miscount>;
  using Memory = Ub<Report, a950::kUbBudget>;

  __aicore__ inline Decoder(Memory& ub, GM_ADDR stream, GM_ADDR /*workspace*/,
                            const DecodePlan& plan, const Front& front)
      : ub_(ub),
        layout_(plan.layout),
        front_(front),
        block_(stream, plan, front),
        table_(ub.Get<TableBytes>(), stream + kHeaderBytes, front.table, plan.layout.arrangement),
        staging_(ub.Get<Staging>(), kStagingBytes),
        output_(ub.Get<Output>(), kTileBytes) {
    asc_vf_call<PutPair>(Pointer<uint16_t>(ub.Get<Miscount>()), uint16_t{0});
  }

  // Writes the words [begin, end) of a block. False if its sections do not fit it.
  __aicore__ inline bool Decode(GM_ADDR out, uint64_t block, uint32_t begin, uint32_t end) {
    if (!block_.Parse(block, WordsInBlock(front_.words, block))) return false;
    BytePointer planes = Pointer<uint8_t>(ub_.Get<Planes>());
    const Span wanted{RoundDown(begin, kLanes), end};
    for (uint32_t plane = 0; plane < layout_.word_bytes; ++plane) {
      const Section& section = block_.SectionOf(plane);
      BytePointer to = planes + plane * kBlockWords;
      if (IsTiered(section.mode)) {
        ReadTiered(to, block_.SourceOf(plane), section, front_.table.planes[plane], wanted);
      } else {
        ReadUntiered(to, block_.SourceOf(plane), section.mode, wanted);
      }
    }
    const uint32_t tile_words = kTileBytes / layout_.word_bytes;
    for (uint32_t at = begin; at < end; at += tile_words) {
      const uint32_t count = Lesser(end - at, tile_words);
      CallFor<JoinWords>(layout_, Pointer<uint8_t>(output_.BeginFill()), planes + at,
                         table_.Offsets(block * kBlockWords + at), RegistersFor(count));
      Store(output_, out + (at - begin) * layout_.word_bytes, count * layout_.word_bytes);
    }
    return true;
  }

  // False if any tier so far had more or fewer escapes than its section said.
  __aicore__ inline bool Finish() {
    Fence<HardEvent::V_S>();
    return ub_.Get<Miscount>().GetValue(0) == 0;
  }

 private:
  // Entries of a plane. The first starts a register.
  struct Span {
    uint32_t begin;
    uint32_t end;

    __aicore__ inline uint32_t Count() const { return end - begin; }
    __aicore__ inline uint16_t Registers() const { return RegistersFor(Count()); }
  };

  __aicore__ inline void ReadUntiered(BytePointer plane, GM_ADDR source, Mode mode,
                                      const Span& wanted) {
    const bool plain = mode == Mode::kPlain;
    Load(staging_, source + (plain ? wanted.begin : 0), plain ? wanted.Count() : 1);
    BytePointer staged = Pointer<uint8_t>(staging_.BeginUse());
    if (plain) {
      asc_vf_call<CopyBytes>(plane + wanted.begin, staged, wanted.Count(), wanted.Registers());
    } else {
      asc_vf_call<RepeatByte>(plane + wanted.begin, staged, wanted.Registers());
    }
    staging_.EndUse();
  }

  __aicore__ inline void ReadTiered(BytePointer plane, GM_ADDR source, const Section& section,
                                    const PlaneCode& code, const Span& wanted) {
    BitRows rows[1 + kMaxTiers];  // The low bits, then each tier.
    rows[0] = {staging_.BeginFill(), code.low_bits, section.entries[0]};
    rows[0].Load(source + section.low_bits_at);
    for (uint32_t tier = 0; tier < code.tiers; ++tier) {
      rows[tier + 1] = {rows[tier].End(), code.width[tier], section.entries[tier]};
      rows[tier + 1].Load(source + section.tier_at[tier]);
    }
    const ByteTensor rest = rows[code.tiers].End();
    uint32_t listed = section.bytes - section.tier_at[code.tiers];
    if (listed > 0) LoadBytes(rest, source + section.tier_at[code.tiers], listed);
    staging_.EndFill();

    staging_.BeginUse();
    // Gather reads at least one byte, so any will do for an empty list.
    BytePointer list = listed > 0 ? Pointer<uint8_t>(rest) : table_.FirstByte();
    // With no tiers, only a constant rest is shorter than the words.
    if (code.tiers == 0) asc_vf_call<RepeatByte>(plane + wanted.begin, list, wanted.Registers());
    for (uint32_t tier = code.tiers; tier-- > 0;) {
      if (section.entries[tier] == 0) continue;
      BytePointer to = tier % 2 == 0 ? plane : Pointer<uint8_t>(ub_.Get<OddList>());
      Expand(to, rows[tier + 1], table_.Symbols(code, tier), section.entries[tier + 1], list,
             Greater(listed, 1U));
      list = to;
      listed = section.entries[tier];
    }
    Complete(plane, rows[0], wanted);
    staging_.EndUse();
  }

  // A constant rest is a list of one byte, which every escape then takes.
  template <uint32_t kWidth = kMaxWidth>
  __aicore__ inline void Expand(BytePointer to, const BitRows& rows, BytePointer symbols,
                                uint32_t claimed, BytePointer list, uint32_t listed) {
    if constexpr (kWidth > 1) {
      if (rows.count < kWidth) {
        Expand<kWidth - 1>(to, rows, symbols, claimed, list, listed);
        return;
      }
    }
    asc_vf_call<ExpandTier<kWidth>>(to, Pointer<uint8_t>(rows.first), symbols, list,
                                    Pointer<uint16_t>(ub_.Get<Miscount>()), rows.entries,
                                    static_cast<uint16_t>(claimed),
                                    static_cast<uint16_t>(listed - 1), RegistersFor(rows.entries));
  }

  __aicore__ inline void Complete(BytePointer plane, const BitRows& low_bits,
                                  const Span& wanted) const {
    BytePointer rows = Pointer<uint8_t>(low_bits.first) + wanted.begin / kByteBits;
    const uint32_t pitch = RowPitch(low_bits.entries);
    const auto count = static_cast<uint16_t>(low_bits.count);
    if (front_.table.alphabet_at != 0) {
      asc_vf_call<CompletePlane<true>>(plane + wanted.begin, rows, table_.Alphabet(), pitch, count,
                                       wanted.Registers());
    } else if (count > 0) {
      asc_vf_call<CompletePlane<false>>(plane + wanted.begin, rows, table_.Alphabet(), pitch, count,
                                        wanted.Registers());
    }
  }

  Memory& ub_;
  Layout layout_;
  const Front& front_;
  BlockParser block_;
  TableInUb table_;
  InputRing<uint8_t, kStagedSections> staging_;
  OutputRing<uint8_t> output_;
};

}  // namespace hans_npu::dense::on_a950::decoding
