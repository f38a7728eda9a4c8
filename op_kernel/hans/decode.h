// The decoding kernel. It checks the header, and each tile's widths, before it acts on them.
// `Steps` has a chip's UB, Unpacker and Joiner for one size of word.
#pragma once

#include <cstdint>

#include "hans_npu/hans_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/status.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/hans/ranking.h"
#include "op_kernel/hans/values.h"

namespace hans_npu::hans::decoding {

// A tile's blocks, or the tail, and in front of them the widths of the tile before.
constexpr uint32_t kFetchBytes = kWidthsBytes + kTailBytes;

template <typename Steps>
class Decoder {
  using Word = typename Steps::Word;
  using Verdict = typename Steps::Verdict;

 public:
  __aicore__ inline Decoder(typename Steps::Memory& ub, GM_ADDR mantissa, GM_ADDR out,
                            uint64_t values)
      : unpacker_(ub),
        joiner_(ub, ranking::SymbolsByRank(ub)),
        payloads_(ub.template Get<typename Steps::Payloads>(), kFetchBytes),
        mantissas_(ub.template Get<typename Steps::Mantissas>(), Steps::Mantissas::kCount / 2),
        output_(ub.template Get<typename Steps::Output>(), kTileValues),
        mantissa_(mantissa),
        out_(out),
        values_(values) {}

  // Decodes the values `kept` from a payload that CheckHeader passed. False if it is damaged.
  __aicore__ inline bool Unpack(GM_ADDR payload, uint32_t bytes, const Share& kept) {
    payload_ = payload;
    unread_ = bytes;
    kept_ = kept;
    const bool empty = kept.begin == kept.end;
    uint64_t at = empty ? 0 : kept.begin + RoundDown(kept.end - kept.begin - 1, kTileValues);

    FetchPayload(kTailBytes, !empty);
    auto fetched = payloads_.BeginUse();
    const bool valid = unpacker_.ReadTail(fetched[kWidthsBytes], empty ? 0 : kStateBits);
    if (valid && !empty) Inspect(fetched, at);
    payloads_.EndUse();
    if (!valid || empty) return valid;

    Verdict tile = JudgeAndFetch(at);
    for (; tile.valid; at -= kTileValues) {
      const uint32_t count = CountAt(at, kept);
      const bool more = at > kept.begin;
      const Verdict current = tile;
      unpacker_.AcceptWidths(count / kGroupValues);
      fetched = payloads_.BeginUse();
      if (more) Inspect(fetched, at - kTileValues);
      unpacker_.TakeRanks(fetched[kWidthsBytes], count / kGroupValues, current);
      payloads_.EndUse();
      if (more) tile = JudgeAndFetch(at - kTileValues);
      const auto out = output_.BeginFill();
      joiner_.TopsFromRanks(out, count, current);
      Emit(out, at, count);
      if (!more) return unread_ == 0;
    }
    return false;
  }

  // Decodes the values `spilled` from their symbols.
  __aicore__ inline void Restore(GM_ADDR symbols, const Share& spilled) {
    FetchSpilled(symbols, spilled, spilled.begin);
    for (uint64_t at = spilled.begin; at < spilled.end; at += kTileValues) {
      FetchSpilled(symbols, spilled, at + kTileValues);
      joiner_.TopsFromSymbols(payloads_.BeginUse(), CountAt(at, spilled));
      payloads_.EndUse();
      Emit(output_.BeginFill(), at, CountAt(at, spilled));
    }
  }

 private:
  __aicore__ static inline uint32_t CountAt(uint64_t at, const Share& share) {
    return static_cast<uint32_t>(Lesser<uint64_t>(kTileValues, share.end - at));
  }

  __aicore__ inline void Inspect(const LocalTensor<uint8_t>& widths, uint64_t at) {
    unpacker_.Inspect(widths, CountAt(at, kept_) / kGroupValues, at == kept_.begin);
  }

  // Fetches nothing unless the verdict is that the tile is valid.
  __aicore__ inline Verdict JudgeAndFetch(uint64_t at) {
    const bool first_tile = at == kept_.begin;
    Verdict tile = unpacker_.Judge(CountAt(at, kept_) / kGroupValues, first_tile);
    const uint32_t bytes = tile.blocks * kBlockBytes;
    tile.valid = tile.valid && (first_tile || bytes + kWidthsBytes <= unread_);
    if (tile.valid) {
      FetchPayload(bytes, !first_tile);
      FetchMantissas(at, CountAt(at, kept_));
    }
    return tile;
  }

  __aicore__ inline void FetchPayload(uint32_t bytes, bool with_widths) {
    const uint32_t widths = with_widths ? kWidthsBytes : 0;
    unread_ -= widths + bytes;
    LoadBytes(payloads_.BeginFill()[kWidthsBytes - widths], payload_ + unread_, widths + bytes);
    payloads_.EndFill();
  }

