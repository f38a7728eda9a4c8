// The product for a few rows of x. Weights go from the stream to the sums in registers.
#pragma once

#include <iterator>

#include "op_cpu/flat/multiplier.h"
#include "op_cpu/flat/piece_reader.h"
#include "op_cpu/flat/results.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::flat::HANS_NPU_PATH::registers {

// Their sums, and what decoding needs, fit AVX2's registers.
constexpr size_t kBlockRows = 8;

// A unit cuts a part's values into kPartVectors operands, and multiplies one of x by one of those.
template <typename Unit>
constexpr size_t kSlabVectors = kParts* Unit::kPartVectors;

template <typename Unit>
uint64_t SlabBytes(uint64_t rows, uint64_t /*batch*/) {
  return rows * kSlabVectors<Unit> * kLanes;
}

// A block is each vector of each slab, for every row in turn.
template <typename Unit>
void Prepare(const Layout& layout, const uint8_t* x, uint64_t rows, uint64_t /*batch*/,
             uint8_t* block) {
  for (uint64_t row = 0; row < rows; ++row, x += layout.columns * kValueBytes) {
    Floats* to = reinterpret_cast<Floats*>(block) + row;
    for (uint64_t slab = 0; slab < PaddedSlabs(layout); ++slab) {
      for (size_t part = 0; part < kParts; ++part) {
        const Words values = InAnyOrder(LoadPadded(x, layout.columns, slab, part));
        for (size_t at = 0; at < Unit::kPartVectors; ++at, to += rows)
          *to = Unit::Operand(values, at);
      }
    }
  }
}

// Each tile's sums start afresh, which keeps the rounding error near that of pairwise summation.
template <typename Unit, size_t kRows>
struct AddRow {
  // Enough independent sums to cover a multiply-add's latency.
  static constexpr size_t kChains = kRows == 1 && kParts > 1 ? 4 : kRows <= 4 ? 2 : 1;

  const Floats* x;
  Floats (*totals)[kBandRows];

  template <typename Row>
  HANS_NPU_INLINE void AddSlab(const Row& weights, size_t slab,
                               Floats (&sums)[kRows][kChains]) const {
    const Floats* from = x + slab * kSlabVectors<Unit> * kRows;
#pragma GCC unroll 4
    for (size_t part = 0; part < kParts; ++part) {
      const Words values = InAnyOrder(weights.At(slab, part));
#pragma GCC unroll 4
      for (size_t at = 0; at < Unit::kPartVectors; ++at) {
        const Floats operand = Unit::Operand(values, at);
#pragma GCC unroll 8
        for (auto& sum : sums)
          sum[at % kChains] = Unit::MultiplyAdd(operand, *from++, sum[at % kChains]);
      }
    }
  }

  template <typename Row>
  HANS_NPU_INLINE void operator()(uint32_t row, const Row& weights, uint32_t slabs) const {
    Floats sums[kRows][kChains] = {};
    // With so little to do for each slab, the loop's own cost shows.
    if (kRows <= 2 && __builtin_constant_p(slabs) && slabs == kTileSlabs) {
#pragma GCC unroll 4
      for (size_t slab = 0; slab < kTileSlabs; ++slab) AddSlab(weights, slab, sums);
    } else {
#pragma GCC unroll 1
      for (size_t slab = 0; slab < slabs; ++slab) AddSlab(weights, slab, sums);
    }
#pragma GCC unroll 8
    for (size_t x_row = 0; x_row < kRows; ++x_row) {
      Floats sum = sums[x_row][0];
      for (size_t chain = 1; chain < kChains; ++chain) sum += sums[x_row][chain];
      totals[x_row][row] += sum;
    }
  }
};

// The sum of each vector's lanes, in order. Fewer vectors than lanes leave partial sums.
template <size_t kCount>
HANS_NPU_INLINE Floats SumsOf(const Floats* vectors) {
  if constexpr (kCount == 1) {
    return *vectors;
  } else {
    return AddPairs(SumsOf<kCount / 2>(vectors), SumsOf<kCount / 2>(vectors + kCount / 2));
  }
}

template <typename Unit, size_t kRows>
void MultiplyBand(const Product& product, uint64_t first_x_row, uint64_t band, Run rows,
                  Ahead& callers_ahead) {
  const Layout& layout = product.stream.layout();
  const Floats* x = reinterpret_cast<const Floats*>(product.prepared_x) +
                    first_x_row * PaddedSlabs(layout) * kSlabVectors<Unit>;
  Floats totals[kRows][kBandRows] = {};
  Ahead ahead = callers_ahead;  // In registers.
  for (uint64_t piece = 0; piece < BandPieces(layout); ++piece) {
    const AddRow<Unit, kRows> add = {x + FirstSlabOf(layout, piece) * kSlabVectors<Unit> * kRows,
                                     totals};
    ReadPiece(product.stream, band, piece, rows, ahead, add);
  }
  callers_ahead = ahead;
  for (size_t x_row = 0; x_row < kRows; ++x_row) {
    Floats sums[kBandRows / kFloatLanes];
    for (size_t at = 0; at < std::size(sums); ++at) {
      sums[at] = SumsOf<kFloatLanes>(totals[x_row] + at * kFloatLanes);
    }
    StoreResults(product, first_x_row + x_row, band, rows, sums);
  }
}

template <typename Unit>
void Multiply(const Product& product, Run weight_rows) {
  static constexpr decltype(&MultiplyBand<Unit, 1>) kForRows[kBlockRows] = {
      MultiplyBand<Unit, 1>, MultiplyBand<Unit, 2>, MultiplyBand<Unit, 3>, MultiplyBand<Unit, 4>,
      MultiplyBand<Unit, 5>, MultiplyBand<Unit, 6>, MultiplyBand<Unit, 7>, MultiplyBand<Unit, 8>};
  Ahead ahead(product.stream, PiecesOf(product.stream.layout(), weight_rows));
  Ahead already_cached;
  const Run bands = BandsOf(weight_rows);
  for (uint64_t band = bands.first; band < bands.end; ++band) {
    for (uint64_t x_row = 0; x_row < product.batch; x_row += kBlockRows) {
      kForRows[Lesser(product.batch - x_row, kBlockRows) - 1](
          product, x_row, band, WithinBand(weight_rows, band), x_row == 0 ? ahead : already_cached);
    }
  }
}

template <typename Unit>
constexpr Multiplier kMultiplier = {kBlockRows, SlabBytes<Unit>, Prepare<Unit>, Multiply<Unit>};

}  // namespace hans_npu::cpu::flat::HANS_NPU_PATH::registers
HANS_NPU_PATH_END
