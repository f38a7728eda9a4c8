// Decodes a batch of sections into lanes, from their last tier to their first. The deeper tiers are
// done at once, into a list. The first is done a tile at a time, from rows that are loaded again
// with the tile. So Staging is free for the next batch during most of this one.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/a2/batch.h"
#include "op_kernel/dense/a2/ranks.h"
#include "op_kernel/dense/a2/tier.h"
#include "op_kernel/dense/a2/tile.h"

namespace hans_npu::dense::on_a2::decoding {

class Expander {
 public:
  __aicore__ inline Expander(Memory& ub, Outlet& outlet, GM_ADDR table, uint32_t alphabet_at)
      : ub_(ub),
        ranker_(ub, outlet),
        table_(table),
        staging_(ub.Get<Staging>(), 0),
        has_alphabet_(alphabet_at != 0) {
    if (!has_alphabet_) return;
    const Halves alphabet = ub.Get<Alphabet>()[kBiasValue];
    const ByteTensor bytes = As<uint8_t>(ub.Get<Alphabet>());
    LoadBytes(bytes, table + alphabet_at, kAlphabetBytes);
    Fence<HardEvent::MTE2_V>();
    Convert(alphabet, bytes, kAlphabetBytes);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Adds(alphabet, alphabet, Biased(0), kAlphabetBytes);
  }

  // Decodes all the tiers but the first. False if a section is damaged.
  __aicore__ inline bool Open(const Batch& batch) {
    if (batch.Tiers() == 0) return true;
    Stage(batch);
    staging_.BeginUse();
    ListRests(batch);
    bool intact = true;
    for (uint32_t end = batch.Tiers(); end > 0 && intact;) {
      const uint32_t first = ranker_.Rank(batch, end);
      if (end == batch.Tiers() && !shared_rest_) {
        AscendC::Adds(List(), List(), Biased(0), batch.Length(end));
        AscendC::PipeBarrier<PIPE_V>();
      }
      spread_from_ = ranker_.DeepWords();
      const uint32_t lowest = Greater(first, 1U);
      for (uint32_t t = end; t-- > lowest;) {
        PairList(batch, t);
        ExpandList(batch, t, lowest);
      }
      intact = ranker_.Check(batch);
      end = first;
    }
    staging_.EndUse();
    PairList(batch, 0);
    return intact;
  }

  // How many bits of Inputs a word of section s takes.
  __aicore__ static inline uint32_t InputBits(const Batch& batch, uint32_t s) {
    const Mode mode = batch.SectionOf(s).mode;
    if (!IsTiered(mode)) return mode == Mode::kPlain ? kByteBits : 0;
    return batch.Code().low_bits + (batch.HasTiers(s) ? batch.Code().width[0] : 0);
  }

  __aicore__ static inline uint32_t MostWords(const Batch& batch, uint32_t s) {
    return batch.HasTiers(s) ? MostEntries(batch.Code().width[0]) : kTileEntries;
  }

  // A tile takes three calls. The first starts to load its bytes, or its low bits and codes.
  __aicore__ static inline void Load(const ByteTensor& inputs, const Batch& batch, uint32_t s,
                                     const Window& window) {
    const Section& section = batch.SectionOf(s);
    if (section.mode == Mode::kPlain) {
      LoadBytes(inputs, batch.SourceOf(s) + window.at, window.Used());
    } else if (IsTiered(section.mode)) {
      const BitRows rows{inputs, InputBits(batch, s), window.count};
      rows.LoadPart(0, window.Used(),
                    batch.SourceOf(s) + section.low_bits_at + window.at / kByteBits,
                    BitRowBytes(section.entries[0]));
    }
  }

  // The second does what needs none of that, and takes the longest.
  __aicore__ inline void Begin(const Batch& batch, uint32_t s, const Window& window) const {
    if (!batch.HasTiers(s) || SharesRest(batch, 0)) return;
    SpreadRanks(ub_, ranker_.Of(0), (batch.Start(0, s) + window.at) / kLaneBits,
                window.count / kLaneBits);
    FetchEscapes(ub_, ub_.Get<Tile>(), window.count);
  }

  // The third gives the plane's bytes, biased. It calls `meanwhile.Step()` before its barriers.
  template <typename Meanwhile>
  __aicore__ inline Sliding Finish(const ByteTensor& inputs, const Batch& batch, uint32_t s,
                                   const Window& window, Meanwhile& meanwhile) const {
    Sliding plane(ub_.Get<SlidingTile>());
    const Mode mode = batch.SectionOf(s).mode;
    const BitRows low_bits{inputs, IsTiered(mode) ? batch.Code().low_bits : 0, window.count};
    const Halves tile = As<half>(plane.Now());
    if (batch.HasTiers(s)) {
      const BitRows rows{low_bits.End(), batch.Code().width[0], window.count};
      PutSymbols(ub_, tile, tile, CodesOf(batch, 0, rows, 0, window.count), meanwhile);
    } else {
      if (mode == Mode::kPlain) {
        Convert(As<half>(ub_.Get<Spare>()), inputs, window.count);
        Pause(meanwhile);
        AscendC::Adds(tile, As<half>(ub_.Get<Spare>()), Biased(0), window.count);
      } else {
        AscendC::Duplicate(tile, Biased(GlobalBytes(batch.RestOf(s))[0]), window.count);
      }
      Pause(meanwhile);
    }
    for (uint32_t bit = 0; bit < low_bits.count; ++bit) {
      const Lanes before = plane.Now();
      const Lanes bits = plane.SpareBeside(ub_);
      const Lanes value = ub_.Get<LowBitValues>()[bit * kLanesPerBlock];
      Choose(As<half>(bits), low_bits.Row(bit), As<half>(value), Biased(0), window.count);
      Pause(meanwhile);
      AscendC::Or(plane.Slide(), before, bits, window.count);
      Pause(meanwhile);
    }
    if (has_alphabet_ && IsTiered(mode)) {
      // Lanes past the last entry hold anything, which is no index.
      Translate(As<half>(plane.Now()), ub_.Get<Alphabet>(), As<int32_t>(ub_.Get<Spare>()),
                kTileEntries / 2, window.Used());
      Pause(meanwhile);
    }
    return plane;
  }

