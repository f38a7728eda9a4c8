// The one way an instruction reaches the machine. It names its pipe and source line, declares each
// byte range it reads or writes, moves the data itself, and ends by stating its cost. Bounds,
// ordering, races between cores, timing and the profile all follow from that.
//
// A fault leaves by longjmp, since kernels call instructions from destructors. So keep nothing that
// owns memory on the stack: Scratch() serves instead.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "op_sim/api/tensor.h"

namespace hans_npu::sim {

class Core;

constexpr uint32_t kMaxUbBytes = a950::kUbBytes;

enum class Fault : uint8_t {
  kArgument,
  kAlignment,
  kOverrun,
  kOverlap,
  kUnordered,
  kFlag,
  kDeadlock,
  kUndefined,
  kQueue,
  kScalarCache,
  kCoreRace,
  kTrap,
  kRegister,
};

// Bytes, and beside them as many again in which a set bit marks a bit whose value nobody can know.
struct Span {
  uint8_t* data;
  uint8_t* undefined;

  Span operator+(uint64_t bytes) const { return {data + bytes, undefined + bytes}; }
};

void Move(Span to, Span from, uint64_t bytes);
void Zero(Span to, uint64_t bytes);
void Spoil(Span to, uint64_t bytes);  // Makes them undefined.
bool AllDefined(Span span, uint64_t bytes);

class Instruction {
 public:
  // `name` must be a literal.
  Instruction(const char* name, pipe_t pipe, Site site);

  // Offsets and lengths count bytes. The span points into the memory itself.
  Span Read(const Local& from, uint64_t offset, uint64_t bytes);
  Span Write(const Local& to, uint64_t offset, uint64_t bytes);

  // One burst each. Store adds to what is there while an atomic mode is set.
  void Load(Span to, const Global& from, uint64_t offset, uint64_t bytes);
  void Store(const Global& to, uint64_t offset, Span from, uint64_t bytes);

  // The hardware finishes this before anything later on its pipe touches the same bytes. Call it
  // before the first access.
  void OrderedWithinPipe();

  // The pipe is busy for `cycles`, or for as long as the bursts take if that is more, and the
  // result is there `latency` later. Bursts add the latency of global memory themselves.
  void Retire(double cycles, double latency = 0);

  void RequireRange(const char* field, Wide value, Wide lowest, Wide highest) const;
  // `operand` lies in `memory` and starts at a multiple of `alignment`.
  void RequirePlace(const char* operand, const Local& tensor, Memory memory,
                    uint32_t alignment) const;
  [[noreturn, gnu::format(printf, 3, 4)]] void Fail(Fault fault, const char* format, ...) const;
  // Fails too, except in the vendor profile, which notes it and goes on.
  [[gnu::format(printf, 3, 4)]] void Object(Fault fault, const char* format, ...) const;

  // Working space with arbitrary contents, valid until the next call.
  Span Scratch(uint64_t bytes);

  Core& core() const { return core_; }
  Arch arch() const;
  bool timing_only() const { return timing_only_; }  // See Options.
  pipe_t pipe() const { return pipe_; }
  uint64_t stamp() const { return stamp_; }

 protected:
  // One that the scalar pipe does not issue, since it is part of a vector function.
  explicit Instruction(uint64_t stamp);

 private:
  template <bool kWrite>
  Span Access(const Local& tensor, uint64_t offset, uint64_t bytes);
  void CheckHandle(const Local& tensor, uint64_t offset, uint64_t bytes) const;
  void ChargeBurst(uint64_t address, uint64_t bytes, bool writes, bool bypasses_l2);

  Core& core_;
  pipe_t pipe_;
  uint64_t stamp_;
  bool timing_only_;
  double burst_cycles_ = 0;
};

}  // namespace hans_npu::sim
