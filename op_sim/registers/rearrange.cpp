#include "op_sim/registers/rearrange.h"

#include "op_sim/core/machine.h"
#include "op_sim/registers/operation.h"

namespace hans_npu::sim::reg {
namespace {

constexpr uint32_t kHalf = kBytes / 2;

uint32_t StartOf(HighLowPart part) { return part == HighLowPart::HIGHEST ? kHalf : 0; }

}  // namespace

void Interleave(Type type, bool undo, Register& to0, Register& to1, const Register& from0,
                const Register& from1, Site site) {
  Operation op(undo ? "DeInterleave" : "Interleave", site, {&from0, &from1});
  if (&to0 == &to1) op.Fail(Fault::kOverlap, "its two results are one register");
  const uint32_t bytes = BytesOf(type);
  const Register* sources[] = {&from0, &from1};
  Bits results[2];
  for (uint32_t result = 0; result < 2; ++result) {
    for (uint32_t source = 0; source < 2; ++source) {
      const Span to = SpanOf(results[result]), from = SpanOf(*sources[source]);
      undo ? CopyElements(to + source * kHalf, 1, from + result * bytes, 2, kHalf / bytes, bytes)
           : CopyElements(to + source * bytes, 2, from + result * kHalf, 1, kHalf / bytes, bytes);
    }
  }
  op.Schedule(RegisterCost::AcrossLanes(1), 2);
  op.Define(to0, results[0]);
  op.Define(to1, results[1]);
}

void Pack(Type wide, HighLowPart part, Register& to, const Register& from, Site site) {
  Operation op("Pack", site, {&from});
  const uint32_t narrow = BytesOf(wide) / 2;
  Bits result;
  Spoil(SpanOf(result), kBytes);  // No text says what the other half becomes.
  CopyElements(SpanOf(result) + StartOf(part), 1, SpanOf(from), 2, kHalf / narrow, narrow);
  op.Finish(RegisterCost::AcrossLanes(1), to, result);
}

void Unpack(Type wide, HighLowPart part, Register& to, const Register& from, Site site) {
  Operation op("UnPack", site, {&from});
  const uint32_t narrow = BytesOf(wide) / 2;
  Bits result{};
  CopyElements(SpanOf(result), 2, SpanOf(from) + StartOf(part), 1, kHalf / narrow, narrow);
  const bool is_signed = wide == Type::kI16 || wide == Type::kI32 || wide == Type::kI64;
  for (uint32_t high = narrow; is_signed && high < kBytes; high += 2 * narrow) {
    for (uint8_t* bytes : {result.data, result.undefined})
      std::memset(bytes + high, bytes[high - 1] >= 0x80 ? 0xFF : 0, narrow);
  }
  op.Finish(RegisterCost::AcrossLanes(1), to, result);
}

void Broadcast(Type type, Register& to, const Register& from, const Register& mask, Site site) {
  Operation op("Duplicate", site, {&from, &mask});
  const uint32_t bytes = BytesOf(type);
  Bits result;
  CopyElements(SpanOf(result), 1, SpanOf(from), 0, kBytes / bytes, bytes);
  Blend(result, result, Bits{}, mask, bytes);
  op.Finish(RegisterCost::AcrossLanes(1), to, result);
}

void Squeeze(Type type, GatherMaskMode mode, Register& to, const Register& from,
             const Register& mask, Site site) {
  Operation op("Squeeze", site, {&from, &mask});
  const uint32_t bytes = BytesOf(type);
  Bits result{};
  uint32_t kept = 0;
  for (uint32_t lane = 0; lane < kBytes; lane += bytes) {
    if (mask.undefined[lane] != 0) {
      Spoil(SpanOf(result) + kept, kBytes - kept);
      break;
    }
    if (mask.data[lane] == 0) continue;
    CopyElements(SpanOf(result) + kept, 1, SpanOf(from) + lane, 1, 1, bytes);
    kept += bytes;
  }
  if (mode == GatherMaskMode::STORE_REG) {
    op.RequireDefinedMask(mask, bytes);
    if (op.function().squeezed_by != 0) {
      op.Fail(Fault::kRegister, "with STORE_REG, follows %s with no StoreUnAlign between them",
              op.core().machine().journal.Describe(op.function().squeezed_by).data());
    }
    op.function().squeezed_by = op.stamp();
    op.function().squeezed_bytes = kept;
  }
  op.Finish(RegisterCost::AcrossLanes(5), to, result);
}

void Unsqueeze(Type type, Register& to, const Register& mask, Site site) {
  Operation op("Unsqueeze", site, {&mask});
  Bits result;
  WithWidth(BytesOf(type), [&](auto count) {
    using U = decltype(count);
    U shadow = 0;
    for (uint32_t lane = 0; lane < kBytes / sizeof(U); ++lane) {
      Put(result.data, lane, count);
      Put(result.undefined, lane, shadow);
      count += mask.data[lane * sizeof(U)];
      if (mask.undefined[lane * sizeof(U)] != 0) shadow = static_cast<U>(-1);
    }
  });
  op.Finish(RegisterCost::AcrossLanes(4), to, result);
}

void LookUp(Type type, Register& to, const Register& table, const Register& indices, Site site) {
  Operation op("Gather", site, {&table, &indices});
  Bits result;
  WithWidth(BytesOf(type), [&](auto bits) {
    using U = decltype(bits);
    constexpr uint32_t kLanes = kBytes / sizeof(U);
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      const uint32_t index = Get<U>(indices.data, lane) % kLanes;
      const bool is_known = Get<U>(indices.undefined, lane) % kLanes == 0;
      Put(result.data, lane, Get<U>(table.data, index));
      Put<U>(result.undefined, lane, is_known ? Get<U>(table.undefined, index) : ~U{0});
    }
  });
  op.Finish(RegisterCost::AcrossLanes(4), to, result);
}

void MaskFromBits(Type type, uint32_t piece, Register& to, const Register& from, Site site) {
  Operation op("MaskGenWithRegTensor", site, {&from});
  Bits mask;
  UnpackBits(mask, BytesOf(type), SpanOf(from) + piece * (kBytes / 8 / BytesOf(type)), 1);
  op.Finish(RegisterCost::AcrossLanes(4), to, mask);
}

}  // namespace hans_npu::sim::reg
