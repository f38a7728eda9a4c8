#include <algorithm>
#include <string>

#include "hans_npu/errors.h"
#include "op_cpu/hans/codec.h"
#include "op_cpu/hans/header.h"
#include "op_cpu/hans/sizes.h"
#include "op_cpu/hans/tensor.h"
#include "op_cpu/parallel.h"

namespace hans_npu::cpu::hans {
namespace {

// Reads a payload from its end, and checks every width and counter before a vector step trusts it.
class PayloadReader {
 public:
  PayloadReader(Bytes payload, uint32_t core) : unread_(payload), core_(core) {
    std::memcpy(&tail_, Take(kTailBytes), kTailBytes);
    Require(AllCountersWithin(kStateBits), "a counter is out of range");
  }

  void Unpack(const Tensor& tensor, uint64_t first_group, uint64_t groups, const ByteMap& symbols) {
    const auto unpack = HANS_NPU_DISPATCH(hans, UnpackTile);
    for (uint64_t tile = CeilDiv(groups, kTileGroups); tile-- > 0;) {
      const uint64_t before = tile * kTileGroups;
      const auto tile_groups =
          static_cast<uint32_t>(std::min<uint64_t>(kTileGroups, groups - before));
      Packing packing;
      const uint64_t block_bytes = ReadPacking(tile_groups, tile == 0, packing) * kBlockBytes;
      const uint8_t* blocks_end = Take(block_bytes) + block_bytes;
      tensor.WithTile(first_group + before, tile_groups,
                      [&](const Run& run) { unpack(run, symbols, packing, tail_, blocks_end); });
    }
    Require(unread_.size == 0 && AllCountersWithin(0), "its widths and counters do not add up");
  }

 private:
  // Takes the counters back by one tile, and returns its number of full groups. A group that was
  // full kept at most its width; any other kept more, except in the first tile.
  uint32_t ReadPacking(uint32_t groups, bool is_first, Packing& packing) {
    std::memcpy(packing.widths, Take(kWidthsBytes), kWidthsBytes);
    // Narrow types and no branches, so that the compiler vectorises the loop.
    const uint16_t may_be_full = !is_first;
    uint16_t full_groups = 0;
    uint16_t any_less_one = 0;
    for (uint32_t group = 0; group < groups; ++group) {
      const uint16_t width = packing.widths[group];
      const uint16_t full = may_be_full & (tail_.counters[group] <= width);
      packing.full[group] = full;
      tail_.counters[group] += full * static_cast<int32_t>(kStateBits) - width;
      full_groups += full;
      any_less_one |= static_cast<uint16_t>(width - 1);
    }
    const bool absent_are_zero = std::all_of(packing.widths + groups, packing.widths + kTileGroups,
                                             [](uint16_t width) { return width == 0; });
    Require(any_less_one < kMaxWidth && absent_are_zero, "a width is out of range");
    return full_groups;
  }

  bool AllCountersWithin(uint32_t most) const {
    return std::all_of(std::begin(tail_.counters), std::end(tail_.counters),
                       [&](int32_t counter) { return static_cast<uint32_t>(counter) <= most; });
  }

  const uint8_t* Take(uint64_t bytes) {
    Require(bytes <= unread_.size, "it is shorter than its widths imply");
    unread_.size -= bytes;
    return unread_.data + unread_.size;
  }

  void Require(bool holds, const char* fault) const {
    if (holds) return;
    throw CorruptData("the HANS payload of core " + std::to_string(core_) + " is damaged: " +
                      fault + " (or reshuff, or the size of fixed, is not what the encoder had)");
  }

  Tail tail_;
  Bytes unread_;
  uint32_t core_;
};

}  // namespace

void Decode(const Stream& stream, Bytes values, uint32_t item_bytes, int threads) {
  const Tensor tensor(values, item_bytes, stream.mantissa, Tensor::Access::kWrite);
  const uint64_t count = tensor.count();
  CheckSizes(count, item_bytes, stream.mantissa.size, stream.fixed.size);
  const Header header = ReadHeader(stream.fixed, stream.var.size, count, stream.reshuff);
  const auto pdf = LoadUnaligned<Pdf>(stream.pdf.data);
  if (HasNegativeCount(pdf)) throw CorruptData("pdf must have no negative counts");
  const ByteMap symbols = SymbolsByRank(pdf);

  const uint32_t cores = header[kCoresWord];
  ParallelFor(cores, tensor.UsefulThreads(threads), [&](size_t core, int) {
    const uint64_t offset = stream.reshuff
                                ? kHeaderBytes + SumBefore(header, kPayloadBytesWord, core)
                                : SlotOffset(stream.fixed.size - kHeaderBytes, cores, core);
    const Bytes payload{stream.fixed.data + offset, header[kPayloadBytesWord + core]};
    const uint64_t spilled = header[kSpilledWord + core];
    if (payload.size != 0) {
      const uint64_t kept = CoreGroups(count, cores, core) - spilled / kGroupValues;
      PayloadReader(payload, core).Unpack(tensor, FirstGroup(count, cores, core), kept, symbols);
    }
    const auto join = HANS_NPU_DISPATCH(hans, JoinRaw);
    const uint8_t* raw = stream.var.data + SumBefore(header, kSpilledWord, core);
    tensor.ForSpilledTiles(cores, core, spilled,
                           [&](const Run& run, uint64_t at) { join(run, raw + at); });
    FinishStreaming();
  });
}

}  // namespace hans_npu::cpu::hans
