// One call inside a vector function: it names the registers that it uses, and ends by giving its
// results and its cost.
#pragma once

#include <initializer_list>

#include "op_sim/core/instruction.h"
#include "op_sim/core/numbers.h"
#include "op_sim/registers/function.h"
#include "op_sim/registers/types.h"

namespace hans_npu::sim::reg {

// 64-bit lanes are emulated, in about this many operations.
constexpr double kEmulatedOperations = 6;

inline Span SpanOf(const Bits& bits) {
  return {const_cast<uint8_t*>(bits.data), const_cast<uint8_t*>(bits.undefined)};
}

// Calls visit with an unsigned integer as wide as `bytes`.
template <typename Visit>
void WithWidth(uint32_t bytes, Visit visit) {
  if (bytes == 1) return visit(uint8_t{});
  if (bytes == 2) return visit(uint16_t{});
  bytes == 4 ? visit(uint32_t{}) : visit(uint64_t{});
}

// Calls visit with a value of the type.
template <typename Visit>
void WithType(Type type, Visit visit) {
  if (type == Type::kF16) return visit(half{});
  if (type == Type::kBf16) return visit(bfloat16_t{});
  if (type == Type::kF32) return visit(float{});
  WithWidth(BytesOf(type), [&](auto bits) {
    type == TypeOf<decltype(bits)>() ? visit(bits) : visit(std::make_signed_t<decltype(bits)>{});
  });
}

// Copies `count` elements of `bytes`, with their shadow. Steps count elements.
void CopyElements(Span to, uint32_t to_step, Span from, uint32_t from_step, uint32_t count,
                  uint32_t bytes);
// Each lane of `bytes` from `ones` where its lowest bit of the mask is set, else from `zeros`.
void Blend(Bits& to, const Bits& ones, const Bits& zeros, const Bits& mask, uint32_t bytes);
// Bit i of the packed bytes is byte i * step of the mask.
void UnpackBits(Bits& mask, uint32_t step, Span packed, uint32_t packed_step);

// Counts the blocks of one access in each of UB's bank groups.
class BankGroups {
 public:
  void Add(uint64_t address) { ++blocks_[address / a2::kBlockBytes % blocks_.size()]; }
  // A group serves two reads or one write in a cycle, and these accesses take two at the least.
  double Cycles(bool writes) const {
    return std::max(2.0, *std::max_element(blocks_.begin(), blocks_.end()) / (writes ? 1.0 : 2.0));
  }

 private:
  std::array<uint32_t, a950::kUbBankGroups> blocks_{};
};

class Operation : public Instruction {
 public:
  // Null operands are skipped.
  Operation(const char* name, Site site, std::initializer_list<const Register*> operands);

  // From that pointer to the end of its tensor.
  Local TensorAt(const void* pointer, uint32_t alignment) const;
  // Bytes past the tensor's end come undefined: a chip reads them, and no harm is done.
  void Fetch(Span to, const Local& tensor, uint64_t offset, uint64_t bytes);
  // An access of UB through this register follows the last store of it.
  void Through(const Register& tensor) { running_.store = tensor.stored_by; }
  void Hold(Unaligned& held, Unaligned::Role role) const;
  // Fails unless the lowest bit is defined for each lane of `bytes`.
  void RequireDefinedMask(const Register& mask, uint32_t bytes) const;

  // Charges the cost. Call it before Define.
  void Schedule(const RegisterCost& cost, int results);
  void Define(Register& result, const Bits& value);
  void Finish(const RegisterCost& cost, Register& result, const Bits& value) {
    Schedule(cost, 1);
    Define(result, value);
  }
  VectorFunction& function() const { return function_; }

 private:
  VectorFunction& function_;
  VectorFunction::Running& running_;
  double ready_at_ = 0;
};

}  // namespace hans_npu::sim::reg
