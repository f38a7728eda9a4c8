#include "op_sim/core/instruction.h"

#include <cinttypes>
#include <cstring>

#include "hans_npu/integer.h"
#include "op_sim/core/cost.h"
#include "op_sim/core/machine.h"
#include "op_sim/core/numbers.h"

namespace hans_npu::sim {
namespace {

// Unlikely as data, so that results which depend on undefined bytes also look wrong.
constexpr uint8_t kPoison = 0xCD;

template <typename T>
void AddInto(uint8_t* to, const uint8_t* from, uint64_t bytes) {
  for (uint64_t at = 0; at < bytes; at += sizeof(T)) {
    if constexpr (std::is_integral_v<T>) {
      Put<T>(to + at, 0, Get<T>(to + at, 0) + Get<T>(from + at, 0));
    } else {
      Put(to + at, 0, Narrowed<T>(Widened(Get<T>(to + at, 0)) + Widened(Get<T>(from + at, 0))));
    }
  }
}

void AddInto(Type type, uint8_t* to, const uint8_t* from, uint64_t bytes) {
  switch (type) {
    case Type::kI8:
      return AddInto<uint8_t>(to, from, bytes);
    case Type::kI16:
      return AddInto<uint16_t>(to, from, bytes);
    case Type::kI32:
      return AddInto<uint32_t>(to, from, bytes);
    case Type::kF16:
      return AddInto<half>(to, from, bytes);
    case Type::kBf16:
      return AddInto<bfloat16_t>(to, from, bytes);
    default:
      return AddInto<float>(to, from, bytes);
  }
}

}  // namespace

void Move(Span to, Span from, uint64_t bytes) {
  std::memmove(to.data, from.data, bytes);
  std::memmove(to.undefined, from.undefined, bytes);
}

void Zero(Span to, uint64_t bytes) {
  std::memset(to.data, 0, bytes);
  std::memset(to.undefined, 0, bytes);
}

void Spoil(Span to, uint64_t bytes) {
  std::memset(to.data, kPoison, bytes);
  std::memset(to.undefined, 0xFF, bytes);
}

bool AllDefined(Span span, uint64_t bytes) {
  return bytes == 0 || (span.undefined[0] == 0 &&
                        std::memcmp(span.undefined, span.undefined + 1, bytes - 1) == 0);
}

Instruction::Instruction(const char* name, pipe_t pipe, Site site)
    : core_(Core::Current()),
      pipe_(pipe),
      stamp_(core_.NextStamp(name, pipe, site)),
      timing_only_(core_.machine().options.timing_only) {
  if (core_.function.running) Fail(Fault::kRegister, "cannot be called inside a vector function");
  core_.pipes.Issue(stamp_);
  if (pipe == PIPE_S) OrderedWithinPipe();
}

Instruction::Instruction(Stamp stamp)
    : core_(Core::Current()),
      pipe_(PipeOf(stamp)),
      stamp_(stamp),
      timing_only_(core_.machine().options.timing_only) {
  core_.pipes.Enqueue(stamp_);
}

Arch Instruction::arch() const { return core_.machine().arch(); }

void Instruction::OrderedWithinPipe() { core_.pipes.AssumeDrained(pipe_, stamp_); }

void Instruction::CheckHandle(const Local& tensor, uint64_t offset, uint64_t bytes) const {
  if (tensor.memory == Memory::kNone) Fail(Fault::kQueue, "uses a tensor that was never allocated");
  const uint64_t begin = tensor.address + offset;
  const auto passes = [&](uint64_t end) {
    return begin < offset || begin > end || bytes > end - begin;
  };
  if (passes(tensor.end)) {
    Object(Fault::kOverrun,
           "touches %s bytes %" PRIu64 " to %" PRIu64 ", but its tensor ends at %" PRIu64,
           NameOf(tensor.memory), begin, begin + bytes, tensor.end);
  }
  if (passes(core_.UsableBytes(tensor.memory))) {
    Fail(Fault::kOverrun,
         "touches %s bytes %" PRIu64 " to %" PRIu64 ", past the %" PRIu64 " that a kernel may use",
         NameOf(tensor.memory), begin, begin + bytes, core_.UsableBytes(tensor.memory));
  }
  if (tensor.buffer < 0) return;
  const auto& slots = core_.allocations.slots;
  if (static_cast<size_t>(tensor.buffer) >= slots.size() ||
      slots[tensor.buffer].tensor.lease != tensor.lease) {
    Object(Fault::kQueue, "uses a tensor after it was freed");
  } else if (slots[tensor.buffer].state == Allocations::Slot::kQueued) {
    Object(Fault::kQueue, "uses a tensor between EnQue and DeQue");
  }
}

template <bool kWrite>
Span Instruction::Access(const Local& tensor, uint64_t offset, uint64_t bytes) {
  CheckHandle(tensor, offset, bytes);
  Machine& machine = core_.machine();
  const uint64_t address = tensor.address + offset;
  const bool is_shared = tensor.memory == Memory::kL1 && machine.SharesL1();
  Core& owner = is_shared ? machine.CoreAt(RoundDown(core_.index, kGroupCores)) : core_;
  LocalMemory& memory = owner.MemoryOf(tensor.memory);
  const Span span = memory.At(tensor.memory, address, bytes);
  if (timing_only_) return span;
  if (&owner == &core_) memory.Touch<kWrite>(*this, tensor.memory, address, bytes);
  if (is_shared) {
    machine.memory.Touch(*this, kWrite ? GlobalMemory::kWrite : GlobalMemory::kRead,
                         GlobalMemory::InL1(owner.index, address), bytes);
  }
  return span;
}

Span Instruction::Read(const Local& from, uint64_t offset, uint64_t bytes) {
  return Access<false>(from, offset, bytes);
}

Span Instruction::Write(const Local& to, uint64_t offset, uint64_t bytes) {
  return Access<true>(to, offset, bytes);
}

void Instruction::ChargeBurst(uint64_t address, uint64_t bytes, bool writes, bool bypasses_l2) {
  const Rates& rates = core_.machine().rates;
  const bool cube_reads = core_.kind == Core::kCube && !writes;
  const Port& port = cube_reads ? rates.cube_port : rates.vector_port;
  const uint64_t pieces = RoundUp(bytes, cost::kDmaPieceBytes);
  const bool is_short = pieces < a2::kGmLineBytes;
  double rate = (address % a2::kBlockBytes == 0 ? rates.vector_port : port).unaligned_rate;
  if (address % (is_short ? cost::kDmaPieceBytes : rates.full_rate_alignment) == 0) rate = 1;
  const double cycles = pieces / rate / port.bytes_per_cycle + port.burst_cycles;
  const double waste = (1 + (is_short ? port.short_burst_bytes / pieces : 0)) / rate;
  burst_cycles_ +=
      core_.pipes.time().Move(pipe_,
                              {address, 0, static_cast<uint32_t>(bytes), 1,
                               static_cast<float>(cycles), static_cast<float>(waste),
                               static_cast<float>(waste / port.memory_rate), writes, bypasses_l2},
                              LineOf(stamp_), burst_cycles_ > 0);
}

void Instruction::Load(Span to, const Global& from, uint64_t offset, uint64_t bytes) {
  if (bytes == 0) return;
  Machine& machine = core_.machine();
  const GlobalMemory::Place place = machine.memory.Locate(*this, from, offset, bytes);
  machine.report.bytes_read += bytes;
  ChargeBurst(place.address, bytes, false, from.reads_bypass_l2);
  if (timing_only_) return;
  core_.cache.SeeDma(*this, false, place.address, bytes);
  machine.memory.Touch(*this, GlobalMemory::kRead, place.address, bytes);
  machine.memory.Read(to, place, bytes);
}

void Instruction::Store(const Global& to, uint64_t offset, Span from, uint64_t bytes) {
  if (bytes == 0) return;
  Machine& machine = core_.machine();
  const GlobalMemory::Place place = machine.memory.Locate(*this, to, offset, bytes);
  machine.report.bytes_written += bytes;
  ChargeBurst(place.address, bytes, true, to.writes_bypass_l2);
  if (timing_only_) return;
  const bool adds = core_.registers.atomic == Atomic::kAdd;
  core_.cache.SeeDma(*this, true, place.address, bytes);
  machine.memory.Touch(*this, adds ? GlobalMemory::kAtomic : GlobalMemory::kWrite, place.address,
                       bytes);
  if (adds) {
    const uint32_t element = BytesOf(core_.registers.atomic_type);
    if (place.address % element != 0 || bytes % element != 0) {
      Fail(Fault::kAlignment, "an atomic add covers whole, aligned elements of %u bytes", element);
    }
    AddInto(core_.registers.atomic_type, place.data, from.data, bytes);
  } else {
    std::memcpy(place.data, from.data, bytes);
  }
  machine.memory.WriteShadow(*this, from.undefined, place.address, bytes, !adds);
}

void Instruction::Retire(double cycles, double latency) {
  Machine& machine = core_.machine();
  if (burst_cycles_ > 0) cycles = std::max({cycles, machine.rates.dma_call, burst_cycles_});
  machine.journal[stamp_].cycles += cycles;
  if (cycles > burst_cycles_ || latency > 0)
    core_.pipes.time().Work(pipe_, cycles - burst_cycles_, latency, LineOf(stamp_));
}

void Instruction::RequireRange(const char* field, Wide value, Wide lowest, Wide highest) const {
  if (value >= lowest && value <= highest) return;
  Fail(Fault::kArgument, "%s is %" PRId64 ", outside %" PRId64 " to %" PRId64, field, value, lowest,
       highest);
}

void Instruction::RequirePlace(const char* operand, const Local& tensor, Memory memory,
                               uint32_t alignment) const {
  if (tensor.memory == Memory::kNone) Fail(Fault::kQueue, "%s was never allocated", operand);
  if (tensor.memory != memory)
    Fail(Fault::kArgument, "%s lies in %s, not in %s", operand, NameOf(tensor.memory),
         NameOf(memory));
  if (tensor.address % alignment != 0) {
    Fail(Fault::kAlignment, "%s starts at %s byte %" PRIu64 ", not at a multiple of %u", operand,
         NameOf(memory), tensor.address, alignment);
  }
}

void Instruction::Fail(Fault fault, const char* format, ...) const {
  HANS_NPU_FORMAT_DETAIL(detail);
  core_.Fail(fault, stamp_, "%s", detail.data());
}

void Instruction::Object(Fault fault, const char* format, ...) const {
  HANS_NPU_FORMAT_DETAIL(detail);
  core_.Complain(!core_.lenient(), fault, core_.index, stamp_, detail.data());
}

Span Instruction::Scratch(uint64_t bytes) {
  if (core_.scratch.size() < 2 * bytes) core_.scratch.resize(2 * bytes);
  return {core_.scratch.data(), core_.scratch.data() + bytes};
}

}  // namespace hans_npu::sim
