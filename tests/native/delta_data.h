// Pairs of versions for the delta codec's native tests.
#pragma once

#include "op_cpu/delta/codec.h"
#include "tests/native/dense_data.h"

namespace hans_npu::testing {

// Each stretch has its own share of changes, from none to all, and its own size of step.
inline Buffer Changed(Random& random, const dense::Layout& layout, Buffer words) {
  uint64_t one_in = 0;
  uint32_t step_bits = 0;
  for (size_t at = 0; at < words.size(); at += layout.word_bytes) {
    if (at == 0 || random() % 20000 == 0) {
      one_in = uint64_t{1} << (random() % 2 == 0 ? random() % 3 : random() % 18);
      step_bits = 1 + random() % (8 * layout.word_bytes);
    }
    if (random() % one_in != 0) continue;
    uint64_t word = 0;
    std::memcpy(&word, &words[at], layout.word_bytes);
    const uint64_t step = random() >> (random() % 64 == 0 ? 0 : 64 - step_bits);
    word += random() % 2 == 0 ? step : 0 - step;
    std::memcpy(&words[at], &word, layout.word_bytes);
  }
  return words;
}

struct Delta {
  Buffer stream;
  bool rivalled;
};

inline Delta DeltaOf(const dense::Layout& layout, Buffer& words, Buffer& base, int threads) {
  Buffer stream;
  const auto allocate = [&](const std::vector<uint64_t>& sizes) {
    stream = Buffer(sizes[0]);
    return std::vector<Bytes>{Span(stream)};
  };
  const bool rivalled =
      cpu::delta::Encode({{layout, Span(words), Span(base)}}, threads, allocate)[0];
  return {std::move(stream), rivalled};
}

}  // namespace hans_npu::testing
