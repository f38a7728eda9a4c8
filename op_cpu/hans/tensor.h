// A tensor and its mantissa as whole groups, which is all that the vector steps know.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "hans_npu/bytes.h"
#include "op_cpu/hans/steps.h"
#include "op_cpu/streaming.h"

namespace hans_npu::cpu::hans {

class Tensor {
 public:
  enum class Access : uint8_t { kRead, kWrite };

  Tensor(Bytes values, uint32_t item_bytes, Bytes mantissa, Access access)
      : values_(values), mantissa_(mantissa.data), item_bytes_(item_bytes), access_(access) {
    streaming_ = MayStream(access == Access::kWrite ? values.data : mantissa.data);
  }

  // Whether stores to an output that starts here may bypass the cache.
  bool MayStream(const uint8_t* output) const {
    return values_.size >= kStreamingFromBytes &&
           reinterpret_cast<uintptr_t>(output) % alignof(Tail) == 0;
  }

  uint64_t count() const { return values_.size / item_bytes_; }

  // How many of `threads` have enough to do to be worth waking.
  int UsefulThreads(int threads) const {
    return static_cast<int>(
        std::clamp<uint64_t>(count() / kLeastThreadValues, 1, std::max(threads, 1)));
  }

  // Calls step(Run) on at most a tile. One that holds the padding is staged in a copy.
  template <typename Step>
  void WithTile(uint64_t first_group, uint64_t groups, Step step) const {
    const uint64_t first = first_group * kGroupValues;
    uint8_t* values = values_.data + first * item_bytes_;
    Run run{values, mantissa_ + first * (item_bytes_ - 1), groups, item_bytes_, streaming_};
    if (first + groups * kGroupValues <= count()) return step(run);

    uint8_t padded[kTileValues * sizeof(float)] = {};
    const uint64_t real_bytes = (count() - first) * item_bytes_;
    if (access_ == Access::kRead) std::memcpy(padded, values, real_bytes);
    run.values = padded;
    run.streaming = false;
    step(run);
    if (access_ == Access::kWrite) std::memcpy(values, padded, real_bytes);
  }

  // Calls step(Run, symbols before it) on each tile of the last `spilled` values of a core.
  template <typename Step>
  void ForSpilledTiles(uint32_t cores, uint32_t core, uint64_t spilled, Step step) const {
    const uint64_t groups = spilled / kGroupValues;
    const uint64_t first =
        FirstGroup(count(), cores, core) + CoreGroups(count(), cores, core) - groups;
    for (uint64_t done = 0; done < groups; done += kTileGroups) {
      WithTile(first + done, std::min<uint64_t>(kTileGroups, groups - done),
               [&](const Run& run) { step(run, done * kGroupValues); });
    }
  }

 private:
  static constexpr uint64_t kLeastThreadValues = 1 << 17;

  Bytes values_;
  uint8_t* mantissa_;
  uint32_t item_bytes_;
  Access access_;
  bool streaming_;
};

}  // namespace hans_npu::cpu::hans
