#include "op_sim/core/machine.h"

#include <cfenv>
#include <cstring>
#include <string_view>

#include "op_sim/core/cost.h"

namespace hans_npu::sim {
namespace {

// A core that makes more calls than this, plus some for each byte of its arguments, will never end.
constexpr uint64_t kCallsAllowed = uint64_t{1} << 22;
constexpr uint64_t kCallsAllowedPerByte = 8;

constexpr const char* kFaultNames[] = {"argument",  "alignment",    "overrun",   "overlap",
                                       "unordered", "flag",         "deadlock",  "undefined",
                                       "queue",     "scalar-cache", "core-race", "trap"};

// Kept between launches, since their memories are slow to fault in.
std::vector<std::unique_ptr<Core>>& CoresOfThisThread() {
  thread_local std::vector<std::unique_ptr<Core>> cores;
  return cores;
}

// The path from the project's root, however the compiler was given it.
const char* Shortened(const char* file) {
  const std::string_view path = file;
  for (const char* top : {"/op_kernel/", "/op_host/", "/op_sim/", "/tests/"}) {
    const size_t at = path.rfind(top);
    if (at != std::string_view::npos) return file + at + 1;
  }
  return file;
}

// The chip rounds to nearest and keeps subnormals, whatever the host program has asked for.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

}  // namespace

Report Run(const Options& options, uint32_t blocks, const std::vector<Buffer>& buffers,
           const std::function<void()>& kernel) {
  constexpr uint32_t kMaxBlocks = 65535;
  if (blocks == 0 || blocks > kMaxBlocks) {
    throw std::invalid_argument("a launch has 1 to 65535 blocks, not " + std::to_string(blocks));
  }
  const DefaultFloatingPoint environment;
  return Machine(options, blocks, buffers, kernel).Run();
}

Machine::Machine(const Options& launch_options, uint32_t block_count,
                 const std::vector<Buffer>& buffers, const std::function<void()>& kernel)
    : options(launch_options),
      blocks(block_count),
      instruction_limit(kCallsAllowed),
      memory(buffers),
      kernel_(kernel),
      cores_(CoresOfThisThread()),
      free_at_(std::max({options.chip.vector_cores, options.chip.cube_cores, 1U}), cost::kLaunch),
      phase_start_(cost::kLaunch) {
  for (const Buffer& buffer : buffers) instruction_limit += kCallsAllowedPerByte * buffer.bytes;
  while (cores_.size() < std::min<size_t>(blocks, free_at_.size()))
    cores_.push_back(std::make_unique<Core>());
}

Report Machine::Run() {
  for (uint32_t block = 0; block < blocks && RunBlock(*cores_[0], block) && !has_met_;) ++block;
  if (has_met_) {
    failure_ || ended_ == blocks ? Stop() : PassTurn(1);
    std::unique_lock lock(mutex_);
    stopped_.wait(lock, [&] { return stopping_; });
  }
  for (std::thread& thread : threads_) thread.join();
  if (failure_) std::rethrow_exception(failure_);
  report.cycles = EndPhase(*std::max_element(free_at_.begin(), free_at_.end()));
  return std::move(report);
}

uint32_t Machine::CoresOf(Core::Kind kind) const {
  return std::max(kind == Core::kCube ? options.chip.cube_cores : options.chip.vector_cores, 1U);
}

bool Machine::RunBlock(Core& core, uint32_t block) {
  // Blocks beyond the chip's cores wait for one to come free.
  core.Start(*this, block,
             free_at_[block % CoresOf(block == 0 ? Core::kUnknown : cores_[0]->kind)]);
  if (setjmp(core.exit) != 0) {
    core.Leave();
    return false;
  }
  try {
    kernel_();
    Retire(core);
  } catch (...) {
    failure_ = std::current_exception();
  }
  core.Leave();
  return !failure_;
}

void Machine::Retire(Core& core) {
  if (waiting_ > 0)
    core.Fail(Fault::kDeadlock, waiting_in_, "core %u has returned without reaching it",
              core.block);
  core.Finish();
  const double end = core.pipes.AllDoneAt();
  free_at_[core.block % CoresOf(core.kind)] = end;
  const auto busiest = [](const auto& pipes) {
    return *std::max_element(pipes.begin(), pipes.end());
  };
  // SyncAll makes all cores take about as long, so there the one with the most work counts.
  if (has_met_ ? busiest(core.pipes.busy) >= busiest(report.pipe_cycles)
               : end - core.started_at >= report.core_cycles) {
    report.core_cycles = end - core.started_at;
    report.pipe_cycles = core.pipes.busy;
  }
  if (++ended_ == blocks) report.undefined_workspace = memory.CheckOutputs(core);
}

double Machine::EndPhase(double cores_done_at) {
  const double end = std::max(cores_done_at, phase_start_ + memory.EndPhase());
  report.memory_stall_cycles += end - cores_done_at;
  return end;
}

void Machine::Meet(Core& core, Stamp by) {
  if (blocks > CoresOf(core.kind)) {
    core.Fail(Fault::kDeadlock, by, "waits for %u blocks on a chip that runs %u at a time", blocks,
              CoresOf(core.kind));
  }
  if (ended_ > 0) core.Fail(Fault::kDeadlock, by, "waits for core 0, which has returned");
  has_met_ = true;
  waiting_in_ = by;
  const double arrived_at = core.pipes.AllDoneAt();
  if (++waiting_ == blocks) {
    waiting_ = 0;
    double last = 0;
    for (uint32_t block = 0; block < blocks; ++block) {
      cores_[block]->cache.BeforeMeeting(*cores_[block]);
      last = std::max(last, cores_[block]->pipes.AllDoneAt());
    }
    phase_start_ = EndPhase(last) + cost::kSyncAll;
    for (uint32_t block = 0; block < blocks; ++block) {
      cores_[block]->cache.AfterMeeting(*cores_[block]);
      cores_[block]->pipes.Restart(cores_[block]->Now(), phase_start_);
    }
  }
  PassTurn((core.block + 1) % blocks);
  if (!AwaitTurn(core, core.block)) std::longjmp(core.exit, 1);
  report.lines[LineOf(by)].stall_cycles += phase_start_ - arrived_at;
}

void Machine::RunMeetingCore(uint32_t block) {
  Core& core = *cores_[block];
  if (!AwaitTurn(core, block)) return;
  RunBlock(core, block) && ended_ < blocks ? PassTurn(block + 1) : Stop();
}

void Machine::PassTurn(uint32_t block) {
  std::unique_lock lock(mutex_);
  if (stopping_) return;
  turn_ = block;
  try {
    if (block > threads_.size()) threads_.emplace_back(&Machine::RunMeetingCore, this, block);
    cores_[block]->turn.notify_one();
  } catch (...) {
    failure_ = std::current_exception();
    lock.unlock();
    Stop();
  }
}

bool Machine::AwaitTurn(Core& core, uint32_t block) {
  std::unique_lock lock(mutex_);
  core.turn.wait(lock, [&] { return stopping_ || turn_ == block; });
  return !stopping_;
}

void Machine::Stop() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  for (size_t block = 0; block <= threads_.size(); ++block) cores_[block]->turn.notify_one();
  stopped_.notify_one();
}

