// Deals words into byte planes, and joins them again.
#pragma once

#include <array>
#include <cstdint>

#include "hans_npu/dense_format.h"
#include "op_cpu/dense/upcoming.h"
#include "op_cpu/lines.h"
#include "op_cpu/path.h"
#include "op_cpu/streaming.h"

namespace hans_npu::cpu::dense {

using namespace ::hans_npu::dense;

using Planes = std::array<uint8_t*, kMaxPlanes>;
using ConstPlanes = std::array<const uint8_t*, kMaxPlanes>;

// The offset of every word, lined up with its top 16 bits.
class Offsets {
 public:
  static constexpr uint32_t kRun = 1024;

  Offsets() = default;
  // `offsets` holds `period` of them, or one if that is 0.
  Offsets(Arrangement arrangement, const uint8_t* offsets, uint32_t period);

  // Those of the kRun words from `word` on.
  const uint16_t* From(uint64_t word) const { return shifted_.data() + word % period_; }

 private:
  uint32_t period_ = 1;
  Lines<uint16_t> shifted_;
};

// Both handle `count` words, of which the first is number `first` in its stream. A split may write
// its planes up to the next multiple of 64.
HANS_NPU_DECLARE_PER_PATH(void SplitWords(const Layout& layout, const Offsets& offsets,
                                          uint64_t first, uint32_t count, const uint8_t* words,
                                          Planes planes, Upcoming& upcoming);
                          void JoinWords(const Layout& layout, const Offsets& offsets,
                                         uint64_t first, uint32_t count, ConstPlanes planes,
                                         uint8_t* words, bool streaming, Upcoming& upcoming);)

HANS_NPU_DECLARE_PER_PATH(void CopyStreaming(const uint8_t* from, size_t bytes, uint8_t* to);)

}  // namespace hans_npu::cpu::dense
