#include "op_sim/timing/memory_system.h"

#include <algorithm>

#include "hans_npu/integer.h"
#include "op_sim/core/cost.h"

namespace hans_npu::sim {
namespace {

constexpr uint64_t kLineBytes = a2::kGmLineBytes;
constexpr uint64_t kPieceBytes = cost::kDmaPieceBytes;
constexpr uint64_t kPageLines = 256;

// The pieces of the line at `start` that [begin, end) meets, as bits.
uint8_t PiecesOf(uint64_t start, uint64_t begin, uint64_t end) {
  const uint64_t first = (std::max(begin, start) - start) / kPieceBytes;
  const uint64_t last = (std::min(end, start + kLineBytes) - 1 - start) / kPieceBytes;
  return (2U << last) - (1U << first);
}

double Reserve(double& free_at, double now, double cycles) {
  return free_at = std::max(free_at, now) + cycles;
}

}  // namespace

uint32_t MemorySystem::IndexOf(uint64_t address) {
  const uint64_t line = address / kLineBytes;
  const auto [page, added] = pages_.try_emplace(line / kPageLines, lines_.size());
  if (added) lines_.resize(lines_.size() + kPageLines);
  return page->second + line % kPageLines;
}

void MemorySystem::Unlink(uint32_t index) {
  const CacheLine& line = lines_[index];
  lines_[line.older].newer = line.newer;
  lines_[line.newer].older = line.older;
  cached_bytes_ -= kLineBytes;
}

MemorySystem::CacheLine& MemorySystem::Use(uint64_t address) {
  const uint32_t index = IndexOf(address);
  if (lines_[index].valid != 0) Unlink(index);
  if (cached_bytes_ + kLineBytes > rates_.l2_bytes) {
    const uint32_t oldest = lines_[0].newer;
    Unlink(oldest);
    lines_[oldest] = {};
  }
  CacheLine& line = lines_[index];
  line.older = lines_[0].older;
  line.newer = 0;
  lines_[line.older].newer = lines_[0].older = index;
  cached_bytes_ += kLineBytes;
  return line;
}

void MemorySystem::Preload(uint64_t address, uint64_t bytes) {
  for (uint64_t start = RoundDown(address, kLineBytes); start < address + bytes;
       start += kLineBytes) {
    CacheLine& line = Use(start);
    line.dirty = line.valid |= PiecesOf(start, address, address + bytes);
  }
}

MemorySystem::Served MemorySystem::Serve(const Transfer& transfer, uint64_t address, uint64_t bytes,
                                         double now) {
  const double cached = RoundUp(bytes, kPieceBytes) * double{transfer.l2_waste};
  Served served{Reserve(l2_free_at_, now, cached / rates_.l2_bytes_per_cycle), false};
  for (uint64_t start = RoundDown(address, kLineBytes); start < address + bytes;
       start += kLineBytes) {
    CacheLine uncached;
    CacheLine& line = transfer.bypasses_l2 ? uncached : Use(start);
    const uint8_t pieces = PiecesOf(start, address, address + bytes);
    const uint64_t moved =
        kPieceBytes * __builtin_popcount(pieces & ~(transfer.writes ? line.dirty : line.valid));
    line.valid |= pieces;
    if (transfer.writes) line.dirty |= pieces;
    if (moved > 0) {
      const double cycles = moved * double{transfer.memory_waste} / rates_.memory_bytes_per_cycle;
      memory_bytes_ += moved;
      Reserve(bus_free_at_, now, cycles);
      if (!transfer.writes || transfer.bypasses_l2) {
        line.filled_at = static_cast<float>(Reserve(reads_free_at_, now, cycles));
        served = {std::max(served.at, reads_free_at_), true};
      }
    } else if (!transfer.writes && line.filled_at > now) {  // Another core's miss is on its way.
      served = {std::max<double>(served.at, line.filled_at), true};
    }
  }
  return served;
}

}  // namespace hans_npu::sim