size_t Machine::HashLine::operator()(const LineKey& key) const {
  const auto& [name, file, line, pipe] = key;
  return (reinterpret_cast<uintptr_t>(name) * 31 + reinterpret_cast<uintptr_t>(file)) * 8191 + line;
}

uint32_t Machine::LineFor(const char* name, pipe_t pipe, Site site) {
  const auto [it, added] =
      line_indices_.try_emplace({name, site.file, site.line, pipe}, report.lines.size());
  if (added) {
    if (report.lines.size() == kMaxLines)
      throw std::length_error("the kernel has too many call sites");
    Line& line = report.lines.emplace_back(Line{name, Shortened(site.file), site.line, pipe});
    const auto& mutation = options.mutation;
    line.deleted = mutation && mutation->line == line.line && mutation->instruction == name &&
                   mutation->file == line.file;
  }
  return it->second;
}

Machine::Description Machine::Describe(Stamp stamp) const {
  const Line& line = report.lines[LineOf(stamp)];
  Description text;
  std::snprintf(text.data(), text.size(), "%s at %s:%u", line.instruction, line.file, line.line);
  return text;
}

void Machine::Note(bool fatal, Fault fault, uint32_t block, Stamp by, const char* detail) {
  if (!fatal && !warned_.emplace(LineOf(by), fault).second) return;
  const Line& line = report.lines[LineOf(by)];
  const char* kind = kFaultNames[static_cast<int>(fault)];
  std::string message = std::string(line.file) + ":" + std::to_string(line.line) + ": " +
                        line.instruction + " on core " + std::to_string(block) + ": " + detail +
                        " [" + kind + "]";
  if (fatal) {
    failure_ = std::make_exception_ptr(SimulationError(kind, message));
  } else {
    report.warnings.push_back(std::move(message));
  }
}

}  // namespace hans_npu::sim
