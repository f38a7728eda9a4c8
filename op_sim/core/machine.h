// One launch. Cores run one at a time, in order, so a run is deterministic. A kernel without
// SyncAll stays on the calling thread; one with it gets a thread for each core, to keep that core's
// stack.
#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <tuple>
#include <unordered_map>

#include "op_sim/core/core.h"

namespace hans_npu::sim {

class Machine {
 public:
  using Description = std::array<char, 256>;

  Machine(const Options& launch_options, uint32_t block_count, const std::vector<Buffer>& buffers,
          const std::function<void()>& kernel);
  Report Run();

  // Returns when every core has called it.
  void Meet(Core& core, Stamp by);

  uint32_t CoresOf(Core::Kind kind) const;
  uint32_t LineFor(const char* name, pipe_t pipe, Site site);
  Description Describe(Stamp stamp) const;  // Such as "Add at op_kernel/x.h:12".
  void Note(bool fatal, Fault fault, uint32_t block, Stamp by, const char* detail);

  const Options& options;
  const uint32_t blocks;
  uint64_t instruction_limit;
  GlobalMemory memory;
  Report report;

 private:
  using LineKey = std::tuple<const char*, const char*, uint32_t, pipe_t>;
  struct HashLine {
    size_t operator()(const LineKey& key) const;
  };

  bool RunBlock(Core& core, uint32_t block);
  void RunMeetingCore(uint32_t block);
  void Retire(Core& core);
  double EndPhase(double cores_done_at);
  void PassTurn(uint32_t block);
  bool AwaitTurn(Core& core, uint32_t block);
  void Stop();

  const std::function<void()>& kernel_;
  std::vector<std::unique_ptr<Core>>& cores_;
  std::unordered_map<LineKey, uint32_t, HashLine> line_indices_;
  std::set<std::pair<uint32_t, Fault>> warned_;
  std::exception_ptr failure_;

  std::vector<double> free_at_;  // For each physical core.
  double phase_start_;
  uint32_t ended_ = 0;
  uint32_t waiting_ = 0;
  Stamp waiting_in_ = 0;
  bool has_met_ = false;

  std::mutex mutex_;
  std::condition_variable stopped_;
  std::vector<std::thread> threads_;
  uint32_t turn_ = 0;
  bool stopping_ = false;
};

}  // namespace hans_npu::sim
