// The product with fp32 multiply-adds.
#include "op_cpu/flat/registers.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::flat::HANS_NPU_PATH {
namespace {

struct Widening {
  static constexpr size_t kPartVectors = sizeof(float);

  static HANS_NPU_INLINE Floats Operand(const Words& values, size_t vector) {
    return WidenBfloat16(vector < 2 ? values.first : values.second, vector % 2);
  }

  static HANS_NPU_INLINE Floats MultiplyAdd(Floats a, Floats b, Floats sums) {
    return vector::HANS_NPU_PATH::MultiplyAdd(a, b, sums);
  }
};

}  // namespace

const Multiplier kVectorUnit = registers::kMultiplier<Widening>;

}  // namespace hans_npu::cpu::flat::HANS_NPU_PATH
HANS_NPU_PATH_END
