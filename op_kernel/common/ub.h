// A kernel's map of UB, declared once and read top to bottom:
//
//   using Input = Region<uint16_t, 4096, UbStart>;
//   using Sums = Region<float, 64, Input>;
//   Ub<Sums> ub;  // Fails to compile if the map is too large for the chip.
//   const auto sums = ub.Get<Sums>();
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "kernel_operator.h"

namespace hans_npu {

struct UbStart {
  static constexpr uint32_t kEnd = 0;
};

// Two regions that follow the same one share their bytes, for steps that never run together.
template <typename T, uint32_t kElements, typename Previous>
struct Region {
  using Element = T;
  static constexpr uint32_t kCount = kElements;
  static constexpr uint32_t kOffset = Previous::kEnd;
  static constexpr uint32_t kBlocks = (kCount * sizeof(T) + a2::kBlockBytes - 1) / a2::kBlockBytes;
  static constexpr uint32_t kEnd = kOffset + kBlocks * a2::kBlockBytes;
};

// A repeat covers half of the bank groups, and takes two cycles if two sources share groups, or a
// source and the destination share banks. These two gaps keep an instruction's operands apart.

// What follows starts the next 64 KiB, in banks of its own.
template <typename Previous>
struct NextBanks {
  static constexpr uint32_t kEnd = RoundUp(Previous::kEnd, a2::kUbBankSpanBytes);
};

// What follows is always in the groups that the region `Previous` is not in.
template <typename Previous>
struct OtherGroups {
  static constexpr uint32_t kPeriod = a2::kUbBankGroups * a2::kBlockBytes;
  static constexpr uint32_t kEnd =
      Previous::kOffset + RoundUp(Previous::kEnd - Previous::kOffset, kPeriod) + kPeriod / 2;
};

// Owns the kernel's TPipe, so it comes before any event or ring.
template <typename Last, uint32_t kBudget = a2::kUbBudget>
class Ub {
 public:
  static_assert(Last::kEnd <= kBudget, "the map does not fit in UB");

  __aicore__ inline Ub() { pipe_.InitBuffer(buffer_, Last::kEnd); }

  template <typename R>
  __aicore__ inline AscendC::LocalTensor<typename R::Element> Get() {
    static_assert(R::kEnd <= Last::kEnd, "the region lies past the end of the map");
    using T = typename R::Element;
    return buffer_.template GetWithOffset<T>((R::kEnd - R::kOffset) / sizeof(T), R::kOffset);
  }

 private:
  AscendC::TPipe pipe_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> buffer_;
};

}  // namespace hans_npu
