// The dense codec on the CPU. Bad arguments throw std::invalid_argument, bad streams CorruptData.
#pragma once

#include <cstdint>
#include <vector>

#include "hans_npu/bytes.h"
#include "op_cpu/dense/planes.h"
#include "op_cpu/parallel.h"
#include "op_cpu/window.h"

namespace hans_npu::cpu::dense {

struct EncodeJob {
  Layout layout;
  Bytes words;
  uint64_t row_words;  // The length of the tensor's rows, for fitting.
  Bytes table;         // kTableBytes, or none to fit one.
  Bytes stream;        // At least StreamBound.
};

// Returns each stream's size.
std::vector<uint64_t> Encode(const std::vector<EncodeJob>& jobs, int threads,
                             const Meanwhile& meanwhile = {});

struct DecodeJob {
  Layout layout;
  Bytes stream;
  uint64_t first;
  Bytes words;
};

void Decode(const std::vector<DecodeJob>& jobs, int threads, const Meanwhile& meanwhile = {});

struct SuppliedJob {
  Layout layout;
  uint64_t stream_bytes;
  Bytes words;  // All that the stream holds.
};

// Decodes streams that are not in memory. The supply knows each by its place among the jobs.
void DecodeSupplied(const std::vector<SuppliedJob>& jobs, const Supply& supply, int threads);

// Decodes the rows that the int64 `indices` name. One outside the rows throws std::out_of_range.
void GatherRows(const Layout& layout, Bytes stream, uint64_t rows, uint64_t row_words,
                Bytes indices, Bytes words, int threads);

}  // namespace hans_npu::cpu::dense
