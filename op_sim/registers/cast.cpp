#include "op_sim/registers/arithmetic.h"
#include "op_sim/registers/operation.h"

namespace hans_npu::sim::reg {
namespace {

using AscendC::RoundMode;

// Whether a value too large saturates or wraps depends on a control register that kernels here do
// not set. So such a lane is undefined.
template <typename To>
bool Fits(const Exact& value, To rounded, RoundMode mode) {
  if constexpr (std::is_integral_v<To>) {
    return value.kind == Exact::kFinite &&
           ToInteger<64, true>(value, mode) == static_cast<int64_t>(rounded);
  } else {
    return kOneOf<To, float> || ExactOf(rounded).kind == Exact::kFinite;
  }
}

}  // namespace

void Convert(Type to_type, Type from_type, const CastTrait& trait, Register& to,
             const Register& from, const Register& mask, Site site) {
  Operation op("Cast", site, {&from, &mask});
  const uint32_t to_bytes = BytesOf(to_type), from_bytes = BytesOf(from_type);
  const uint32_t wide = std::max(to_bytes, from_bytes), narrow = std::min(to_bytes, from_bytes);
  const int layout = wide == narrow ? 0 : static_cast<int>(trait.layoutMode);
  op.RequireRange("layoutMode", layout, 0, wide / narrow - 1);
  if (trait.mrgMode != MaskMergeMode::ZEROING) op.Fail(Fault::kArgument, "mrgMode must be ZEROING");
  Bits result{};
  for (uint32_t lane = 0; lane < kBytes; lane += wide) {
    const uint32_t source = lane + (from_bytes < wide ? layout * narrow : 0);
    const Span target = SpanOf(result) + (lane + (to_bytes < wide ? layout * narrow : 0));
    if (mask.data[source] == 0 && mask.undefined[source] == 0) continue;
    Exact exact{};
    WithType(from_type,
             [&](auto value) { exact = ExactOf(Get<decltype(value)>(from.data + source, 0)); });
    bool is_known = mask.undefined[source] == 0 && AllDefined(SpanOf(from) + source, from_bytes);
    WithType(to_type, [&](auto value) {
      const auto rounded = Rounded<decltype(value)>(exact, trait.roundMode);
      Put(target.data, 0, rounded);
      is_known = is_known && Fits(exact, rounded, trait.roundMode);
    });
    if (!is_known) Spoil(target, to_bytes);
  }
  op.Finish(RegisterCost::Simple(2), to, result);
}

}  // namespace hans_npu::sim::reg
