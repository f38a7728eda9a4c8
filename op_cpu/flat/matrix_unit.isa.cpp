// The product with Intel's AMX. Two bands of a tile column are decoded into L1, and then multiplied
// by two blocks of x at a time. The weight is the left operand, which needs no interleaving.
#include <vector>

#include "op_cpu/flat/multiplier.h"
#include "op_cpu/flat/piece_reader.h"

// A compiler that ships this header has an assembler that knows the instructions.
#if defined(HANS_NPU_PATH_AVX512) && __has_include(<amxtileintrin.h>)
#include "op_cpu/amx.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::flat::avx512 {
namespace {

using amx::Block;
static_assert(amx::kRows == kBandRows);

// A step is the columns that one instruction takes.
constexpr size_t kSlabSteps = kSlabValueBytes / amx::kRowBytes;
using DecodedTile = Block[kTileSlabs * kSlabSteps];
// The registers: sums of band a and block b in 2a + b, then the bands, then the blocks.
constexpr int kBand = 4;
constexpr int kBlock = 6;

// Four rounds of a perfect shuffle transpose 16 rows of 16 dwords.
HANS_NPU_INLINE void Transpose(Block& block) {
  const __m512i front = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const __m512i back = _mm512_add_epi32(front, _mm512_set1_epi32(8));
  __m512i rows[2][amx::kRows];
  for (size_t row = 0; row < amx::kRows; ++row) rows[0][row] = _mm512_load_si512(block.rows[row]);
#pragma GCC unroll 4
  for (size_t round = 0; round < 4; ++round) {
    const auto& from = rows[round % 2];
    auto& to = rows[1 - round % 2];
#pragma GCC unroll 8
    for (size_t row = 0; row < amx::kRows / 2; ++row) {
      to[2 * row] = _mm512_permutex2var_epi32(from[row], front, from[row + amx::kRows / 2]);
      to[2 * row + 1] = _mm512_permutex2var_epi32(from[row], back, from[row + amx::kRows / 2]);
    }
  }
  for (size_t row = 0; row < amx::kRows; ++row) Store(block.rows[row], rows[0][row]);
}

HANS_NPU_INLINE void StoreSteps(Block* steps, size_t row, Part bytes) {
  const Words values = InAnyOrder(bytes);
  Store(steps[0].rows[row], values.first);
  Store(steps[1].rows[row], values.second);
}

uint64_t SlabBytes(uint64_t /*rows*/) { return kSlabSteps * sizeof(Block); }

void Prepare(const Layout& layout, const uint8_t* x, uint64_t rows, uint8_t* block) {
  auto* steps = reinterpret_cast<Block*>(block);
  for (uint64_t slab = 0; slab < PaddedSlabs(layout); ++slab, steps += kSlabSteps) {
    for (uint64_t row = 0; row < amx::kRows; ++row) {
      StoreSteps(steps, row,
                 row < rows
                     ? LoadPadded(x + row * layout.columns * kValueBytes, layout.columns, slab, 0)
                     : Part{});
    }
    for (size_t step = 0; step < kSlabSteps; ++step) Transpose(steps[step]);
  }
}

struct DecodeRow {
  Block* steps;

