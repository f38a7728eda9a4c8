#include <algorithm>
#include <atomic>
#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>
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

// Most waits are far shorter than the time slice that yielding gives away on a busy machine.
void AwaitTurn(const std::atomic<size_t>& turn, size_t mine) {
  using Clock = std::chrono::steady_clock;
  if (turn == mine) return;
  const auto patience_ends = Clock::now() + std::chrono::microseconds(500);
  while (turn != mine) {
    if (Clock::now() > patience_ends) std::this_thread::yield();
  }
}

class Encoder {
 public:
  Encoder(const Tensor& tensor, const Stream& stream, const Pdf& pdf, uint32_t cores, int threads)
      : tensor_(tensor),
        stream_(stream),
        ranks_(Inverse(SymbolsByRank(pdf)), pdf),
        cores_(cores),
        threads_(threads),
        room_(Room(tensor.count(), cores, stream.fixed.size, stream.reshuff)) {}

  void PackIntoSlots() {
    ParallelFor(cores_, threads_, [&](size_t core, int) {
      PackCore(core, stream_.fixed.data + SlotOffset(room_, cores_, core));
    });
  }

  // A payload's place is unknown until those before it are done. So it is packed in one of the last
  // slots, which serve the threads as scratch, and moved down in its turn while still in the cache.
  // Cores finish in order, so no two at work share a slot, and no move reaches a slot in use.
  void PackBackToBack() {
    uint8_t* const fixed = stream_.fixed.data;
    uint64_t end = kHeaderBytes;
    std::atomic<size_t> turn{0};
    std::array<uint64_t, kMaxCores> scratch_used{};
    ParallelFor(cores_, threads_, [&](size_t core, int) {
      const uint32_t slot = cores_ - 1 - (cores_ - 1 - core) % threads_;
      const uint64_t start = turn == core ? end : SlotOffset(room_, cores_, slot);
      const uint64_t size = PackCore(core, fixed + start);
      AwaitTurn(turn, core);
      if (start != end) {
        const auto move = HANS_NPU_DISPATCH(hans, MoveDown);
        move({fixed + start, size}, fixed + end, tensor_.MayStream(fixed));
        FinishStreaming();
        scratch_used[slot] = std::max(scratch_used[slot], size);
      }
      end += size;
      ++turn;
    });

    // A fixed that began as zeros ends the same on any number of threads.
    ParallelFor(cores_, threads_, [&](size_t slot, int) {
      const uint64_t start = SlotOffset(room_, cores_, slot);
      const uint64_t stop = start + scratch_used[slot];
      if (stop > end) std::fill(fixed + std::max(start, end), fixed + stop, 0);
    });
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
      FinishStreaming();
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
      const auto pack = HANS_NPU_DISPATCH(hans, PackTile);
      Tail tail{};
      while (kept < groups) {
        const uint64_t tile_groups = std::min<uint64_t>(kTileGroups, groups - kept);
        uint64_t added = 0;
        tensor_.WithTile(first + kept, tile_groups, [&](const Run& tile) {
          added = pack(tile, ranks_, tail, {payload, slot}, used);
        });
        if (added == 0) break;
        used += added;
        kept += tile_groups;
      }
      std::memcpy(payload + used, &tail, kTailBytes);
      used += kTailBytes;
    }
    FinishStreaming();
    header_[kPayloadBytesWord + core] = used;
    header_[kSpilledWord + core] = (groups - kept) * kGroupValues;
    return used;
  }

  const Tensor& tensor_;
  const Stream& stream_;
  const SymbolMap ranks_;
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
