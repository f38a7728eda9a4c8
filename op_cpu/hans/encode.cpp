#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "op_cpu/hans/codec.h"
#include "op_cpu/hans/header.h"
#include "op_cpu/hans/sizes.h"
#include "op_cpu/hans/tensor.h"
#include "op_cpu/parallel.h"

namespace hans_npu::cpu::hans {
namespace {

// Enough work for one task to dwarf what starting it costs.
constexpr uint64_t kTaskValues = 1 << 20;

Pdf Histogram(Bytes values, uint32_t item_bytes, int threads) {
  const uint64_t count = values.size / item_bytes;
  const uint64_t tasks = RoundUp(CeilDiv(count, kTaskValues), threads);
  const auto count_symbols = HANS_NPU_DISPATCH(hans, CountSymbols);
  std::vector<Counts> counts(threads);
  ParallelFor(tasks, threads, [&](size_t task, int worker) {
    const uint64_t share = CeilDiv(count, tasks);
    const uint64_t first = std::min(count, task * share);
    count_symbols(values.data + first * item_bytes, std::min(share, count - first), item_bytes,
                  counts[worker]);
  });
  counts[0][0] += PaddedValues(count) - count;

  Pdf pdf;
  for (size_t symbol = 0; symbol < kSymbols; ++symbol) {
    uint64_t total = 0;
    for (const Counts& part : counts) total += part[symbol];
    pdf[symbol] = static_cast<int32_t>(std::min<uint64_t>(total, kMaxCount));
  }
  return pdf;
}

class Encoder {
 public:
  Encoder(const Tensor& tensor, const Stream& stream, const Pdf& pdf, uint32_t cores, int threads)
      : tensor_(tensor),
        stream_(stream),
        ranks_(Inverse(SymbolsByRank(pdf))),
        cores_(cores),
        threads_(threads),
        room_(Room(tensor.count(), cores, stream.fixed.size, stream.reshuff)) {}

  void PackIntoSlots() {
    ParallelFor(cores_, threads_, [&](size_t core, int) {
      PackCore(core, stream_.fixed.data + SlotOffset(room_, cores_, core));
    });
  }

  // A payload's place is unknown until those before it are done. So the threads go in waves: the
  // first packs in place, and the others leave room for the worst and are moved down while their
  // bytes are still in the cache. That needs no scratch, and touches little of fixed past its end.
  void PackBackToBack() {
    const uint64_t core_values = std::max<uint64_t>(1, tensor_.count() / cores_);
    const auto task_cores = static_cast<uint32_t>(
        std::min<uint64_t>(CeilDiv(kTaskValues, core_values), CeilDiv(cores_, threads_)));
    uint8_t* end = stream_.fixed.data + kHeaderBytes;
    std::vector<Bytes> moved;
    for (uint32_t first = 0; first < cores_; first += task_cores * threads_) {
      std::vector<Bytes> packed(std::min<uint32_t>(threads_, CeilDiv(cores_ - first, task_cores)));
      ParallelFor(packed.size(), threads_, [&](size_t task, int) {
        Bytes& mine = packed[task];
        mine.data = end + ShareStart(room_, cores_, task * task_cores);
        const uint32_t from = first + task * task_cores;
        for (uint32_t core = from; core < std::min(from + task_cores, cores_); ++core) {
          mine.size += PackCore(core, mine.data + mine.size);
        }
      });
      for (const Bytes& payloads : packed) {
        if (payloads.data != end) {
          std::memmove(end, payloads.data, payloads.size);
          moved.push_back(payloads);
        }
        end += payloads.size;
      }
    }
    // A fixed that began as zeros ends the same on any number of threads.
    for (const Bytes& left : moved) {
      uint8_t* left_end = left.data + left.size;
      if (left_end > end) std::fill(std::max(left.data, end), left_end, 0);
    }
  }

