// What matmul's tiling tells its kernel: C (m x n) = A (m x k) B (k x n), `batch` times.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "hans_npu/portable.h"
#include "hans_npu/split.h"

namespace hans_npu {

// L1 and L0A each hold two slots, so that one is filled while the other is used. L0B holds as many
// or, if they fit, one more.
constexpr uint32_t kMatmulSlots = 2;
constexpr uint32_t kMatmulL0SlotBytes = a2::kL0ABytes / kMatmulSlots;
static_assert(a2::kL0ABytes == a2::kL0BBytes);

HANS_NPU_SHARED uint32_t MatmulL0BSlotBytes(uint32_t slots) {
  return RoundDown(a2::kL0BBytes / slots, a2::kFractalBytes);
}

// How a product uses a cube core's memories.
struct CubeBuffers {
  uint32_t chunk_k;       // The depth of one copy into L1: a multiple of step_k.
  uint32_t step_k;        // The depth of one Mmad.
  uint32_t accumulators;  // The tiles that L0C holds: 1 or 2.
  uint32_t l0b_slots;
};

enum class MatmulType : uint32_t { kFloat16, kBfloat16, kInt8 };

// An operand's side is its axis that is not k: m for A and n for B.
struct MatmulOperand {
  Split side;             // Each share is the edge of a tile; `tile` is the longest, once padded.
  uint64_t batch_stride;  // Elements; 0 if one matrix serves the whole batch.
  uint32_t k_contiguous;  // Whether it is stored as side x k, not as k x side.
};

struct MatmulPlan {
  MatmulOperand a;
  MatmulOperand b;
  uint64_t batch;
  uint64_t k;
  CubeBuffers cube;
  MatmulType type;
  uint32_t wide_result;  // Whether C takes the four-byte sums as they are.
};

}  // namespace hans_npu
