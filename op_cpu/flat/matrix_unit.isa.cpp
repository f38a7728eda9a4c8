// The product with Intel's AMX, whose left operand is the weight.
#include "op_cpu/flat/multiplier.h"
#include "op_cpu/per_path.h"

#if defined(HANS_NPU_BFLOAT16_UNITS)
#include "op_cpu/flat/pairs.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::flat::avx512::pairs {
namespace {

// The registers: sums of band a and block b in 2a + b, then the bands, then the blocks.
constexpr int kBand = 4;
constexpr int kBlock = 6;

template <bool kTwoBlocks>
HANS_NPU_INLINE void LoadSums(const Block* sums) {
  amx::Load<0>(sums[0]);
  amx::Load<2>(sums[1]);
  if constexpr (kTwoBlocks) {
    amx::Load<1>(sums[2]);
    amx::Load<3>(sums[3]);
  }
}

template <bool kTwoBlocks>
HANS_NPU_INLINE void StoreSums(Block* sums) {
  amx::Store<0>(sums[0]);
  amx::Store<2>(sums[1]);
  if constexpr (kTwoBlocks) {
    amx::Store<1>(sums[2]);
    amx::Store<3>(sums[3]);
  }
}

struct Amx {
  // More of x at a time would not stay in L2, which costs more than decoding the weight again.
  static constexpr uint64_t kMostBlocks = 8;

  template <bool kTwoBlocks>
  static HANS_NPU_INLINE void AddProducts(const Decoded& decoded, const uint8_t* x,
                                          size_t pairs_bytes, size_t block_bytes, Block* sums,
                                          Ahead (&ahead)[2]) {
    if (decoded.loads_sums) LoadSums<kTwoBlocks>(sums);
    for (size_t step = 0; step < decoded.steps; ++step, x += amx::kRows * pairs_bytes) {
      // The vector unit is idle now, so this is when to ask for the next tiles: all, for a lone
      // block.
      for (size_t ask = 0; ask < (kTwoBlocks ? 1 : 4); ++ask) ahead[(step + ask) % 2].Early();
      amx::LoadOnce<kBlock>(x, pairs_bytes);
      amx::Load<kBand>(decoded.bands[0][step]);
      amx::MultiplyAdd<0, kBand, kBlock>();
      amx::Load<kBand + 1>(decoded.bands[1][step]);
      amx::MultiplyAdd<2, kBand + 1, kBlock>();
      if constexpr (kTwoBlocks) {
        amx::LoadOnce<kBlock + 1>(x + block_bytes, pairs_bytes);
        amx::MultiplyAdd<1, kBand, kBlock + 1>();
        amx::MultiplyAdd<3, kBand + 1, kBlock + 1>();
      }
    }
    if (decoded.stores_sums) StoreSums<kTwoBlocks>(sums);
  }
};

void MultiplyWithAmx(const Product& product, Run weight_rows) {
  const uint16_t narrow = PairsBytes(product.batch);
  const amx::Registers registers(
      {narrow, narrow, narrow, narrow, amx::kRowBytes, amx::kRowBytes, narrow, narrow});
  Multiply<Amx>(product, weight_rows);
}

}  // namespace
}  // namespace hans_npu::cpu::flat::avx512::pairs
HANS_NPU_PATH_END

const hans_npu::cpu::flat::Multiplier* hans_npu::cpu::flat::MatrixUnit() {
  using namespace avx512::pairs;
  static constexpr Multiplier kUnit = {amx::kRows, SlabBytes, Prepare, MultiplyWithAmx};
  return ActivePath() == Path::kAvx512 && amx::Available() ? &kUnit : nullptr;
}

#elif defined(HANS_NPU_PATH_AVX512) || defined(HANS_NPU_PATH_SCALAR) && !defined(__x86_64__)

const hans_npu::cpu::flat::Multiplier* hans_npu::cpu::flat::MatrixUnit() { return nullptr; }

#endif
