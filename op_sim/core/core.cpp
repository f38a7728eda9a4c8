#include "op_sim/core/core.h"

#include <cinttypes>
#include <cstring>

#include "op_sim/core/cost.h"
#include "op_sim/core/machine.h"

namespace hans_npu::sim {
namespace {

thread_local Core* current_core = nullptr;

bool SameFile(const char* a, const char* b) { return a == b || std::strcmp(a, b) == 0; }

}  // namespace

Caller::Caller(const char* wrapper, const char* file, uint32_t line)
    : wrapper_file(wrapper), site(file, line), outer(Core::Current().callers) {
  Core::Current().callers = this;
}

Caller::~Caller() { current_core->callers = outer; }

Core& Core::Current() {
  if (current_core == nullptr)
    throw std::logic_error("AscendC was called outside a simulated kernel");
  return *current_core;
}

Core* Core::CurrentOrNull() { return current_core; }

void Core::Start(Machine& machine, uint32_t core_index, CoreTimeline& time) {
  current_core = this;
  machine_ = &machine;
  lenient_ = machine.options.profile == Profile::kVendor;
  index = core_index;
  kind = kUnknown;
  has_flag_base = false;
  last_allowed_ = sequence_ + machine.instruction_limit;
  first_stamp_ = Now();
  scalar_steps = latest_ = 0;
  stack_top = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  pipes.Start(time, machine.hearsay, machine.rates);
  pipes.Restart(Now());
  registers = {};
  allocations = {};
  cache.Clear();
  function = {};
  callers = nullptr;
  for (LocalMemory& memory : memories_) memory.Forget();
  for (auto& ids : flags_) {
    for (Flag& flag : ids) flag.set_by = 0;
  }
}

void Core::Finish() {
  for (const auto& ids : flags_) {
    for (const Flag& flag : ids) {
      if (flag.set_by == 0) continue;
      Object(Fault::kFlag, index, flag.set_by,
             "nothing waits for it (id %td), so the next kernel would find it set",
             &flag - ids.data());
    }
  }
  if (registers.atomic != Atomic::kNone) {
    Object(Fault::kFlag, index, registers.atomic_set_by,
           "is still in force when the kernel ends; call SetAtomicNone");
  }
  for (const Stamp by : registers.copy_loops_set_by) {
    if (by != 0)
      Object(Fault::kFlag, index, by,
             "is still in force when the kernel ends; call ResetLoopModePara");
  }
  cache.CheckWrittenBack(*this);
}

void Core::Leave() { current_core = nullptr; }

Stamp Core::NextStamp(const char* name, pipe_t pipe, Site site) {
  for (const Caller* caller = callers;
       caller != nullptr && SameFile(caller->wrapper_file, site.file); caller = caller->outer) {
    site = caller->site;
  }
  const uint32_t line = machine_->journal.LineFor(name, pipe, site);
  ++machine_->report.lines[line].calls;
  scalar_steps = 0;
  before_latest_ = latest_;
  latest_ = MakeStamp(++sequence_, line, pipe);
  if (sequence_ > last_allowed_) {
    Fail(Fault::kDeadlock, latest_,
         "is still running after %" PRIu64 " calls: an endless loop, or polling for another core",
         machine_->instruction_limit);
  }
  RequirePipe(latest_, pipe);
  return latest_;
}

bool Core::Follows(pipe_t pipe, GlobalMemory::User user) const {
  return machine_->hearsay.Covers(index, pipes.ClockOf(pipe), user.core, user.stamp);
}

void Core::RequirePipe(Stamp by, pipe_t pipe) {
  const bool of_vector = pipe == PIPE_V || (pipe == PIPE_MTE3 && machine_->arch() == Arch::kA950);
  const bool of_cube = pipe == PIPE_M || pipe == PIPE_MTE1 || pipe == PIPE_FIX;
  if (kind != kUnknown && (kind == kCube ? of_vector : of_cube)) {
    Fail(Fault::kArgument, by, "a %s core has no %s pipe", kind == kCube ? "cube" : "vector",
         kPipeNames[pipe]);
  }
}

Core::Flag& Core::FlagOf(Stamp by, AscendC::HardEvent event, Wide id) {
  if (id < 0 || id >= kEventIds)
    Fail(Fault::kArgument, by, "the event id is %" PRId64 ", outside 0 to %d", id, kEventIds - 1);
  RequirePipe(by, SetterOf(event));
  RequirePipe(by, WaiterOf(event));
  if (kind == kCube && (SetterOf(event) == PIPE_S || WaiterOf(event) == PIPE_S)) {
    Fail(Fault::kArgument, by, "a cube core has no events for its scalar pipe");
  }
  pipes.SpendScalar(cost::kScalarSetting);
  return flags_[static_cast<int>(event)][id];
}

void Core::Set(Stamp by, AscendC::HardEvent event, Wide id, bool by_queue) {
  Flag& flag = FlagOf(by, event, id);
  if (flag.set_by != 0) {
    Object(Fault::kFlag, index, by, "id %" PRId64 " is still set by %s", id,
           machine_->journal.Describe(flag.set_by).data());
  }
  // A flag is one bit, so a set that overtakes the last wait is lost. CANN's queues take that risk.
  if (!by_queue && !lenient_ && !pipes.ClockOf(SetterOf(event)).Covers(flag.cleared_by)) {
    Fail(Fault::kFlag, by,
         "may come before %s has cleared id %" PRId64 "; no %s_%s event orders them",
         machine_->journal.Describe(flag.cleared_by).data(), id, kPipeNames[WaiterOf(event)],
         kPipeNames[SetterOf(event)]);
  }
  flag = {by, pipes.SignalFrom(SetterOf(event))};
}

void Core::Wait(Stamp by, AscendC::HardEvent event, Wide id) {
  Flag& flag = FlagOf(by, event, id);
  Line& line = machine_->journal[by];
  if (flag.set_by == 0)
    Fail(Fault::kDeadlock, by, "waits for id %" PRId64 ", which nothing has set", id);
  // A wait that always comes straight after its set can be removed together with it.
  line.role =
      line.role != Line::kWait && flag.set_by == before_latest_ ? Line::kFence : Line::kWait;
  if (!line.deleted) pipes.Await(WaiterOf(event), flag.signal, LineOf(by));
  if (!line.deleted || machine_->options.mutation->clears_flag) flag.set_by = 0;
  QueueClearing(flag, by, WaiterOf(event));
}

void Core::Fence(Stamp by, AscendC::HardEvent event) {
  const int id = __builtin_ctz(~unsigned{allocations.reserved_ids[static_cast<int>(event)]});
  Set(by, event, id);
  Flag& flag = FlagOf(by, event, id);
  pipes.Await(WaiterOf(event), flag.signal);
  flag.set_by = 0;
  QueueClearing(flag, by, WaiterOf(event));
}

void Core::QueueClearing(Flag& flag, Stamp by, pipe_t waiter) {
  if (waiter == PIPE_S) return;  // It issues nothing until its wait is over.
  flag.cleared_by = MakeStamp(sequence_, LineOf(by), waiter);
  pipes.Enqueue(flag.cleared_by);
}

uint64_t Core::UsableBytes(Memory memory) const {
  const uint32_t capacity = CapacityOf(memory, machine_->arch());
  return memory == Memory::kUb && !lenient_ ? std::min(machine_->options.chip.ub_bytes, capacity)
                                            : capacity;
}

Stamp Core::LastWriteOf(const uint8_t* undefined) {
  const uint64_t address =
      reinterpret_cast<uintptr_t>(undefined) -
      reinterpret_cast<uintptr_t>(MemoryOf(Memory::kUb).At(Memory::kUb, 0, 1).undefined);
  const Stamp stamp = address < kMaxUbBytes ? MemoryOf(Memory::kUb).LastWrite(address) : 0;
  return stamp > first_stamp_ ? stamp : 0;
}

void Core::Unordered(const Instruction& op, Hazard hazard, const char* memory, uint64_t address) {
  if (function.Judge(op, hazard.writes, hazard.earlier, hazard.earlier_wrote, address)) return;
  const pipe_t from = PipeOf(hazard.earlier);
  const pipe_t to = op.pipe();
  const bool compiler_orders = from == PIPE_S || to == PIPE_S || (from == PIPE_V && to == PIPE_V);
  if (lenient_ && compiler_orders) {
    from == to ? pipes.Drain(to) : pipes.Await(to, pipes.SignalFrom(from));
    return;
  }
  GlobalMemory::Name place;
  if (memory == nullptr) {
    place = machine_->memory.NameOf(address);
  } else {
    std::snprintf(place.data(), place.size(), "%s byte %" PRIu64, memory, address);
  }
  std::array<char, 32> remedy;
  if (from == to) {
    std::snprintf(remedy.data(), remedy.size(), "PipeBarrier<PIPE_%s>", kPipeNames[to]);
  } else {
    std::snprintf(remedy.data(), remedy.size(), "%s_%s event", kPipeNames[from], kPipeNames[to]);
  }
  op.Object(Fault::kUnordered, "%s %s, which %s may still be %s; no %s orders them",
            hazard.writes ? "writes" : "reads", place.data(),
            machine_->journal.Describe(hazard.earlier).data(),
            hazard.earlier_wrote ? "writing" : "reading", remedy.data());
}

void Core::Complain(bool fatal, Fault fault, uint32_t on_core, Stamp by, const char* detail) {
  machine_->journal.Note(fatal, fault, machine_->NameOf(on_core).data(), by, detail);
  if (fatal) std::longjmp(exit, 1);
}

void Core::Fail(Fault fault, Stamp by, const char* format, ...) {
  HANS_NPU_FORMAT_DETAIL(detail);
  Complain(true, fault, index, by, detail.data());
  __builtin_unreachable();
}

void Core::Object(Fault fault, uint32_t on_core, Stamp by, const char* format, ...) {
  HANS_NPU_FORMAT_DETAIL(detail);
  Complain(!lenient_, fault, on_core, by, detail.data());
}

}  // namespace hans_npu::sim
