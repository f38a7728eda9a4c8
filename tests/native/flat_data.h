// Matrices that reach every mode of the flat stream.
#pragma once

#include "op_cpu/flat/codec.h"
#include "op_cpu/flat/stream.h"
#include "tests/native/check.h"

namespace hans_npu::testing {

inline Buffer FlatMatrix(Random& random, size_t rows, size_t columns) {
  Buffer matrix(rows * columns * flat::kValueBytes);
  const uint32_t base = random() % 121;
  const uint32_t one_stray_in = 1U << random() % 12;
  const bool pruned = random() % 3 == 0;
  for (size_t at = 0; at < matrix.size(); at += flat::kValueBytes) {
    const auto bits = static_cast<uint16_t>(random());
    const uint16_t usual = (bits & 0x87FF) + (base << 8);
    const bool zero = pruned && random() % 2 == 0;
    StoreUnaligned<uint16_t>(&matrix[at], random() % one_stray_in == 0 ? bits : zero ? 0 : usual);
  }
  return matrix;
}

inline Buffer FlatStream(Buffer& matrix, size_t rows, size_t columns, int threads) {
  Buffer room(flat::StreamBound(flat::LayoutOf(rows, columns)), 0xA5);
  const auto size = cpu::flat::Encode({{Span(matrix), rows, columns, Span(room)}}, threads)[0];
  return {room.begin(), room.begin() + static_cast<ptrdiff_t>(size)};
}

}  // namespace hans_npu::testing
