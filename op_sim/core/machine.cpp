#include "op_sim/core/machine.h"

#include "op_sim/timing/replay.h"

namespace hans_npu::sim {
namespace {

// A core that makes more calls than this, plus some for each byte of its arguments, will never end.
constexpr uint64_t kCallsAllowed = uint64_t{1} << 22;
constexpr uint64_t kCallsAllowedPerByte = 8;

// Kept between launches, since their memories are slow to fault in.
std::vector<std::unique_ptr<Core>>& CoresOfThisThread() {
  thread_local std::vector<std::unique_ptr<Core>> cores;
  return cores;
}

}  // namespace

Machine::Machine(const Options& launch_options, uint32_t block_count,
                 const std::vector<Buffer>& buffers, const std::function<void()>& kernel)
    : options(launch_options),
      rates(RatesOf(options.part)),
      blocks(block_count),
      instruction_limit(kCallsAllowed),
      journal(options, report),
      memory(buffers),
      kernel_(kernel),
      pool_(CoresOfThisThread()),
      ended_in_block_(blocks) {
  for (const Buffer& buffer : buffers) instruction_limit += kCallsAllowedPerByte * buffer.bytes;
  for (auto core = pool_.rbegin(); core != pool_.rend(); ++core) idle_.push_back(core->get());
  for (uint32_t block = 0; block < blocks; ++block) block_ends_.push_back(timeline.NewMoment());
  turns_.cores = blocks;
}

Report Machine::Run() {
  turns_.Run([this](uint32_t index) {
    try {
      return RunCore(index);
    } catch (...) {
      journal.failure = std::current_exception();
      Core::Leave();
      return false;
    }
  });
  if (journal.failure) std::rethrow_exception(journal.failure);
  WorkOutTimes();
  return std::move(report);
}

void Machine::Enter(Core& core, KernelKind entry) {
  kind_ = entry;
  turns_.cores = blocks * CoresPerBlock();
  if (entry == KernelKind::kUnknown) return;
  const bool is_cube =
      entry == KernelKind::kCube || (entry == KernelKind::kMixed && core.index % kGroupCores == 0);
  core.kind = is_cube ? Core::kCube : Core::kVector;
  core.pipes.time().is_cube = is_cube;
}

bool Machine::Await(Core& core, bool (*ready)(const void*), const void* subject) {
  timeline.cores_wait_for_each_other = true;
  const Turns::Outcome outcome = turns_.Await(core.index, [=] { return ready(subject); });
  if (outcome == Turns::kStopped) std::longjmp(core.exit, 1);
  return outcome == Turns::kReady;
}

uint32_t Machine::BlocksAtOnce() const {
  const bool by_cube = kind_ == KernelKind::kCube || kind_ == KernelKind::kMixed;
  return std::max(by_cube ? options.chip.cube_cores : options.chip.vector_cores, 1U);
}

uint32_t Machine::BlockIndexOf(uint32_t core) const {
  if (kind_ != KernelKind::kMixed) return core;
  const uint32_t group = core / kGroupCores;
  return core % kGroupCores == 0 ? group : core - group - 1;
}

Machine::CoreName Machine::NameOf(uint32_t core) const {
  const char* sort = core % kGroupCores == 0 ? "cube " : "vector ";
  CoreName name;
  std::snprintf(name.data(), name.size(), "%score %u", kind_ == KernelKind::kMixed ? sort : "",
                BlockIndexOf(core));
  return name;
}

bool Machine::RunCore(uint32_t index) {
  if (idle_.empty()) idle_.push_back(pool_.emplace_back(std::make_unique<Core>()).get());
  Core& core = *running_.emplace_back(idle_.back());
  idle_.pop_back();
  // Blocks beyond the chip's cores wait for one to come free.
  const uint32_t block = index / CoresPerBlock();
  CoreTimeline& time = timeline.cores.emplace_back(
      timeline, block < BlocksAtOnce() ? kLaunched : block_ends_[block - BlocksAtOnce()]);
  time.is_traced = index < options.traced_cores;
  core.Start(*this, index, time);
  if (setjmp(core.exit) == 0) {
    kernel_();
    Retire(core);
  }
  Core::Leave();
  return !journal.failure;
}

void Machine::Retire(Core& core) {
  meeting.Leave(core);
  core.Finish();
  const uint32_t block = core.index / CoresPerBlock();
  CoreTimeline& time = core.pipes.time();
  time.ended = timeline.NewMoment();
  time.SignalFromAll(time.ended, 0);
  time.SignalFromAll(block_ends_[block], 0);
  if (++ended_ == cores()) {
    flags.CheckBalanced(core);
    report.undefined_workspace = memory.CheckOutputs(core);
  }
  // A group's cores go together, since its vector cores may still write its L1.
  if (++ended_in_block_[block] < CoresPerBlock()) return;
  for (uint32_t member = CoresPerBlock(); member-- > 0;)
    idle_.push_back(running_[block * CoresPerBlock() + member]);
}

void Machine::WorkOutTimes() {
  MemorySystem system(rates);
  for (const auto& [begin, end] : memory.RangesInL2()) system.Preload(begin, end - begin);
  const uint32_t started =
      std::min(blocks, BlocksAtOnce()) * (kind_ == KernelKind::kMixed ? kVectorsPerCube : 1);
  Replay(timeline, rates, system, rates.launch + started * rates.launch_per_core, report);
  report.cycles_per_second = rates.cycles_per_second;
}

}  // namespace hans_npu::sim
