#include "op_sim/core/cross_core.h"

#include <cinttypes>

#include "op_sim/api/sync.h"
#include "op_sim/core/cost.h"
#include "op_sim/core/machine.h"

namespace hans_npu::sim {
namespace {

constexpr uint32_t kIds = 16;
constexpr size_t kMaxCount = 15;
// SyncAll's, from CANN's kernel_operator_sync_impl.h.
enum : uint32_t { kAllCubesId = 11, kVectorsToCubeId, kCubeToVectorsId, kAllVectorsId };
// In mode 4 the cube core knows its second vector core's flags by ids that are this much higher.
constexpr uint32_t kSecondVectorIds = 16;
constexpr uint32_t kPairIds = 11;

uint32_t CounterOf(FlagMode mode, uint32_t id) { return mode == FlagMode::kPair ? kIds + id : id; }

void CheckCall(Core& core, Stamp by, FlagMode mode, Wide id) {
  const Machine& machine = core.machine();
  const bool is_mixed = machine.kind() == KernelKind::kMixed;
  if (!is_mixed &&
      (machine.kind() != KernelKind::kMeetingVectors || mode != FlagMode::kAllOfAKind)) {
    core.Fail(Fault::kDeadlock, by, "needs a kernel declared __mix__(1, 2)%s",
              mode == FlagMode::kAllOfAKind ? " or __mix__(0, 1)" : "");
  }
  if (machine.arch() == Arch::kA2 && !core.has_flag_base && !core.lenient()) {
    core.Fail(Fault::kFlag, by, "comes before SetSyncBaseAddr has given the flags their address");
  }
  if (mode == FlagMode::kPair) {
    if (machine.arch() == Arch::kA2) core.Fail(Fault::kArgument, by, "only the 950 has mode 4");
    const bool of_second = core.kind == Core::kCube && id >= kSecondVectorIds;
    if (id >= 0 && id - (of_second ? kSecondVectorIds : 0) < kPairIds) return;
    core.Fail(Fault::kArgument, by,
              "the id is %" PRId64 "; mode 4 has 0 to 10, and on a cube core 16 to 26", id);
  }
  if (id < 0 || id >= kIds)
    core.Fail(Fault::kArgument, by, "the id is %" PRId64 ", outside 0 to %u", id, kIds - 1);
  if (id >= kAllCubesId && id <= kAllVectorsId)
    core.Object(Fault::kFlag, core.index, by, "id %" PRId64 " belongs to SyncAll", id);
}

}  // namespace

CrossCoreFlags::Channel& CrossCoreFlags::ChannelOf(Core& core, Stamp by, FlagMode mode,
                                                   uint32_t id) {
  const Machine& machine = core.machine();
  const bool is_cube = core.kind == Core::kCube;
  const bool is_mixed = machine.kind() == KernelKind::kMixed;
  if (mode == FlagMode::kBothVectors && is_cube)
    core.Fail(Fault::kArgument, by, "mode 1 is for vector cores");
  if (mode == FlagMode::kAllOfAKind && machine.blocks > machine.BlocksAtOnce()) {
    core.Fail(Fault::kDeadlock, by, "waits for %u blocks on a chip that runs %u at a time",
              machine.blocks, machine.BlocksAtOnce());
  }
  const uint32_t cube = core.index - core.index % kGroupCores;
  uint32_t first = is_cube ? cube : cube + 1;
  if (mode == FlagMode::kAllOfAKind) first = is_mixed && !is_cube ? 1 : 0;
  if (mode == FlagMode::kPair) first = core.index;
  Channel& channel = channels_[{mode, id, first}];
  if (!channel.senders.empty()) return channel;

  Cores senders = is_cube ? Cores{cube} : Cores{cube + 1, cube + 2};
  channel.receivers = is_cube ? Cores{cube + 1, cube + 2} : Cores{cube};
  channel.counter = id;
  if (mode == FlagMode::kAllOfAKind) {
    senders.clear();
    for (uint32_t index = 0; index < machine.cores(); ++index) {
      if (!is_mixed || (index % kGroupCores == 0) == is_cube) senders.push_back(index);
    }
  }
  if (mode == FlagMode::kAllOfAKind || mode == FlagMode::kBothVectors) channel.receivers = senders;
  if (mode == FlagMode::kPair) {
    senders = {core.index};
    if (is_cube) channel.receivers = {cube + 1 + id / kSecondVectorIds};
    channel.counter = CounterOf(
        mode, is_cube ? id % kSecondVectorIds : id + (core.index - cube - 1) * kSecondVectorIds);
  }
  for (const uint32_t sender : senders) channel.senders[sender] = {};
  return channel;
}

// Whether the clock knows that every receiver's wait has taken that round off its counter.
bool CrossCoreFlags::IsTaken(Core& core, const Clock& clock, const Channel& channel, size_t round) {
  const std::vector<User>& waits = channel.rounds[round].waits;
  return waits.size() == channel.receivers.size() &&
         std::all_of(waits.begin(), waits.end(), [&](const User& wait) {
           return core.machine().hearsay.Covers(core.index, clock, wait.core, wait.stamp);
         });
}

void CrossCoreFlags::CheckSet(Core& core, Stamp by, const Clock& clock, const Channel& channel) {
  const Sender& sender = channel.senders.at(core.index);
  if (sender.sets >= kMaxCount && !IsTaken(core, clock, channel, sender.sets - kMaxCount)) {
    core.Object(Fault::kFlag, core.index, by,
                "may be %zu sets ahead of its wait, and a counter holds %zu", kMaxCount + 1,
                kMaxCount);
  }
  if (sender.sets > 0 && !clock.Covers(sender.last_covered) &&
      !IsTaken(core, clock, channel, sender.sets - 1)) {
    core.Object(Fault::kFlag, core.index, by,
                "may overtake %s, on another pipe, and end the wait that is meant for that",
                core.machine().journal.Describe(sender.last_set).data());
  }
}

void CrossCoreFlags::Set(Core& core, Stamp by, FlagMode mode, pipe_t pipe, uint32_t id) {
  Machine& machine = core.machine();
  Channel& channel = ChannelOf(core, by, mode, id);
  Clock clock = core.pipes.ClockAfter(pipe);
  const Stamp covered = MakeStamp(SequenceOf(clock.finished[pipe]), 0, pipe);
  clock.finished[PIPE_S] = core.Now();  // Or it would not have been issued.
  CheckSet(core, by, clock, channel);

  Sender& sender = channel.senders[core.index];
  if (sender.sets == channel.rounds.size())
    channel.rounds.push_back({mode, machine.timeline.NewMoment(), {core.index, by}});
  Round& round = channel.rounds[sender.sets];
  sender = {sender.sets + 1, by, covered};
  machine.hearsay.Tell(round.news, core.index, clock);
  core.pipes.SpendScalar(cost::kScalarSetting);
  core.pipes.time().Signal(
      pipe, round.moment,
      mode == FlagMode::kAllOfAKind ? machine.rates.chip_flag : machine.rates.group_flag);
  if (++round.sets == channel.senders.size()) Deliver(core, by, channel, round);
}

void CrossCoreFlags::Deliver(Core& core, Stamp by, const Channel& channel, Round& round) {
  Machine& machine = core.machine();
  round.heard = machine.hearsay.Keep(std::move(round.news));
  for (const uint32_t receiver : channel.receivers) {
    Counter& counter = counters_[{receiver, channel.counter}];
    if (!counter.risen.empty() && counter.risen.back()->mode != round.mode) {
      const Finished* known = machine.hearsay.Of(round.heard, receiver);
      if (counter.waits.size() < counter.risen.size() || known == nullptr ||
          (*known)[PipeOf(counter.waits.back())] < counter.waits.back()) {
        core.Object(Fault::kFlag, core.index, by,
                    "uses id %u in another mode than %s, which %s may not yet have waited for",
                    channel.counter,
                    machine.journal.Describe(counter.risen.back()->first_set.stamp).data(),
                    machine.NameOf(receiver).data());
      }
    }
    counter.risen.push_back(&round);
  }
}

void CrossCoreFlags::Wait(Core& core, Stamp by, FlagMode mode, pipe_t pipe, uint32_t id) {
  Machine& machine = core.machine();
  const bool deleted = machine.journal[by].deleted;
  if (deleted && !machine.options.mutation->clears_flag) return;
  Counter& counter = counters_[{core.index, CounterOf(mode, id)}];
  const auto has_risen = [](const void* subject) {
    const auto* awaited = static_cast<const Counter*>(subject);
    return awaited->risen.size() > awaited->waits.size();
  };
  if (!machine.Await(core, has_risen, &counter)) {
    core.Fail(Fault::kDeadlock, by,
              "waits for id %u, and every core that has yet to set it waits too or has returned",
              id);
  }
  Round& round = *counter.risen[counter.waits.size()];
  const Stamp cleared = MakeStamp(SequenceOf(by), LineOf(by), pipe);
  counter.waits.push_back(cleared);
  round.waits.push_back({core.index, cleared});
  core.pipes.Enqueue(cleared);
  core.pipes.SpendScalar(cost::kScalarSetting);
  if (deleted) return;
  const Finished* own = machine.hearsay.Of(round.heard, core.index);
  core.pipes.Await(pipe, {{own != nullptr ? *own : Finished{}, round.heard}, round.moment},
                   LineOf(by));
}

void CrossCoreFlags::CheckBalanced(Core& last) const {
  for (const auto& [key, channel] : channels_) {
    for (const Round& round : channel.rounds) {
      if (round.waits.size() == channel.receivers.size()) continue;
      last.Object(Fault::kFlag, round.first_set.core, round.first_set.stamp,
                  "%s (id %u), so the next kernel would find it set",
                  round.sets < channel.senders.size() ? "another core never sets it"
                                                      : "not every core waits for it",
                  std::get<1>(key));
    }
  }
}

void SyncAllByFlags(Core& core, Stamp by, bool vector_only) {
  const auto set = [&](FlagMode mode, uint32_t id) {
    core.machine().flags.Set(core, by, mode, PIPE_S, id);
  };
  const auto wait = [&](uint32_t id) {
    core.machine().flags.Wait(core, by, FlagMode::kGroup, PIPE_S, id);
  };
  core.pipes.Drain(PIPE_ALL, LineOf(by));
  if (vector_only) {
    set(FlagMode::kAllOfAKind, kAllVectorsId);
    wait(kAllVectorsId);
  } else if (core.kind == Core::kCube) {
    wait(kVectorsToCubeId);
    set(FlagMode::kAllOfAKind, kAllCubesId);
    wait(kAllCubesId);
    set(FlagMode::kGroup, kCubeToVectorsId);
  } else {
    set(FlagMode::kGroup, kVectorsToCubeId);
    wait(kCubeToVectorsId);
  }
}

void SetCrossCoreFlag(uint8_t mode, pipe_t pipe, Wide id, Site site) {
  Core& core = Core::Current();
  const Stamp by = core.NextStamp("CrossCoreSetFlag", pipe, site);
  CheckCall(core, by, FlagMode{mode}, id);
  core.machine().flags.Set(core, by, FlagMode{mode}, pipe, id);
}

void WaitCrossCoreFlag(uint8_t mode, pipe_t pipe, Wide id, Site site) {
  Core& core = Core::Current();
  if (core.machine().arch() == Arch::kA2) pipe = PIPE_S;  // It stops issue to every pipe.
  const Stamp by = core.NextStamp("CrossCoreWaitFlag", pipe, site);
  core.machine().journal[by].role = Line::kWait;
  CheckCall(core, by, FlagMode{mode}, id);
  core.machine().flags.Wait(core, by, FlagMode{mode}, pipe, id);
}

void SetFlagBase(uint64_t address, Site site) {
  Instruction op("SetSyncBaseAddr", PIPE_S, site);
  op.core().has_flag_base = address != 0;
  op.Retire(cost::kScalarSetting);
}

}  // namespace hans_npu::sim
