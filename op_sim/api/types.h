// The vendor's qualifiers, element types and enumerations.
#pragma once

#include <cstdint>
#include <type_traits>

#define __global__
#define __aicore__
#define __gm__
#define __ubuf__
#define __host__
#define __schedmode__(mode)
// The section an entry lands in tells the simulator which kind of core it asked for.
#ifdef __ELF__
#define HANS_NPU_ENTRY_KIND(kind) __attribute__((section("hans_npu_" #kind)))
#else
#define HANS_NPU_ENTRY_KIND(kind)
#endif
#define __vector__ HANS_NPU_ENTRY_KIND(vector)
#define __cube__ HANS_NPU_ENTRY_KIND(cube)
#define __mix__(cube_cores, vector_cores) HANS_NPU_ENTRY_KIND(mix_##cube_cores##_##vector_cores)
#define GM_ADDR uint8_t*
// CANN compiles a mixed kernel once for each kind of core. Here one copy serves both.
#define ASCEND_IS_AIC (::hans_npu::sim::OnCubeCore())
#define ASCEND_IS_AIV (!::hans_npu::sim::OnCubeCore())

namespace hans_npu::sim {

uint16_t HalfBits(float value);  // Rounds to nearest, ties to even.
float HalfValue(uint16_t bits);
bool OnCubeCore();

}  // namespace hans_npu::sim

// Storage and conversion only: the scalar unit has no arithmetic on these.
struct half {
  half() = default;
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  half(T value) : bits(hans_npu::sim::HalfBits(static_cast<float>(value))) {}
  explicit operator float() const { return hans_npu::sim::HalfValue(bits); }
  uint16_t bits;
};

struct bfloat16_t {
  uint16_t bits;
};

// Two to a byte, low half first. Only Cast takes them.
struct int4b_t {
  uint8_t bits;
};

enum pipe_t : uint8_t {
  PIPE_S,
  PIPE_V,
  PIPE_M,
  PIPE_MTE1,
  PIPE_MTE2,
  PIPE_MTE3,
  PIPE_FIX,
  PIPE_ALL
};
enum event_t {
  EVENT_ID0,
  EVENT_ID1,
  EVENT_ID2,
  EVENT_ID3,
  EVENT_ID4,
  EVENT_ID5,
  EVENT_ID6,
  EVENT_ID7
};

namespace AscendC {

using ::int4b_t;
using TEventID = int8_t;

template <typename T, typename U>
using IsSameType = std::is_same<T, U>;

enum class TPosition : uint8_t { GM, A1, A2, B1, B2, CO1, VECIN, VECOUT, VECCALC, LCM = VECCALC };
using QuePosition = TPosition;

// The high octal digit is the pipe that sets the flag, the low one the pipe that waits.
constexpr uint8_t EventCode(pipe_t from, pipe_t to) { return from * 8 + to; }

#define HANS_NPU_EVENT(from, to) from##_##to = EventCode(PIPE_##from, PIPE_##to)
enum class HardEvent : uint8_t {
  HANS_NPU_EVENT(MTE2, V),
  HANS_NPU_EVENT(V, MTE2),
  HANS_NPU_EVENT(MTE3, V),
  HANS_NPU_EVENT(V, MTE3),
  HANS_NPU_EVENT(MTE2, MTE3),
  HANS_NPU_EVENT(MTE3, MTE2),
  HANS_NPU_EVENT(V, V),
  HANS_NPU_EVENT(S, V),
  HANS_NPU_EVENT(V, S),
  HANS_NPU_EVENT(S, MTE2),
  HANS_NPU_EVENT(MTE2, S),
  HANS_NPU_EVENT(S, MTE3),
  HANS_NPU_EVENT(MTE3, S),
  HANS_NPU_EVENT(MTE2, MTE1),
  HANS_NPU_EVENT(MTE1, MTE2),
  HANS_NPU_EVENT(MTE1, M),
  HANS_NPU_EVENT(M, MTE1),
  HANS_NPU_EVENT(MTE3, MTE1),
  HANS_NPU_EVENT(MTE1, MTE3),
  HANS_NPU_EVENT(MTE2, M),
  HANS_NPU_EVENT(M, MTE2),
  HANS_NPU_EVENT(M, FIX),
  HANS_NPU_EVENT(FIX, M),
  HANS_NPU_EVENT(MTE2, FIX),
  HANS_NPU_EVENT(FIX, MTE2),
  HANS_NPU_EVENT(FIX, MTE3),
  HANS_NPU_EVENT(MTE1, FIX),
  HANS_NPU_EVENT(FIX, MTE1),
  HANS_NPU_EVENT(FIX, FIX),
};
#undef HANS_NPU_EVENT

enum class RoundMode : uint8_t {
  CAST_NONE,
  CAST_RINT,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_ROUND,
  CAST_TRUNC,
  CAST_ODD,
  UNKNOWN
};
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
enum class ReduceOrder : uint8_t {
  ORDER_VALUE_INDEX,
  ORDER_INDEX_VALUE,
  ORDER_ONLY_VALUE,
  ORDER_ONLY_INDEX
};
enum class MaskMode : uint8_t { NORMAL, COUNTER };
enum class CacheLine : uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint8_t { CACHELINE_ALL, CACHELINE_OUT = 2 };
enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };
enum class CacheRwMode : uint8_t { READ = 1, WRITE, RW };
enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };

constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr uint16_t ONE_REPEAT_BYTE_SIZE = 256;
constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

}  // namespace AscendC

namespace hans_npu::sim {

// Stands for a narrow field of the vendor's, so that a value too large is reported, not truncated.
using Wide = int64_t;

enum class Type : uint8_t {
  kI4,
  kI8,
  kU8,
  kI16,
  kU16,
  kF16,
  kBf16,
  kI32,
  kU32,
  kF32,
  kI64,
  kU64,
  kF64
};

constexpr uint32_t BitsOf(Type type) {
  if (type == Type::kI4) return 4;
  if (type <= Type::kU8) return 8;
  if (type <= Type::kBf16) return 16;
  return type <= Type::kF32 ? 32 : 64;
}

constexpr uint32_t BytesOf(Type type) { return BitsOf(type) / 8; }

template <typename T, typename... Types>
constexpr bool kOneOf = (std::is_same_v<T, Types> || ...);

template <typename T>
constexpr bool kIsReal = kOneOf<T, half, float>;

template <typename T>
constexpr bool kIs16Or32 = kOneOf<T, int16_t, uint16_t, half, bfloat16_t, int32_t, uint32_t, float>;

template <typename T>
constexpr Type TypeOf() {
  if constexpr (std::is_integral_v<T>) {
    constexpr Type kSigned = sizeof(T) == 1   ? Type::kI8
                             : sizeof(T) == 2 ? Type::kI16
                             : sizeof(T) == 4 ? Type::kI32
                                              : Type::kI64;
    return static_cast<Type>(static_cast<int>(kSigned) + std::is_unsigned_v<T>);
  } else {
    static_assert(kOneOf<T, int4b_t, half, bfloat16_t, float, double>, "not an element type");
    if (kOneOf<T, int4b_t>) return Type::kI4;
    if (kOneOf<T, half>) return Type::kF16;
    if (kOneOf<T, bfloat16_t>) return Type::kBf16;
    return kOneOf<T, float> ? Type::kF32 : Type::kF64;
  }
}

template <typename T>
uint64_t RawBits(const T& value) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  return bits;
}

template <typename T>
T FromRawBits(uint64_t bits) {
  T value;
  __builtin_memcpy(&value, &bits, sizeof(T));
  return value;
}

}  // namespace hans_npu::sim
