#include "op_sim/core/meeting.h"

#include "op_sim/core/machine.h"

namespace hans_npu::sim {

void Meeting::Attend(Core& core, Stamp by) {
  Machine& machine = core.machine();
  if (machine.blocks > machine.BlocksAtOnce()) {
    core.Fail(Fault::kDeadlock, by, "waits for %u blocks on a chip that runs %u at a time",
              machine.blocks, machine.BlocksAtOnce());
  }
  if (any_left_) core.Fail(Fault::kDeadlock, by, "waits for core 0, which has returned");
  waiting_in_ = by;
  if (waiting_ == 0) moment_ = machine.timeline.NewMoment();
  core.pipes.time().SignalFromAll(moment_, machine.rates.chip_flag);
  core.pipes.time().Wait(PIPE_S, moment_, LineOf(by));

  const std::pair<const uint64_t*, uint64_t> count{&held_, held_};
  if (++waiting_ == machine.blocks) {
    for (uint32_t index = 0; index < machine.blocks; ++index)
      machine.CoreAt(index).cache.BeforeMeeting(machine.CoreAt(index));
    machine.memory.ForgetUsers();
    for (uint32_t index = 0; index < machine.blocks; ++index) {
      Core& each = machine.CoreAt(index);
      each.cache.AfterMeeting(each);
      each.pipes.Restart(each.Now());
    }
    waiting_ = 0;
    ++held_;
  }
  const auto is_over = [](const void* subject) {
    const auto& [now, before] = *static_cast<decltype(&count)>(subject);
    return *now > before;
  };
  if (!machine.Await(core, is_over, &count))
    core.Fail(Fault::kDeadlock, by, "waits for cores that wait for a cross-core flag");
}

void Meeting::Leave(Core& core) {
  if (waiting_ > 0) {
    core.Fail(Fault::kDeadlock, waiting_in_, "core %u has returned without reaching it",
              core.index);
  }
  any_left_ = true;
}

}  // namespace hans_npu::sim
