// What the tilings of matmul and of the flat product know about a cube core.
#pragma once

#include <cstdint>

#include "hans_npu/matmul_plan.h"

namespace hans_npu {

// A longer edge would leave room in L0C only for a sliver, which reads more for each product.
constexpr uint32_t kLongestEdge = 256;

uint32_t L1Bytes(Arch arch);
// How many sums L0C holds.
uint32_t L0CSums(Arch arch);

// For tiles of at most m x n. There are no accumulators if that is too large.
CubeBuffers BuffersFor(Arch arch, uint32_t m, uint32_t n, uint32_t element_bytes);

// One core's work: `rounds` tiles, of m x n on average.
struct CubeWork {
  double m;
  double n;
  uint64_t k;
  uint64_t rounds;
  uint32_t element_bytes;
  uint32_t result_bytes;
  bool a_k_contiguous;
  bool b_k_contiguous;
};

// A rough estimate, with all cores at work. It only ranks the ways to cut a product.
double CubeCycles(Arch arch, const CubeWork& work, const CubeBuffers& buffers);

}  // namespace hans_npu
