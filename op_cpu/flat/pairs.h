// The product for units that multiply pairs of bf16 values. Two bands of a tile column are decoded
// into L1, and then multiplied by two blocks of x at a time. A block has a lane for each of 16 rows
// of x, so the weight needs no interleaving.
#pragma once

#include <algorithm>

#include "op_cpu/amx.h"
#include "op_cpu/flat/multiplier.h"
#include "op_cpu/flat/piece_reader.h"
#include "op_cpu/flat/results.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::flat::avx512::pairs {

using amx::Block;
static_assert(amx::kRows == kBandRows);

// A step is the columns that one instruction takes.
constexpr size_t kSlabSteps = kSlabValueBytes / amx::kRowBytes;
using DecodedTile = Block[kTileSlabs * kSlabSteps];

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

// A step of prepared x has a pair of values for each row of its block. With few rows it is narrow,
// or reading its padding would take longer than reading the weight.
constexpr uint16_t PairsBytes(uint64_t batch) {
  return sizeof(uint32_t) * (batch <= 2 ? 2 : batch <= 4 ? 4 : batch <= 8 ? 8 : amx::kRows);
}

inline uint64_t SlabBytes(uint64_t /*rows*/, uint64_t batch) {
  return kSlabSteps * amx::kRows * PairsBytes(batch);
}

inline void Prepare(const Layout& layout, const uint8_t* x, uint64_t rows, uint64_t batch,
                    uint8_t* block) {
  const size_t bytes = PairsBytes(batch);
  const __mmask16 pairs = (1U << bytes / sizeof(uint32_t)) - 1;
  for (uint64_t slab = 0; slab < PaddedSlabs(layout); ++slab) {
    Block steps[kSlabSteps] = {};
    for (uint64_t row = 0; row < rows; ++row) {
      StoreSteps(steps, row,
                 LoadPadded(x + row * layout.columns * kValueBytes, layout.columns, slab, 0));
    }
    for (Block& step : steps) {
      Transpose(step);
      for (const auto& row : step.rows) {
        _mm512_mask_storeu_epi32(block, pairs, _mm512_load_si512(row));
        block += bytes;
      }
    }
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

// A tile column of two bands. Rows that were not decoded give sums that nobody reads.
struct Decoded {
  DecodedTile bands[2];
  size_t steps;
  // Whether the sums come from memory and go back to it, or stay in the registers.
  bool loads_sums;
  bool stores_sums;
};

// Leaves the sums zero.
inline void StoreBlock(const Product& product, uint64_t first_x_row, uint64_t band, Run rows,
                       Block& sums) {
  Transpose(sums);
  for (uint64_t row = 0; row < Lesser(product.batch - first_x_row, amx::kRows); ++row) {
    StoreResults(product, first_x_row + row, band, rows, sums.rows[row]);
  }
  sums = {};
}

template <typename Unit>
void MultiplyBlocks(const Product& product, Run weight_rows, uint64_t first_block,
                    uint64_t blocks) {
  const Stream& stream = product.stream;
  const Layout& layout = stream.layout();
  const size_t pairs_bytes = PairsBytes(product.batch);
  const uint64_t slab_bytes = SlabBytes(amx::kRows, product.batch);
  const uint64_t block_bytes = PaddedSlabs(layout) * slab_bytes;
  Block sums[2 * Unit::kMostBlocks];  // For each block, of both bands.
  std::fill_n(sums, 2 * blocks, Block{});
  Decoded decoded = {};
  // The two bands are from the two halves of the rows, so that each half is read in order.
  const Run bands = BandsOf(weight_rows);
  const uint64_t middle = bands.first + CeilDiv(bands.end - bands.first, 2);
  const uint64_t pieces = BandPieces(layout);
  Ahead ahead[2] = {{stream, {bands.first * pieces, middle * pieces}},
                    {stream, {middle * pieces, bands.end * pieces}}};
  for (uint64_t top = bands.first; top < middle; ++top) {
    const uint64_t pair[2] = {top, top + middle - bands.first};
    const size_t count = pair[1] < bands.end ? 2 : 1;
    for (uint64_t piece = 0; piece < pieces; ++piece) {
      for (size_t at = 0; at < count; ++at) {
        ReadPiece(stream, pair[at], piece, WithinBand(weight_rows, pair[at]), ahead[at],
                  DecodeRow{decoded.bands[at]});
      }
      decoded.steps = (piece < layout.band_tiles ? SlabsOfTile(layout, piece) : 1) * kSlabSteps;
      decoded.loads_sums = blocks > 2 || piece == 0;
      decoded.stores_sums = blocks > 2 || piece + 1 == pieces;
      const uint8_t* x =
          product.prepared_x + first_block * block_bytes + FirstSlabOf(layout, piece) * slab_bytes;
      for (uint64_t block = 0; block < blocks; block += 2, x += 2 * block_bytes) {
        if (block + 1 < blocks) {
          Unit::template AddProducts<true>(decoded, x, pairs_bytes, block_bytes, &sums[2 * block],
                                           ahead);
        } else {
          Unit::template AddProducts<false>(decoded, x, pairs_bytes, block_bytes, &sums[2 * block],
                                            ahead);
        }
      }
    }
    for (uint64_t block = 0; block < blocks; ++block) {
      for (size_t at = 0; at < count; ++at) {
        StoreBlock(product, (first_block + block) * amx::kRows, pair[at],
                   WithinBand(weight_rows, pair[at]), sums[2 * block + at]);
      }
    }
  }
}

// The unit's AddProducts adds what `decoded` gives with one block or two to their sums. Those are
// the first block's of both bands, and then the second's, each with a row for a row of the weight.
template <typename Unit>
void Multiply(const Product& product, Run weight_rows) {
  const uint64_t blocks = CeilDiv(product.batch, amx::kRows);
  const uint64_t step = CeilDiv(blocks, CeilDiv(blocks, Unit::kMostBlocks));
  for (uint64_t first = 0; first < blocks; first += step) {
    MultiplyBlocks<Unit>(product, weight_rows, first, Lesser(step, blocks - first));
  }
}

}  // namespace hans_npu::cpu::flat::avx512::pairs
HANS_NPU_PATH_END