  template <typename Row>
  HANS_NPU_INLINE void operator()(uint32_t row, const Row& weights, uint32_t slabs) const {
    for (size_t slab = 0; slab < slabs; ++slab) {
      StoreSteps(steps + slab * kSlabSteps, row, weights.At(slab, 0));
    }
  }
};

// A band's rows that were not decoded give sums that nobody reads.
template <bool kTwoBlocks>
HANS_NPU_INLINE void AddProducts(const DecodedTile (&bands)[2], size_t steps, const Block* x,
                                 size_t block_steps, Block* sums) {
  amx::Load<0>(sums[0]);
  amx::Load<2>(sums[1]);
  if constexpr (kTwoBlocks) {
    amx::Load<1>(sums[2]);
    amx::Load<3>(sums[3]);
  }
  for (size_t step = 0; step < steps; ++step) {
    amx::LoadOnce<kBlock>(x[step]);
    amx::Load<kBand>(bands[0][step]);
    amx::MultiplyAdd<0, kBand, kBlock>();
    amx::Load<kBand + 1>(bands[1][step]);
    amx::MultiplyAdd<2, kBand + 1, kBlock>();
    if constexpr (kTwoBlocks) {
      amx::LoadOnce<kBlock + 1>(x[block_steps + step]);
      amx::MultiplyAdd<1, kBand, kBlock + 1>();
      amx::MultiplyAdd<3, kBand + 1, kBlock + 1>();
    }
  }
  amx::Store<0>(sums[0]);
  amx::Store<2>(sums[1]);
  if constexpr (kTwoBlocks) {
    amx::Store<1>(sums[2]);
    amx::Store<3>(sums[3]);
  }
}

// Leaves the sums zero.
void StoreResults(const Product& product, uint64_t first_x_row, uint64_t band, Run rows,
                  Block& sums) {
  Transpose(sums);
  const uint64_t first = band * kBandRows + rows.first;
  const __mmask16 results = (1U << (rows.end - rows.first)) - 1;
  Floats bias{};
  if (product.bias != nullptr) {
    bias =
        Floats(Bits(_mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(results, product.BiasAt(first))))
               << 16);
  }
  for (uint64_t row = 0; row < Lesser(product.batch - first_x_row, amx::kRows); ++row) {
    const Floats sum =
        _mm512_maskz_loadu_ps(results, sums.rows[row] + rows.first * sizeof(float)) + bias;
    const Bits rounded = sum == sum ? RoundedToBfloat16(Bits(sum)) : Bits{} + kBfloat16Nan;
    _mm512_mask_cvtepi32_storeu_epi16(product.OutAt(first_x_row + row, first), results,
                                      __m512i(rounded));
  }
  sums = {};
}

void Multiply(const Product& product, Run weight_rows) {
  const Stream& stream = product.stream;
  const Layout& layout = stream.layout();
  const uint64_t blocks = CeilDiv(product.batch, amx::kRows);
  const uint64_t block_steps = PaddedSlabs(layout) * kSlabSteps;
  std::vector<Block> sums(2 * blocks);  // For each block, of both bands.
  DecodedTile decoded[2] = {};
  const amx::Registers registers;
  const Run bands = BandsOf(weight_rows);
  for (uint64_t top = bands.first; top < bands.end; top += 2) {
    const uint64_t count = Lesser<uint64_t>(bands.end - top, 2);
    Ahead ahead[2];
    for (uint64_t band = top; band < top + count; ++band) {
      ahead[band - top] =
          Ahead(stream, {band * BandPieces(layout), (band + 1) * BandPieces(layout)});
    }
    for (uint64_t piece = 0; piece < BandPieces(layout); ++piece) {
      for (uint64_t band = top; band < top + count; ++band) {
        ReadPiece(stream, band, piece, WithinBand(weight_rows, band), ahead[band - top],
                  DecodeRow{decoded[band - top]});
      }
      const size_t steps =
          (piece < layout.band_tiles ? SlabsOfTile(layout, piece) : 1) * kSlabSteps;
      const Block* x = reinterpret_cast<const Block*>(product.prepared_x) +
                       FirstSlabOf(layout, piece) * kSlabSteps;
      for (uint64_t block = 0; block < blocks; block += 2, x += 2 * block_steps) {
        if (block + 1 < blocks) {
          AddProducts<true>(decoded, steps, x, block_steps, &sums[2 * block]);
        } else {
          AddProducts<false>(decoded, steps, x, block_steps, &sums[2 * block]);
        }
      }
    }
    for (uint64_t block = 0; block < blocks; ++block) {
      for (uint64_t band = top; band < top + count; ++band) {
        StoreResults(product, block * amx::kRows, band, WithinBand(weight_rows, band),
                     sums[2 * block + band - top]);
      }
    }
  }
}

}  // namespace
}  // namespace hans_npu::cpu::flat::avx512
HANS_NPU_PATH_END

const hans_npu::cpu::flat::Multiplier* hans_npu::cpu::flat::MatrixUnit() {
  static constexpr Multiplier kUnit = {amx::kRows, avx512::SlabBytes, avx512::Prepare,
                                       avx512::Multiply};
  return ActivePath() == Path::kAvx512 && amx::Available() ? &kUnit : nullptr;
}

#elif defined(HANS_NPU_PATH_AVX512) || defined(HANS_NPU_PATH_SCALAR) && !defined(__x86_64__)

const hans_npu::cpu::flat::Multiplier* hans_npu::cpu::flat::MatrixUnit() { return nullptr; }

#endif
