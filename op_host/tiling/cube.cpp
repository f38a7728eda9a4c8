#include "op_host/tiling/cube.h"

#include <algorithm>

#include "hans_npu/chip.h"

namespace hans_npu {
namespace {

// A chunk this large has paid for starting its copies; a larger one only delays the first Mmad.
constexpr uint32_t kAmpleChunkBytes = 64 * 1024;
// The edges of a tile that fits L0C are at most this long together.
constexpr uint32_t kLongestEdges = kLongestEdge + a2::kL0CBytes / a2::kSumBytes / kLongestEdge;
static_assert(std::max(kLongestEdges * a2::kGmLineBytes, 2 * kAmpleChunkBytes) <=
              a2::kL1Bytes / kMatmulSlots);
static_assert(2 * kLongestEdge * a2::kGmLineBytes <= a950::kL1Bytes / kMatmulSlots);

constexpr double kStoreBytesPerCycle = 64;
constexpr double kStoreStartCycles = 500;
constexpr double kHandoverCycles = 80;

// A 950 has more cores for an L2 that is no faster.
double FetchBytesPerCycle(Arch arch) { return arch == Arch::kA950 ? 64 : 96; }

// Of one step, with feeding and multiplying overlapped as far as the slots of L0 allow.
double StepCycles(Arch arch, const CubeWork& work, const CubeBuffers& buffers) {
  const double bytes = buffers.step_k * work.element_bytes;
  const double blocks = bytes / a2::kBlockBytes;
  const double m_fractals = work.m / a2::kFractalLines;
  const double n_fractals = work.n / a2::kFractalLines;
  // Only an operand whose fractals change order on an A2's way to L0 takes more than one load.
  const double loads = arch == Arch::kA950
                           ? 2
                           : (work.a_k_contiguous ? std::min(blocks, m_fractals) : 1) +
                                 (work.b_k_contiguous ? 1 : std::min(blocks, n_fractals));
  const double b_rate = arch == Arch::kA950 ? a950::kL0BBytesPerCycle : a2::kL0BBytesPerCycle;
  const double feed =
      bytes * (work.m / a2::kL0ABytesPerCycle + work.n / b_rate) + loads * a2::kL0LoadStartCycles;
  // The cube multiplies one fractal of A by one of B in a cycle.
  const double multiply = m_fractals * n_fractals * blocks;
  return std::max({feed, multiply, (feed + multiply + kHandoverCycles) / buffers.l0b_slots});
}

}  // namespace

uint32_t L1Bytes(Arch arch) { return arch == Arch::kA950 ? a950::kL1Bytes : a2::kL1Bytes; }

uint32_t L0CSums(Arch arch) {
  return (arch == Arch::kA950 ? a950::kL0CBytes : a2::kL0CBytes) / a2::kSumBytes;
}

CubeBuffers BuffersFor(Arch arch, uint32_t m, uint32_t n, uint32_t element_bytes) {
  // Whole lines of global memory, and powers of two, so that steps divide chunks.
  uint32_t chunk_bytes = a2::kGmLineBytes;
  while ((m + n) * chunk_bytes < kAmpleChunkBytes) chunk_bytes *= 2;
  uint32_t step_bytes = chunk_bytes;
  while (std::max(m, n) * step_bytes > kMatmulL0SlotBytes) step_bytes /= 2;
  const bool spare_slot = n * step_bytes <= MatmulL0BSlotBytes(kMatmulSlots + 1);
  return {chunk_bytes / element_bytes, step_bytes / element_bytes,
          std::min(L0CSums(arch) / (m * n), 2U), kMatmulSlots + spare_slot};
}

double CubeCycles(Arch arch, const CubeWork& work, const CubeBuffers& buffers) {
  const auto k = static_cast<double>(work.k);
  const double fetch = (work.m + work.n) * k * work.element_bytes / FetchBytesPerCycle(arch);
  const double multiply = StepCycles(arch, work, buffers) * k / buffers.step_k;
  const double store =
      kStoreStartCycles + work.m * work.n * work.result_bytes / kStoreBytesPerCycle;
  const double tile = std::max({fetch, store, multiply + (buffers.accumulators > 1 ? 0 : store)});
  return static_cast<double>(work.rounds - 1) * tile + std::max(fetch, multiply) + store;
}

}  // namespace hans_npu