  __aicore__ inline void FetchSpilled(GM_ADDR symbols, const Share& spilled, uint64_t at) {
    if (at >= spilled.end) return;
    Load(payloads_, symbols + (at - spilled.begin), CountAt(at, spilled));
    FetchMantissas(at, CountAt(at, spilled));
  }

  __aicore__ inline void FetchMantissas(uint64_t at, uint32_t count) {
    Load(mantissas_, mantissa_ + at * kLowBytes<Word>, count * kLowBytes<Word>);
  }

  // Completes the values whose top bytes are ready, and stores all but the padding.
  __aicore__ inline void Emit(const LocalTensor<Word>& out, uint64_t at, uint32_t count) {
    joiner_.Join(out, mantissas_.BeginUse(), count);
    mantissas_.EndUse();
    const auto present = static_cast<uint32_t>(Lesser<uint64_t>(count, values_ - at));
    Store(output_, out_ + at * sizeof(Word), present * sizeof(Word));
  }

  typename Steps::Unpacker unpacker_;
  typename Steps::Joiner joiner_;
  InputRing<uint8_t> payloads_;
  InputRing<uint8_t> mantissas_;
  OutputRing<Word> output_;
  GM_ADDR mantissa_;
  GM_ADDR out_;
  uint64_t values_;
  GM_ADDR payload_ = nullptr;
  uint32_t unread_ = 0;
  Share kept_{};
};

template <typename Steps>
__aicore__ inline void ReadHeader(typename Steps::Memory& ub, uint32_t (&words)[kHeaderWords]) {
  Fence<HardEvent::MTE2_S>();
  for (uint32_t pair = 0; pair < Steps::Header::kCount; ++pair) {
    const uint64_t both = ub.template Get<typename Steps::Header>().GetValue(pair);
    words[2 * pair] = static_cast<uint32_t>(both);
    words[2 * pair + 1] = static_cast<uint32_t>(both >> 32);
  }
}

// False if the stream is damaged. A fault that every block sees counts only on the first.
template <typename Steps>
__aicore__ inline bool DecodeBlock(typename Steps::Memory& ub, GM_ADDR pdf, GM_ADDR mantissa,
                                   GM_ADDR fixed, GM_ADDR var, GM_ADDR out,
                                   const DecodePlan& plan) {
  const auto block = static_cast<uint32_t>(AscendC::GetBlockIdx());
  const auto blocks = static_cast<uint32_t>(AscendC::GetBlockNum());
  LoadBytes(ub.template Get<ranking::Counts>(), pdf, kCountsBytes);
  LoadBytes(ub.template Get<typename Steps::Header>(), fixed, kHeaderBytes);
  Fence<HardEvent::MTE2_V>();
  Decoder<Steps> decoder(ub, mantissa, out, plan.values);
  uint32_t header[kHeaderWords];
  ReadHeader<Steps>(ub, header);
  if (CheckHeader(header, plan.values, plan.fixed_bytes, plan.var_bytes, plan.reshuff != 0) !=
          HeaderFault::kNone ||
      !ranking::CountsWereValid(ub)) {
    return block != 0;
  }

  const uint32_t cores = header[kCoresWord];
  uint64_t packed_at = kHeaderBytes;
  uint64_t spill_at = 0;
  for (uint32_t core = 0, mine = block; mine < cores; ++core) {
    const uint32_t bytes = header[kPayloadBytesWord + core];
    const uint32_t spilled = header[kSpilledWord + core];
    if (core == mine) {
      const Share all = CoreValues(plan.values, cores, core);
      const uint64_t payload_at =
          plan.reshuff != 0 ? packed_at : SlotOffset(plan.fixed_bytes - kHeaderBytes, cores, core);
      if (bytes > 0 && !decoder.Unpack(fixed + payload_at, bytes, {all.begin, all.end - spilled})) {
        return false;
      }
      decoder.Restore(var + spill_at, {all.end - spilled, all.end});
      mine += blocks;
    }
    packed_at += bytes;
    spill_at += spilled;
  }
  return true;
}

template <typename Steps>
__aicore__ inline void Run(GM_ADDR pdf, GM_ADDR mantissa, GM_ADDR fixed, GM_ADDR var, GM_ADDR out,
                           GM_ADDR status, const DecodePlan& plan) {
  typename Steps::Memory ub;
  if (!DecodeBlock<Steps>(ub, pdf, mantissa, fixed, var, out, plan)) {
    ReportBadData(status, ub.template Get<typename Steps::Status>());
  }
}

}  // namespace hans_npu::hans::decoding
