#include "op_sim/core/scalar_cache.h"

#include "hans_npu/integer.h"
#include "op_sim/core/core.h"
#include "op_sim/core/machine.h"

namespace hans_npu::sim {
namespace {

// The bytes of [begin, end) that lie in the line at `start`, as bits.
uint64_t BytesInLine(uint64_t start, uint64_t begin, uint64_t end) {
  begin = std::max(begin, start);
  end = std::min(end, start + ScalarCache::kLineBytes);
  return ~uint64_t{0} >> (ScalarCache::kLineBytes - (end - begin)) << (begin - start);
}

}  // namespace

template <typename IsUnseen>
void ScalarCache::MarkStale(Core& core, uint64_t start, CachedLine& line, IsUnseen is_unseen) {
  for (const auto access :
       {GlobalMemory::kWrite, GlobalMemory::kAtomic, GlobalMemory::kScalarWrite}) {
    core.machine().memory.ForEachUser(
        access, start, start + kLineBytes,
        [&](uint64_t begin, uint64_t end, const GlobalMemory::User& user) {
          if (!is_unseen(user)) return;
          line.stale |= BytesInLine(start, begin, end);
          line.made_stale_by = user.stamp;
        });
  }
}

void ScalarCache::SeeOtherCores(Core& core, uint64_t start, CachedLine& line) {
  MarkStale(core, start, line, [&](const GlobalMemory::User& user) {
    return user.core != core.index &&
           !core.machine().hearsay.Covers(core.index, {{}, line.heard}, user.core, user.stamp);
  });
}

ScalarCache::CachedLine& ScalarCache::Fetch(const Instruction& op, uint64_t start, bool& hit) {
  const auto [it, added] = lines_.try_emplace(start);
  hit = !added;
  Core& core = op.core();
  if (added) {
    it->second.heard = core.pipes.ClockOf(PIPE_S).heard;
    MarkStale(core, start, it->second, [&](const GlobalMemory::User& user) {
      return user.core == core.index && !core.pipes.ClockOf(PIPE_S).Covers(user.stamp);
    });
  } else if (it->second.heard != core.pipes.ClockOf(PIPE_S).heard) {
    SeeOtherCores(core, start, it->second);
  }
  return it->second;
}

bool ScalarCache::Read(const Instruction& op, uint64_t address, uint64_t bytes) {
  Machine& machine = op.core().machine();
  machine.memory.Touch(op, GlobalMemory::kScalarRead, address, bytes);
  const uint64_t start = RoundDown(address, kLineBytes);
  bool hit = false;
  const CachedLine& line = Fetch(op, start, hit);
  if ((line.stale & BytesInLine(start, address, address + bytes)) != 0) {
    op.Object(Fault::kScalarCache,
              "reads %s from a line cached before %s wrote it; drop the line with "
              "DataCacheCleanAndInvalid",
              machine.memory.NameOf(address).data(),
              machine.journal.Describe(line.made_stale_by).data());
  }
  return hit;
}

bool ScalarCache::Write(const Instruction& op, uint64_t address) {
  Machine& machine = op.core().machine();
  const uint64_t start = RoundDown(address, kLineBytes);
  machine.memory.Touch(op, GlobalMemory::kScalarWrite, start, kLineBytes);
  bool hit = false;
  CachedLine& line = Fetch(op, start, hit);
  if (line.stale != 0) {
    op.Object(Fault::kScalarCache, "writes %s into a stale line, whose write-back would undo %s",
              machine.memory.NameOf(address).data(),
              machine.journal.Describe(line.made_stale_by).data());
  }
  line.dirtied_by = op.stamp();
  line.leaving = false;
  return hit;
}

void ScalarCache::SeeDma(const Instruction& op, bool writes, uint64_t address, uint64_t bytes) {
  const Machine& machine = op.core().machine();
  for (auto it = lines_.lower_bound(RoundDown(address, kLineBytes));
       it != lines_.end() && it->first < address + bytes; ++it) {
    CachedLine& line = it->second;
    if (line.dirtied_by != 0) {
      op.Object(Fault::kScalarCache,
                "%s the line at %s while it still holds %s in the scalar cache; it needs "
                "DataCacheCleanAndInvalid and then DataSyncBarrier",
                writes ? "writes" : "reads", machine.memory.NameOf(it->first).data(),
                machine.journal.Describe(line.dirtied_by).data());
    }
    if (writes) {
      line.stale |= BytesInLine(it->first, address, address + bytes);
      line.made_stale_by = op.stamp();
    }
  }
}

void ScalarCache::Clean(const Instruction& op, uint64_t begin, uint64_t end) {
  for (auto it = lines_.lower_bound(RoundDown(begin, kLineBytes));
       it != lines_.end() && it->first < end;) {
    if (it->second.dirtied_by == 0) {
      it = lines_.erase(it);
      continue;
    }
    op.core().machine().memory.Touch(op, GlobalMemory::kScalarWrite, it->first, kLineBytes);
    (it++)->second.leaving = true;
  }
}

void ScalarCache::FinishCleaning() {
  for (auto it = lines_.begin(); it != lines_.end();)
    it = it->second.leaving ? lines_.erase(it) : std::next(it);
}

void ScalarCache::BeforeMeeting(Core& core) {
  for (auto& [start, line] : lines_) SeeOtherCores(core, start, line);
}

void ScalarCache::AfterMeeting(Core& core) const {
  for (const auto& [start, line] : lines_) {
    if (line.dirtied_by == 0) continue;
    core.machine().memory.Record({core.index, line.dirtied_by}, GlobalMemory::kScalarWrite, start,
                                 kLineBytes);
  }
}

void ScalarCache::CheckWrittenBack(Core& core) const {
  for (const auto& [start, line] : lines_) {
    if (line.dirtied_by == 0 || line.leaving) continue;
    core.Object(Fault::kScalarCache, core.index, line.dirtied_by,
                "is never written back: the line at %s needs DataCacheCleanAndInvalid",
                core.machine().memory.NameOf(start).data());
  }
}

}  // namespace hans_npu::sim
