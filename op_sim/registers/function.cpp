#include "op_sim/registers/function.h"

#include <algorithm>
#include <cinttypes>

#include "op_sim/core/cost.h"
#include "op_sim/core/machine.h"
#include "op_sim/registers/operation.h"

namespace hans_npu::sim {

bool VectorFunction::Judge(const Instruction& op, bool writes, Stamp earlier, bool earlier_wrote,
                           uint64_t address) const {
  if (!running || PipeOf(earlier) != PIPE_V || earlier < running->call) return false;
  const Order order = !writes ? kStoreThenLoad : earlier_wrote ? kStoreThenStore : kLoadThenStore;
  const auto& loads = running->loads;
  if (earlier < running->barriers[order] || earlier == running->store ||
      std::find(loads.begin(), loads.end(), earlier) != loads.end()) {
    return true;
  }
  op.Object(Fault::kUnordered,
            "%s UB byte %" PRIu64
            ", which %s may still be %s; no LocalMemBar<VEC_%s, VEC_%s> orders them",
            writes ? "writes" : "reads", address,
            op.core().machine().journal.Describe(earlier).data(),
            earlier_wrote ? "writing" : "reading", earlier_wrote ? "STORE" : "LOAD",
            writes ? "STORE" : "LOAD");
  return true;
}

void VectorFunction::Finish(Core& core) {
  if (!running) return;
  if (squeezed_by != 0)
    core.Fail(Fault::kRegister, squeezed_by, "with STORE_REG, needs a StoreUnAlign after it");
  core.machine().journal[running->call].cycles += RegisterSchedule::Overhead();
  core.pipes.time().Work(PIPE_V, running->schedule.Total(), 0, LineOf(running->call));
  core.pipes.AssumeDrained(PIPE_V, core.Now());
  running.reset();
}

void VectorFunction::Expose(uint64_t begin, uint64_t end) {
  for (auto& range : exposed) {
    if (range.second != end) continue;
    range.first = std::min(range.first, begin);
    return;
  }
  exposed.emplace_back(begin, end);
}

uint64_t VectorFunction::EndOfTensorAt(uint64_t address) const {
  uint64_t last = address;
  for (const auto& [begin, end] : exposed) {
    if (begin <= address) last = std::max(last, end);
  }
  return last;
}

uint64_t PhysicalAddress(const Local& tensor) {
  Core& core = Core::Current();
  if (core.machine().arch() == Arch::kA2 || tensor.memory != Memory::kUb) return tensor.address;
  const uint64_t end = std::min(tensor.end, core.UsableBytes(Memory::kUb));
  core.function.Expose(tensor.address, end);
  return reinterpret_cast<uintptr_t>(core.MemoryOf(Memory::kUb).At(Memory::kUb, 0, end).data) +
         tensor.address;
}

namespace reg {

Lifetime::Lifetime(bool is_tensor) : is_tensor_(is_tensor) {
  VectorFunction& function = Core::Current().function;
  ++function.registers;
  function.tensors += is_tensor;
}

Lifetime::~Lifetime() {
  Core& core = *Core::CurrentOrNull();
  core.function.tensors -= is_tensor_;
  // The vendor's kernels call functions directly. Such a one is over when its registers are.
  if (--core.function.registers == 0 && !core.function.is_called) core.function.Finish(core);
}

Register::Register(bool is_tensor) : lifetime(is_tensor) { Spoil(SpanOf(*this), kBytes); }

Unaligned::~Unaligned() {
  Core& core = *Core::CurrentOrNull();
  if (role != kUnused) --core.function.unaligned[role];
  if (role != kStores || bytes == 0) return;
  core.Fail(Fault::kRegister, stored_by,
            "leaves its last %u bytes in the unaligned register; no StoreUnAlignPost writes them",
            bytes);
}

bool EnterFunction() {
  Core& core = Core::Current();
  if (core.function.is_called) {
    core.Fail(Fault::kRegister, core.Latest(), "the code after it nests two vector functions");
  }
  return core.function.is_called = core.kind != Core::kCube;
}

void LeaveFunction() {
  Core& core = Core::Current();
  core.function.Finish(core);
  core.function.is_called = false;
}

int64_t AppendedBytes(Site site) {
  Instruction op("GetSpr", PIPE_S, site);
  const std::optional<uint64_t>& bytes = op.core().function.appended_bytes;
  if (!bytes) op.Fail(Fault::kUndefined, "reads AR, which no ClearSpr has set");
  // The manual's example waits for the vector pipe first, and GetSpr itself does not.
  Pipes& pipes = op.core().pipes;
  if (pipes.ClockOf(PIPE_S).finished[PIPE_V] < pipes.SignalFrom(PIPE_V).clock.finished[PIPE_V])
    op.Object(Fault::kUnordered, "reads AR while vector work may run; no V_S event orders them");
  op.Retire(cost::kScalarSetting);
  return static_cast<int64_t>(*bytes);
}

}  // namespace reg
}  // namespace hans_npu::sim
