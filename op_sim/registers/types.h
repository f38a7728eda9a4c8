// The Ascend 950's registers, and the vendor's enumerations for the calls on them.
#pragma once

#include "hans_npu/chip.h"
#include "op_sim/api/tensor.h"

#define __simd_vf__
#define __simd_callee__

namespace hans_npu::sim::reg {

constexpr uint32_t kBytes = a950::kRegisterBytes;

// A set bit of `undefined` marks a bit of `data` whose value nobody can know.
struct Bits {
  uint8_t data[kBytes];
  uint8_t undefined[kBytes];
};

// Tells the core how many registers are in scope.
class Lifetime {
 public:
  explicit Lifetime(bool is_tensor);
  Lifetime(const Lifetime& other) : Lifetime(other.is_tensor_) {}
  Lifetime& operator=(const Lifetime& /*other*/) { return *this; }  // NOLINT: it copies nothing.
  ~Lifetime();

 private:
  bool is_tensor_;
};

// The simulator's own: kernels must not touch these fields. A mask keeps each bit in a byte.
struct Register : Bits {
  using Loads = uint64_t[8];

  explicit Register(bool is_tensor);

  double ready_at = 0;
  Loads loads = {};        // The newest of those that its value depends on, newest first.
  uint64_t stored_by = 0;  // The last store of it.
  Lifetime lifetime;
};

// Holds the `bytes` from UB `address` to the end of their block, or from its start.
struct Unaligned : Register {
  enum Role : uint8_t { kUnused, kLoads, kStores };

  Unaligned() : Register(false) {}
  Unaligned(const Unaligned&) = delete;
  Unaligned& operator=(const Unaligned&) = delete;
  ~Unaligned();

  uint64_t address = 0;
  uint32_t bytes = 0;
  Role role = kUnused;
};

// Returns false on a cube core, which skips the function.
bool EnterFunction();
void LeaveFunction();
int64_t AppendedBytes(Site site);

}  // namespace hans_npu::sim::reg

template <auto funcPtr, typename... Args>
void asc_vf_call(Args&&... args) {
  if (!hans_npu::sim::reg::EnterFunction()) return;
  funcPtr(args...);
  hans_npu::sim::reg::LeaveFunction();
}

namespace AscendC {

enum class SpecialPurposeReg : uint8_t { AR };
enum class ReduceType : uint8_t { SUM, MAX, MIN };

constexpr uint32_t GetVecLen() { return sim::reg::kBytes; }

template <SpecialPurposeReg>
int64_t GetSpr(HANS_NPU_SITE) {
  return sim::reg::AppendedBytes(site);
}

namespace Reg {

struct DefaultType {};
using AscendC::ReduceType;

enum class RegLayout : int8_t { UNKNOWN = -1, ZERO, ONE, TWO, THREE };
enum class SatMode : int8_t { UNKNOWN = -1, NO_SAT, SAT };
enum class IndexOrder : uint8_t { INCREASE_ORDER, DECREASE_ORDER };
enum class MaskMergeMode : uint8_t { UNKNOWN, MERGING, ZEROING };
enum class HistogramsBinType : uint8_t { BIN0, BIN1 };
enum class HistogramsType : uint8_t { FREQUENCY, ACCUMULATE };
enum class HighLowPart : uint8_t { LOWEST, HIGHEST };
enum class PostLiteral : uint8_t { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class GatherMaskMode : uint8_t { NO_STORE_REG, STORE_REG };
enum class DataCopyMode : uint8_t { DATA_BLOCK_COPY };
enum class MaskDist : uint8_t { DIST_NORM, DIST_US, DIST_DS, DIST_PACK = DIST_US };
enum class MemType : uint8_t {
  VEC_STORE,
  VEC_LOAD,
  SCALAR_STORE,
  SCALAR_LOAD,
  VEC_ALL,
  SCALAR_ALL
};
// clang-format off
enum class MaskPattern : uint8_t {
  ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q, ALLF
};
enum class LoadDist : uint8_t {
  DIST_NORM, DIST_BLK,
  DIST_BRC_B8, DIST_BRC_B16, DIST_BRC_B32,
  DIST_US_B8, DIST_US_B16,
  DIST_DS_B8, DIST_DS_B16,
  DIST_E2B_B16, DIST_E2B_B32,
  DIST_UNPACK_B8, DIST_UNPACK_B16, DIST_UNPACK_B32, DIST_UNPACK4_B8,
  DIST_DINTLV_B8, DIST_DINTLV_B16, DIST_DINTLV_B32,
};
enum class StoreDist : uint8_t {
  DIST_NORM, DIST_NORM_B8, DIST_NORM_B16, DIST_NORM_B32,
  DIST_PACK_B16, DIST_PACK_B32, DIST_PACK_B64, DIST_PACK4_B32,
  DIST_FIRST_ELEMENT_B8, DIST_FIRST_ELEMENT_B16, DIST_FIRST_ELEMENT_B32,
  DIST_INTLV_B8, DIST_INTLV_B16, DIST_INTLV_B32,
};
// clang-format on

struct CastTrait {
  RegLayout layoutMode = RegLayout::UNKNOWN;
  SatMode satMode = SatMode::UNKNOWN;
  MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
  RoundMode roundMode = RoundMode::UNKNOWN;
};

template <typename T>
struct RegTensor : sim::reg::Register {
  using ActualT = T;
  RegTensor() : Register(true) {}
};

struct MaskReg : sim::reg::Register {
  MaskReg() : Register(false) {}
};

using UnalignReg = sim::reg::Unaligned;
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

struct AddrReg {
  int64_t bytes = 0;
};

template <typename T>
AddrReg CreateAddrReg(uint16_t index0, uint32_t stride0, uint16_t index1 = 0, uint32_t stride1 = 0,
                      uint16_t index2 = 0, uint32_t stride2 = 0, uint16_t index3 = 0,
                      uint32_t stride3 = 0) {
  return {int64_t{sizeof(T)} * (int64_t{index0} * stride0 + int64_t{index1} * stride1 +
                                int64_t{index2} * stride2 + int64_t{index3} * stride3)};
}

}  // namespace Reg

namespace MicroAPI = Reg;

}  // namespace AscendC

namespace hans_npu::sim::reg {

using namespace AscendC::Reg;

// The element type of a call on registers of `Actual`, whose template argument was `Given`.
template <typename Given, typename Actual>
constexpr Type Element() {
  static_assert(kOneOf<Given, DefaultType, Actual>, "the type is not that of the register");
  return TypeOf<Actual>();
}

}  // namespace hans_npu::sim::reg
