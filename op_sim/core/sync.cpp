#include "op_sim/api/sync.h"

#include <cinttypes>

#include "op_sim/core/cost.h"
#include "op_sim/core/machine.h"

namespace hans_npu::sim {
namespace {

// "Call<FROM_TO>" for every event, built at compile time so that the names outlive every report.
struct EventCallNames {
  char names[kEvents][24] = {};

  constexpr explicit EventCallNames(const char* call) {
    for (int from = 0; from < kPipes; ++from) {
      for (int to = 0; to < kPipes; ++to) {
        char* end = names[static_cast<int>(
            EventBetween(static_cast<pipe_t>(from), static_cast<pipe_t>(to)))];
        for (const char* part : {call, "<", kPipeNames[from], "_", kPipeNames[to], ">"}) {
          while (*part != 0) *end++ = *part++;
        }
      }
    }
  }
  const char* operator[](AscendC::HardEvent event) const { return names[static_cast<int>(event)]; }
};

constexpr EventCallNames kSetNames("SetFlag");
constexpr EventCallNames kWaitNames("WaitFlag");
constexpr const char* kBarrierNames[] = {"",
                                         "PipeBarrier<PIPE_V>",
                                         "PipeBarrier<PIPE_M>",
                                         "PipeBarrier<PIPE_MTE1>",
                                         "PipeBarrier<PIPE_MTE2>",
                                         "PipeBarrier<PIPE_MTE3>",
                                         "PipeBarrier<PIPE_FIX>",
                                         "PipeBarrier<PIPE_ALL>"};

}  // namespace

void SetFlag(AscendC::HardEvent event, Wide id, Site site) {
  Core& core = Core::Current();
  core.Set(core.NextStamp(kSetNames[event], SetterOf(event), site), event, id);
}

void WaitFlag(AscendC::HardEvent event, Wide id, Site site) {
  Core& core = Core::Current();
  core.Wait(core.NextStamp(kWaitNames[event], WaiterOf(event), site), event, id);
}

void Barrier(pipe_t pipe, Site site) {
  Core& core = Core::Current();
  const Stamp by = core.NextStamp(kBarrierNames[pipe], pipe == PIPE_ALL ? PIPE_S : pipe, site);
  if (!core.machine().journal.KeepsBarrier(by)) return;
  core.pipes.SpendScalar(cost::kScalarSetting);
  core.pipes.Drain(pipe, LineOf(by));
}

void SyncAll(bool vector_only, Site site) {
  Core& core = Core::Current();
  const Stamp by = core.NextStamp("SyncAll", PIPE_S, site);
  Machine& machine = core.machine();
  const KernelKind kind = machine.kind();
  const bool is_mixed = kind == KernelKind::kMixed;
  if (is_mixed && vector_only && core.kind == Core::kCube)
    core.Fail(Fault::kDeadlock, by, "is for vector cores alone, unless isAIVOnly is false");
  if (!is_mixed && (!vector_only || kind == KernelKind::kVector || kind == KernelKind::kCube)) {
    core.Fail(Fault::kDeadlock, by,
              "needs a kernel declared __mix__(0, 1), and isAIVOnly left true, or __mix__(1, 2)");
  }
  if (!machine.journal.KeepsBarrier(by)) return;
  is_mixed ? SyncAllByFlags(core, by, vector_only) : machine.meeting.Attend(core, by);
}

void SyncAllThroughMemory(const Global& flags, const Local& work, Wide cores, Site site) {
  Instruction op("SyncAll", PIPE_S, site);
  Core& core = op.core();
  Machine& machine = core.machine();
  if (machine.kind() == KernelKind::kMixed)
    op.Fail(Fault::kArgument, "is not simulated in a mixed kernel");
  if (cores != 0 && cores != machine.blocks) {
    op.Fail(Fault::kArgument, "covers %" PRId64 " of %u cores; only a meeting of all is simulated",
            cores, machine.blocks);
  }
  if (!machine.journal.KeepsBarrier(op.stamp())) return;
  const uint64_t bytes = uint64_t{machine.blocks} * a2::kBlockBytes;
  if (!AllDefined({nullptr, machine.memory.Locate(op, flags, 0, bytes).data}, bytes)) {
    op.Fail(Fault::kDeadlock, "its area of global memory does not start zeroed");
  }
  op.RequirePlace("ubWorkspace", work, Memory::kUb, a2::kBlockBytes);
  core.pipes.Drain(PIPE_ALL);
  Spoil(op.Write(work, 0, bytes), bytes);
  op.Retire(2 * machine.rates.memory_latency);
  machine.meeting.Attend(core, op.stamp());
}

}  // namespace hans_npu::sim
