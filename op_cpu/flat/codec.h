// The flat codec on the CPU. Bad arguments throw std::invalid_argument, and bad data CorruptData.
#pragma once

#include <cstdint>
#include <vector>

#include "hans_npu/bytes.h"
#include "op_cpu/parallel.h"

namespace hans_npu::cpu::flat {

struct EncodeJob {
  Bytes matrix;
  uint64_t rows;
  uint64_t columns;
  Bytes stream;  // Of at least StreamBound. What lies past the stream's end is left undefined.
};

// Returns each stream's size.
std::vector<uint64_t> Encode(const std::vector<EncodeJob>& jobs, int threads,
                             const Meanwhile& meanwhile = {});

struct DecodeJob {
  Bytes stream;
  uint64_t rows;
  uint64_t columns;
  uint64_t first_row;
  Bytes out;  // Whole rows.
};

void Decode(const std::vector<DecodeJob>& jobs, int threads, const Meanwhile& meanwhile = {});

// `indices` are int64. One outside the matrix throws std::out_of_range.
void GatherRows(Bytes stream, uint64_t rows, uint64_t columns, Bytes indices, Bytes out,
                int threads);

}  // namespace hans_npu::cpu::flat
