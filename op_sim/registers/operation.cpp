#include "op_sim/registers/operation.h"

#include <cinttypes>
#include <functional>

#include "op_sim/core/machine.h"

namespace hans_npu::sim::reg {
namespace {

// The function's call has no line of its own, so it takes that of its first operation.
Stamp NextInFunction(const char* name, Site site) {
  Core& core = Core::Current();
  if (!core.function.running) {
    Instruction call("asc_vf_call", PIPE_V, site);
    if (call.arch() == Arch::kA2) call.Fail(Fault::kArgument, "only the 950 has registers");
    if (!core.function.is_called && !core.lenient())
      call.Fail(Fault::kRegister, "is missing around this %s", name);
    call.OrderedWithinPipe();
    core.function.running = {call.stamp()};
  }
  return core.NextStamp(name, PIPE_V, site);
}

}  // namespace

void CopyElements(Span to, uint32_t to_step, Span from, uint32_t from_step, uint32_t count,
                  uint32_t bytes) {
  WithWidth(bytes, [&](auto bits) {
    using U = decltype(bits);
    for (uint32_t i = 0; i < count; ++i) {
      Put(to.data, i * to_step, Get<U>(from.data, i * from_step));
      Put(to.undefined, i * to_step, Get<U>(from.undefined, i * from_step));
    }
  });
}

void Blend(Bits& to, const Bits& ones, const Bits& zeros, const Bits& mask, uint32_t bytes) {
  WithWidth(bytes, [&](auto bits) {
    using U = decltype(bits);
    Bits blend;
    for (uint32_t i = 0; i < kBytes / sizeof(U); ++i) {
      const U chosen = U{0} - (Get<U>(mask.data, i) & 1);
      const U unknown = U{0} - (Get<U>(mask.undefined, i) & 1);
      const U one = Get<U>(ones.data, i), one_shadow = Get<U>(ones.undefined, i);
      const U zero = Get<U>(zeros.data, i), zero_shadow = Get<U>(zeros.undefined, i);
      Put<U>(blend.data, i, (one & chosen) | (zero & ~chosen));
      Put<U>(blend.undefined, i,
             (one_shadow & chosen) | (zero_shadow & ~chosen) |
                 (unknown & (one_shadow | zero_shadow | (one ^ zero))));
    }
    to = blend;
  });
}

void UnpackBits(Bits& mask, uint32_t step, Span packed, uint32_t packed_step) {
  for (uint32_t at = 0; at < kBytes; ++at) {
    const uint32_t bit = at / step * packed_step;
    mask.data[at] = packed.data[bit / 8] >> bit % 8 & 1;
    mask.undefined[at] = packed.undefined[bit / 8] >> bit % 8 & 1;
  }
}

Operation::Operation(const char* name, Site site, std::initializer_list<const Register*> operands)
    : Instruction(NextInFunction(name, site)),
      function_(core().function),
      running_(*function_.running) {
  running_.loads = {};
  running_.store = 0;
  for (const Register* operand : operands) {
    if (operand == nullptr) continue;
    ready_at_ = std::max(ready_at_, operand->ready_at);
    if (operand->loads[0] == 0) continue;
    std::array<Stamp, 2 * std::extent_v<Register::Loads>> both{};
    std::set_union(running_.loads.begin(), running_.loads.end(), std::begin(operand->loads),
                   std::end(operand->loads), both.begin(), std::greater<>());
    std::copy_n(both.begin(), running_.loads.size(), running_.loads.begin());
  }
  if (function_.tensors > a950::kRegisters) {
    core().Complain(false, Fault::kRegister, core().index, running_.call,
                    "has over 32 tensors in scope; the model does not charge for spilling them");
  }
}

Local Operation::TensorAt(const void* pointer, uint32_t alignment) const {
  const uint64_t address =
      reinterpret_cast<uintptr_t>(pointer) -
      reinterpret_cast<uintptr_t>(core().MemoryOf(Memory::kUb).At(Memory::kUb, 0, 1).data);
  if (address >= a950::kUbBytes) Fail(Fault::kOverrun, "its pointer lies outside UB");
  const Local tensor{address, function_.EndOfTensorAt(address), 0, -1, Memory::kUb};
  RequirePlace("its pointer", tensor, Memory::kUb, alignment);
  return tensor;
}

void Operation::Fetch(Span to, const Local& tensor, uint64_t offset, uint64_t bytes) {
  const uint64_t begin = tensor.address + offset;
  if (begin + bytes > a950::kUbBytes)
    Fail(Fault::kOverrun, "reads to byte %" PRIu64 ", past the end of UB", begin + bytes);
  const uint64_t inside = begin < tensor.end ? std::min(bytes, tensor.end - begin) : 0;
  if (inside > 0) Move(to, Read(tensor, offset, inside), inside);
  Spoil(to + inside, bytes - inside);
}

void Operation::Hold(Unaligned& held, Unaligned::Role role) const {
  if (held.role == role) return;
  if (held.role != Unaligned::kUnused)
    Fail(Fault::kRegister, "uses one unaligned register for both loads and stores");
  held.role = role;
  if (++function_.unaligned[role] > a950::kUnalignedRegisters) {
    Fail(Fault::kRegister, "needs one more unaligned register than the %u that the chip has for %s",
         a950::kUnalignedRegisters, role == Unaligned::kLoads ? "loads" : "stores");
  }
}

void Operation::RequireDefinedMask(const Register& mask, uint32_t bytes) const {
  if (AllDefined(SpanOf(mask), kBytes)) return;
  for (uint32_t at = 0; at < kBytes; at += bytes) {
    if ((mask.undefined[at] & 1) != 0)
      return Object(Fault::kUndefined, "its mask is undefined for lane %u", at / bytes);
  }
}

void Operation::Schedule(const RegisterCost& cost, int results) {
  ready_at_ = running_.schedule.Add(cost, ready_at_, results);
  core().machine().journal[stamp()].cycles += cost.Share();
  if (cost.unit != RegisterCost::kLoad) return;
  std::copy_backward(running_.loads.begin(), running_.loads.end() - 1, running_.loads.end());
  running_.loads[0] = stamp();
}

void Operation::Define(Register& result, const Bits& value) {
  static_cast<Bits&>(result) = value;
  result.ready_at = ready_at_;
  std::copy(running_.loads.begin(), running_.loads.end(), result.loads);
}

}  // namespace hans_npu::sim::reg
