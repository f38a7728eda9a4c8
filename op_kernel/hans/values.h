// Values, seen as unsigned words of 16 or 32 bits, and how a kernel reads them.
#pragma once

#include <cstdint>

#include "hans_npu/hans_format.h"
#include "hans_npu/split.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/lanes.h"
#include "op_kernel/common/sync.h"

namespace hans_npu::hans {

template <typename Word>
constexpr uint32_t kLowBytes = sizeof(Word) - 1;
template <typename Word>
constexpr uint32_t kSymbolShift = 8 * kLowBytes<Word>;

template <typename Word>
constexpr bool kNarrow = sizeof(Word) == sizeof(uint16_t);

// The padded values of one of the stream's cores.
__aicore__ inline Share CoreValues(uint64_t values, uint32_t cores, uint32_t core) {
  const uint64_t begin = FirstGroup(values, cores, core) * kGroupValues;
  return {begin, begin + CoreGroups(values, cores, core) * kGroupValues};
}

// Hands out a share of the padded values piece by piece, with the next piece already on its way.
// The share and the pieces are whole groups.
template <typename Word>
class ValueReader {
 public:
  struct Piece {
    LocalTensor<Word> words;  // The vector pipe may overwrite them.
    uint64_t first;
    uint32_t count;
  };

  // `storage` holds two pieces of `step` words.
  __aicore__ inline ValueReader(const LocalTensor<Word>& storage, uint32_t step, GM_ADDR x,
                                uint64_t values, const Share& share)
      : ring_(storage, step), step_(step), x_(x), values_(values), left_(share) {
    Fetch(left_.begin);
  }

  __aicore__ inline bool Done() const { return left_.begin >= left_.end; }

  __aicore__ inline Piece Take() {
    Fetch(left_.begin + step_);
    const Piece piece{ring_.BeginUse(), left_.begin, CountAt(left_.begin)};
    left_.begin += piece.count;
    if (left_.begin > values_) {
      uint64_t padding[2] = {~uint64_t{0} << (values_ % kGroupValues), 0};
      AscendC::Duplicate(piece.words[piece.count - kGroupValues], Word{0}, padding, 1, 1,
                         kRepeatBlocks);
      AscendC::PipeBarrier<PIPE_V>();
    }
    return piece;
  }

  __aicore__ inline void Release() { ring_.EndUse(); }

 private:
  __aicore__ inline uint32_t CountAt(uint64_t first) const {
    return static_cast<uint32_t>(Lesser<uint64_t>(step_, left_.end - first));
  }

  __aicore__ inline void Fetch(uint64_t first) {
    if (first >= left_.end) return;
    const auto present = static_cast<uint32_t>(Lesser<uint64_t>(CountAt(first), values_ - first));
    Load(ring_, x_ + first * sizeof(Word), present * sizeof(Word));
  }

  InputRing<Word> ring_;
  uint32_t step_;
  GM_ADDR x_;
  uint64_t values_;
  Share left_;
};

}  // namespace hans_npu::hans