 private:
  template <typename Meanwhile>
  __aicore__ static inline void Pause(Meanwhile& meanwhile HANS_NPU_AND_CALLER) {
    meanwhile.Step();
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline Halves List() const { return As<half>(ub_.Get<PaddedList>())[kLanesPerBlock]; }

  __aicore__ inline void Stage(const Batch& batch) {
    staging_.BeginFill();
    for (uint32_t t = 0; t < batch.Tiers(); ++t) {
      const BitRows rows = batch.Staged(ub_, t);
      for (uint32_t s = 0; s < batch.Size(); ++s) {
        const uint32_t entries = batch.Entries(t, s);
        if (entries == 0) continue;
        rows.LoadPart(batch.Start(t, s), entries, batch.SourceOf(s) + batch.SectionOf(s).tier_at[t],
                      BitRowBytes(entries));
      }
    }
    const ByteTensor rests = batch.Staged(ub_, batch.Tiers()).first;
    for (uint32_t s = 0, at = 0; s < batch.Size(); ++s) {
      if (batch.StoredRest(s) > 0) LoadBytes(rests[at], batch.RestOf(s), batch.StoredRest(s));
      at += RoundUp(batch.StoredRest(s), a2::kBlockBytes);
    }
    staging_.EndFill();
  }

  // Starts the list with the rests, not yet biased, unless they are all one byte.
  __aicore__ inline void ListRests(const Batch& batch) {
    const uint32_t t = batch.Tiers();
    shared_rest_ = true;
    bool any = false;
    uint8_t byte = 0;
    for (uint32_t s = 0; s < batch.Size() && shared_rest_; ++s) {
      if (batch.Entries(t, s) == 0) continue;
      shared_rest_ = batch.StoredRest(s) == 0 && (!any || byte == GlobalBytes(batch.RestOf(s))[0]);
      if (shared_rest_) byte = GlobalBytes(batch.RestOf(s))[0];
      any = true;
    }
    if (shared_rest_) {
      AscendC::Duplicate(ub_.Get<SharedRest>(), Biased(byte), kLanesPerBlock);
      return;
    }
    const ByteTensor rests = batch.Staged(ub_, t).first;
    for (uint32_t s = 0, at = 0; s < batch.Size(); ++s) {
      if (batch.StoredRest(s) > 0) {
        Convert(List()[batch.Start(t, s)], rests[at], batch.StoredRest(s));
        at += RoundUp(batch.StoredRest(s), a2::kBlockBytes);
      } else if (batch.Entries(t, s) > 0) {
        AscendC::Duplicate(List()[batch.Start(t, s)], HalfOf(GlobalBytes(batch.RestOf(s))[0]),
                           batch.Entries(t, s));
      }
    }
  }

  __aicore__ inline bool SharesRest(const Batch& batch, uint32_t t) const {
    return t + 1 == batch.Tiers() && shared_rest_;
  }

  __aicore__ inline Codes CodesOf(const Batch& batch, uint32_t t, const BitRows& rows, uint32_t at,
                                  uint32_t count) const {
    return {rows, at, count, table_ + batch.Code().symbols_at[t], SharesRest(batch, t)};
  }

  // Makes the pairs that tier t's escapes draw on.
  __aicore__ inline void PairList(const Batch& batch, uint32_t t) const {
    if (!SharesRest(batch, t)) PairUp(ub_, batch.Length(t + 1));
  }

  // Makes tier t's list. No escape points beyond its own place, so going backwards never overwrites
  // a pair that is still wanted. Tiers from `lowest` may share one SpreadRanks.
  __aicore__ inline void ExpandList(const Batch& batch, uint32_t t, uint32_t lowest) {
    const BitRows rows = batch.Staged(ub_, t);
    const uint32_t first = ranker_.FirstWord(t);
    for (uint32_t end = first + batch.Words(t); end > first;) {
      const uint32_t begin = end - Lesser(end - first, MostEntries(rows.count) / kLaneBits);
      if (begin < spread_from_) {
        spread_from_ = end - Lesser(end - first, kTileMaskWords);
        for (uint32_t u = t; u-- > lowest && end - ranker_.FirstWord(u) <= kTileMaskWords;) {
          spread_from_ = ranker_.FirstWord(u);
        }
        SpreadRanks(ub_, ranker_.Of(t), spread_from_, end - spread_from_);
      }
      const Lanes offsets = ub_.Get<Tile>()[(begin - spread_from_) * kLaneBits];
      const Codes codes =
          CodesOf(batch, t, rows, (begin - first) * kLaneBits, (end - begin) * kLaneBits);
      if (!codes.shared_rest) FetchEscapes(ub_, offsets, codes.count);
      NothingMeanwhile nothing;
      PutSymbols(ub_, List()[codes.at], As<half>(offsets), codes, nothing);
      end = begin;
    }
  }

  Memory& ub_;
  Ranker ranker_;
  GM_ADDR table_;
  InputRing<uint8_t, 1> staging_;
  bool has_alphabet_;
  bool shared_rest_ = false;
  uint32_t spread_from_ = 0;  // The ranked word whose offsets start Tile.
};

}  // namespace hans_npu::dense::on_a2::decoding