  void SpillAndWriteHeader() {
    const uint64_t spilled = SumBefore(header_, kSpilledWord, cores_);
    header_[kMagicWord] = kMagicPerCore * cores_;
    header_[kCoresWord] = cores_;
    header_[kGroupsWord] = Groups(tensor_.count());
    header_[kVarGroupsWord] = spilled / kGroupValues;
    header_[kFixedGroupsWord] = header_[kGroupsWord] - header_[kVarGroupsWord];
    header_[kOverflowWord] = spilled > stream_.var.size;
    StoreUnaligned(stream_.fixed.data, header_);
    if (spilled > stream_.var.size) {
      throw std::invalid_argument("var needs " + std::to_string(spilled) +
                                  " bytes for the symbols that do not fit in fixed, but has " +
                                  std::to_string(stream_.var.size));
    }
    if (spilled == 0) return;

    ParallelFor(cores_, threads_, [&](size_t core, int) {
      const auto split = HANS_NPU_DISPATCH(hans, SplitRaw);
      uint8_t* raw = stream_.var.data + SumBefore(header_, kSpilledWord, core);
      tensor_.ForSpilledTiles(cores_, core, header_[kSpilledWord + core],
                              [&](const Run& run, uint64_t at) { split(run, raw + at); });
      Tensor::FinishStores();
    });
  }

 private:
  // Returns the payload's size.
  uint64_t PackCore(uint32_t core, uint8_t* payload) {
    const uint64_t first = FirstGroup(tensor_.count(), cores_, core);
    const uint64_t groups = CoreGroups(tensor_.count(), cores_, core);
    const uint64_t slot = SlotBytes(room_, cores_, core);
    uint64_t kept = 0;
    uint64_t used = 0;
    if (slot >= kTailBytes) {
      Tail tail{};
      while (kept < groups) {
        const uint64_t tile_groups = std::min<uint64_t>(kTileGroups, groups - kept);
        uint64_t added = 0;
        tensor_.WithTile(first + kept, tile_groups, [&](const Run& tile) {
          added = PackIfFits(tile, tail, payload, used, slot);
        });
        if (added == 0) break;
        used += added;
        kept += tile_groups;
      }
      std::memcpy(payload + used, &tail, kTailBytes);
      used += kTailBytes;
    }
    Tensor::FinishStores();
    header_[kPayloadBytesWord + core] = used;
    header_[kSpilledWord + core] = (groups - kept) * kGroupValues;
    return used;
  }

  // Returns the bytes added. Only packing tells a tile's size, so near the end it is tried on
  // copies.
  uint64_t PackIfFits(const Run& tile, Tail& tail, uint8_t* payload, uint64_t used,
                      uint64_t slot) const {
    const auto pack = HANS_NPU_DISPATCH(hans, PackTile);
    if (TileFits(used, kTileGroups, slot)) {
      return TileBytes(pack(tile, ranks_, tail, payload + used));
    }
    Tail trial_tail = tail;
    uint8_t trial[TileBytes(kTileGroups)];
    const uint32_t full = pack(tile, ranks_, trial_tail, trial);
    if (!TileFits(used, full, slot)) return 0;
    tail = trial_tail;
    std::memcpy(payload + used, trial, TileBytes(full));
    return TileBytes(full);
  }

  const Tensor& tensor_;
  const Stream& stream_;
  const ByteMap ranks_;
  const uint32_t cores_;
  const int threads_;
  const uint64_t room_;
  Header header_{};
};

}  // namespace

void Encode(Bytes values, uint32_t item_bytes, const Stream& stream, bool statistic,
            uint32_t vector_cores, int threads) {
  const Tensor tensor(values, item_bytes, stream.mantissa, Tensor::Access::kRead);
  CheckSizes(tensor.count(), item_bytes, stream.mantissa.size, stream.fixed.size);
  const uint32_t cores =
      CheckSplit(tensor.count(), vector_cores, stream.reshuff, stream.fixed.size);
  threads = tensor.UsefulThreads(threads);

  if (statistic) StoreUnaligned(stream.pdf.data, Histogram(values, item_bytes, threads));
  const auto pdf = LoadUnaligned<Pdf>(stream.pdf.data);
  if (HasNegativeCount(pdf)) throw std::invalid_argument("pdf must have no negative counts");

  Encoder encoder(tensor, stream, pdf, cores, threads);
  if (stream.reshuff) {
    encoder.PackBackToBack();
  } else {
    encoder.PackIntoSlots();
  }
  encoder.SpillAndWriteHeader();
}

}  // namespace hans_npu::cpu::hans
