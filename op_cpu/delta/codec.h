// The delta codec on the CPU. Bad arguments throw std::invalid_argument, bad streams CorruptData.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "hans_npu/bytes.h"
#include "hans_npu/delta_format.h"
#include "op_cpu/parallel.h"

namespace hans_npu::cpu::delta {

using ::hans_npu::delta::Form;
using ::hans_npu::delta::Header;
using ::hans_npu::delta::Layout;
using ::hans_npu::delta::Verdict;

std::vector<uint64_t> Fingerprints(const std::vector<Bytes>& buffers, int threads);

struct EncodeJob {
  Layout layout;
  Bytes words;
  Bytes base;
};

// Gives buffers of at least these sizes. It is called once, on the calling thread.
using Allocate = std::function<std::vector<Bytes>(const std::vector<uint64_t>&)>;

// Writes a stream of changes for each job. Returns whether a dense stream might be smaller.
std::vector<bool> Encode(const std::vector<EncodeJob>& jobs, int threads, const Allocate& allocate,
                         const Meanwhile& meanwhile = {});

// Throws unless the stream starts with the header of so many words of this layout.
Header ParseHeader(const Layout& layout, Bytes stream, uint64_t words);
Form FormOf(const Header& header);
// Also throws unless the index of a stream of changes gives it exactly its size.
Header ParseFront(const Layout& layout, Bytes stream, uint64_t words);

struct CheckJob {
  Layout layout;
  Bytes stream;
  Bytes base;
};

// Throws if any stream is damaged.
std::vector<Verdict> Check(const std::vector<CheckJob>& jobs, int threads,
                           const Meanwhile& meanwhile = {});

struct ApplyJob {
  Layout layout;
  Bytes stream;
  Bytes base;
  Bytes words;  // The base itself, or memory that no job reads.
};

// For streams of changes. Without Check it is safe, but may give any words.
void Apply(const std::vector<ApplyJob>& jobs, int threads);

}  // namespace hans_npu::cpu::delta
