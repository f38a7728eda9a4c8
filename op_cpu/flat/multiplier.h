// What multiplies rows of x by rows of a flat weight: fp32 multiply-adds, or a unit for bf16.
#pragma once

#include <cstdint>

#include "op_cpu/flat/stream.h"
#include "op_cpu/path.h"

namespace hans_npu::cpu::flat {

struct Product {
  const Stream& stream;
  Run weight_rows;  // Each gives a column of `out`, and has a value in `bias`.
  uint64_t batch;
  const uint8_t* prepared_x;
  const uint8_t* bias;  // Or null.
  uint8_t* out;

  uint8_t* OutAt(uint64_t x_row, uint64_t weight_row) const {
    const uint64_t width = weight_rows.end - weight_rows.first;
    return out + (x_row * width + weight_row - weight_rows.first) * kValueBytes;
  }

  const uint8_t* BiasAt(uint64_t weight_row) const {
    return bias + (weight_row - weight_rows.first) * kValueBytes;
  }
};

struct Multiplier {
  // x is prepared in blocks of so many rows, of which only the last may be short.
  uint64_t block_rows;
  // Of a prepared block of `rows` out of `batch`, for each slab. A multiple of a cache line.
  uint64_t (*slab_bytes)(uint64_t rows, uint64_t batch);
  void (*prepare)(const Layout& layout, const uint8_t* x, uint64_t rows, uint64_t batch,
                  uint8_t* block);
  // Writes the results of some of the product's weight rows.
  void (*multiply)(const Product& product, Run weight_rows);
};

HANS_NPU_DECLARE_PER_PATH(extern const Multiplier kVectorUnit;)

// Null unless the active path is the widest, the processor has AMX, and Linux lets us use it.
const Multiplier* MatrixUnit();
// Null unless the active path is the widest, and the processor has AVX512_BF16.
const Multiplier* PairUnit(uint64_t batch);

}  // namespace hans_npu::cpu::flat
