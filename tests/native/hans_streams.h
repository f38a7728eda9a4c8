// Random tensors and their HANS streams, in buffers of exact size.
#pragma once

#include <stdexcept>

#include "hans_npu/hans_format.h"
#include "op_cpu/hans/codec.h"
#include "op_cpu/hans/sizes.h"
#include "tests/native/check.h"

namespace hans_npu::testing {

struct HansCase {
  Buffer values;
  uint32_t item_bytes;
  uint32_t cores;
  bool reshuff;
  bool statistic;
  Buffer pdf;
  uint64_t fixed_bytes;
};

struct HansBuffers {
  Buffer pdf;
  Buffer mantissa;
  Buffer fixed;
  Buffer var;

  cpu::hans::Stream View(bool reshuff) {
    return {Span(pdf), Span(mantissa), Span(fixed), Span(var), reshuff};
  }

  bool operator==(const HansBuffers& other) const {
    return pdf == other.pdf && mantissa == other.mantissa && fixed == other.fixed &&
           var == other.var;
  }
};

// Symbols fall off geometrically from a random one, or are spread evenly over 2^k of them.
inline Buffer RandomValues(Random& random, uint64_t count, uint32_t item_bytes) {
  Buffer values(count * item_bytes);
  const uint64_t commonest = random();
  const uint64_t spread = random() % 18;
  for (uint64_t at = 0; at < values.size(); at += item_bytes) {
    const uint64_t bits = random();
    std::memcpy(&values[at], &bits, item_bytes - 1);
    const uint64_t symbol = spread > 8 ? __builtin_clzll(bits | 1) + (bits >> 24 & 0x80)
                                       : bits >> 24 & ((1U << spread) - 1);
    values[at + item_bytes - 1] = static_cast<uint8_t>(commonest - symbol);
  }
  return values;
}

inline HansCase RandomHansCase(Random& random, uint64_t count) {
  HansCase made;
  made.item_bytes = random() % 2 ? 2 : 4;
  made.values = RandomValues(random, count, made.item_bytes);
  made.cores = 1 + random() % (random() % 2 ? 4 : hans::kMaxCores);
  made.reshuff = random() % 2;
  made.statistic = random() % 4;
  made.pdf.resize(hans::kSymbols * sizeof(int32_t));
  for (size_t at = 0; at < made.pdf.size(); at += sizeof(int32_t)) made.pdf[at] = random() % 8;
  made.fixed_bytes = hans::FixedBytes(count, hans::StreamCores(count, made.cores), made.reshuff);
  if (!made.reshuff && random() % 2) {
    made.fixed_bytes = hans::kHeaderBytes + random() % made.fixed_bytes;
  }
  return made;
}

inline HansBuffers EncodeHans(HansCase& made, int threads) {
  const cpu::hans::Sizes sizes =
      cpu::hans::WorstCaseSizes(made.values.size() / made.item_bytes, made.item_bytes, made.reshuff,
                                made.cores, made.fixed_bytes);
  HansBuffers buffers{made.pdf, Buffer(sizes.mantissa), Buffer(sizes.fixed), Buffer(sizes.var)};
  cpu::hans::Encode(Span(made.values), made.item_bytes, buffers.View(made.reshuff), made.statistic,
                    made.cores, threads);
  return buffers;
}

}  // namespace hans_npu::testing
