#include "op_sim/api/elementwise.h"
#include "op_sim/api/scalar.h"
#include "op_sim/vector/lanes.h"

namespace hans_npu::sim {
namespace {

using AscendC::RoundMode;
using Kernel = void (*)(Span to, Span from, uint64_t count, RoundMode mode, float scale);

constexpr const char* kModeNames[] = {"NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD"};

template <typename T>
BitsLike<T> LaneBitsOf(const uint8_t* bytes, uint64_t lane) {
  if constexpr (std::is_same_v<T, int4b_t>) return bytes[lane / 2] >> (lane % 2 * 4) & 0xF;
  return Get<BitsLike<T>>(bytes, lane);
}

template <typename T>
void PutLaneBits(uint8_t* bytes, uint64_t lane, uint64_t bits) {
  if constexpr (std::is_same_v<T, int4b_t>) {
    const int shift = lane % 2 * 4;
    bytes[lane / 2] = (bytes[lane / 2] & ~(0xF << shift)) | (bits & 0xF) << shift;
  } else {
    Put(bytes, lane, static_cast<BitsLike<T>>(bits));
  }
}

template <typename To, typename From>
[[gnu::always_inline]] inline uint64_t Converted(uint64_t bits, RoundMode mode, float scale) {
  if constexpr (std::is_same_v<From, int4b_t>) {
    return RawBits(Rounded<To>(ExactOf(static_cast<int>(bits ^ 8) - 8), mode));
  } else {
    const auto value = FromRawBits<From>(bits);
    if constexpr (std::is_same_v<To, int4b_t>) {
      return ToInteger<4, true>(ExactOf(value), mode);
    } else if constexpr (std::is_same_v<To, half> && std::is_same_v<From, int32_t>) {
      return RawBits(Narrowed<half>(static_cast<float>(value) * scale));
    } else if constexpr (std::is_same_v<To, From>) {  // float, rounded to a whole number.
      const Exact exact = ExactOf(value);
      const bool whole = exact.kind != Exact::kFinite || exact.exponent >= 0;
      return RawBits(Rounded<To>(whole ? exact : ExactOf(Rounded<int32_t>(exact, mode)), mode));
    } else {
      return RawBits(Rounded<To>(ExactOf(value), mode));
    }
  }
}

template <typename To, typename From>
void Convert(Span to, Span from, uint64_t count, RoundMode mode, float scale) {
  if (AllDefined(from, count * BitsOf(TypeOf<From>()) / 8)) {
    std::memset(to.undefined, 0, count * BitsOf(TypeOf<To>()) / 8);
  } else {
    for (uint64_t i = 0; i < count; ++i)
      PutLaneBits<To>(to.undefined, i, LaneBitsOf<From>(from.undefined, i) != 0 ? ~uint64_t{0} : 0);
  }
  for (uint64_t i = 0; i < count; ++i)
    PutLaneBits<To>(to.data, i, Converted<To, From>(LaneBitsOf<From>(from.data, i), mode, scale));
}

template <typename... Types>
struct Pairs {
  template <typename To, typename From>
  static void Try(Type to, Type from, Kernel& kernel) {
    if constexpr (CastModes(TypeOf<To>(), TypeOf<From>()) != 0) {
      if (to == TypeOf<To>() && from == TypeOf<From>()) kernel = &Convert<To, From>;
    }
  }
  template <typename To>
  static void TryTo(Type to, Type from, Kernel& kernel) {
    (Try<To, Types>(to, from, kernel), ...);
  }
  static Kernel Find(Type to, Type from) {
    Kernel kernel = nullptr;
    (TryTo<Types>(to, from, kernel), ...);
    return kernel;
  }
};

Kernel KernelFor(Type to, Type from) {
  return Pairs<int4b_t, int8_t, uint8_t, int16_t, half, bfloat16_t, int32_t, float, int64_t>::Find(
      to, from);
}

}  // namespace

void Cast(RoundMode mode, const Extent& extent, const Operand& given_to, const Operand& given_from,
          Site site) {
  Instruction op("Cast", PIPE_V, site);
  Operand to = given_to;
  Operand from = given_from;
  const Type to_type = to.tensor.type;
  const Type from_type = from.tensor.type;
  op.RequireRange("roundMode", static_cast<int>(mode), 0, static_cast<int>(RoundMode::CAST_ODD));
  if ((CastModes(to_type, from_type) >> static_cast<int>(mode) & 1) == 0) {
    op.Object(Fault::kArgument, "the chip has no CAST_%s between these types",
              kModeNames[static_cast<int>(mode)]);
  }
  const std::optional<half>& scale = op.core().registers.cast_scale;
  if (to_type == Type::kF16 && from_type == Type::kI32 && !scale)
    op.Fail(Fault::kArgument, "int32 to half needs SetDeqScale first");
  const Lanes lanes = Resolve(op, extent, std::min(LanesOf(to_type), LanesOf(from_type)));
  if (extent.form == Extent::kCount) {
    to.repeat_stride = kRepeatBlocks * lanes.per_repeat / LanesOf(to_type);
    from.repeat_stride = kRepeatBlocks * lanes.per_repeat / LanesOf(from_type);
  }
  CheckDestination(op, lanes, to, kMax16, kMax8);
  CheckOperand(op, "src", from, kMax16, kMax8);
  CheckOverlap(op, lanes, to, from);
  const Kernel kernel = KernelFor(to_type, from_type);
  ForEachRun(op, lanes, {&to, &from}, [&](const LaneRun& run) {
    if ((to_type == Type::kI4 || from_type == Type::kI4) && (run.lane | run.count) % 2 != 0) {
      op.Fail(Fault::kArgument, "int4 lanes come in pairs");
    }
    const Span source = run.Read(from);
    kernel(run.Write(to), source, run.count, mode, scale ? Widened(*scale) : 1);
  });
  RetireRepeats(op, lanes, cost::kRepeat, &to, {&from});
}

void SetCastScale(half scale, Site site) {
  Instruction op("SetDeqScale", PIPE_S, site);
  op.core().registers.cast_scale = scale;
  op.Retire(cost::kScalarSetting);
}

uint64_t CastScalar(Type to, Type from, RoundMode mode, uint64_t bits) {
  uint64_t result = 0;
  uint8_t undefined[sizeof(uint64_t)] = {};
  KernelFor(to, from)({reinterpret_cast<uint8_t*>(&result), undefined},
                      {reinterpret_cast<uint8_t*>(&bits), undefined}, 1, mode, 1);
  return result;
}

}  // namespace hans_npu::sim
