// One launch: it starts each core, and holds what they share.
#pragma once

#include <memory>

#include "op_sim/core/core.h"
#include "op_sim/core/cross_core.h"
#include "op_sim/core/journal.h"
#include "op_sim/core/meeting.h"
#include "op_sim/core/turns.h"
#include "op_sim/timing/rates.h"

namespace hans_npu::sim {

// What a kernel's qualifier asks for.
enum class KernelKind : uint8_t { kUnknown, kVector, kCube, kMeetingVectors, kMixed };

// A mixed kernel's block is a group: core 3g is its cube core, and the next two its vector cores.
constexpr uint32_t kGroupCores = 1 + kVectorsPerCube;

class Machine {
 public:
  using CoreName = std::array<char, 32>;

  Machine(const Options& launch_options, uint32_t block_count, const std::vector<Buffer>& buffers,
          const std::function<void()>& kernel);
  Report Run();

  // Each core calls it before anything else, if the kernel's kind is known.
  void Enter(Core& core, KernelKind entry);
  // Lets other cores run until `ready` holds. Returns false if it never will.
  bool Await(Core& core, bool (*ready)(const void*), const void* subject);

  KernelKind kind() const { return kind_; }
  Arch arch() const { return options.chip.arch; }
  // Whether vector cores can write their cube core's L1.
  bool SharesL1() const { return kind_ == KernelKind::kMixed && arch() == Arch::kA950; }
  uint32_t cores() const { return turns_.cores; }
  uint32_t BlocksAtOnce() const;
  uint32_t BlockIndexOf(uint32_t core) const;  // What GetBlockIdx gives there.
  CoreName NameOf(uint32_t core) const;
  // Of a core that has started, and whose block has not ended.
  Core& CoreAt(uint32_t index) const { return *running_[index]; }

  const Options& options;
  const Rates rates;
  const uint32_t blocks;
  uint64_t instruction_limit;
  Report report;
  Journal journal;
  GlobalMemory memory;
  Hearsay hearsay;
  Timeline timeline;
  Meeting meeting;
  CrossCoreFlags flags;

 private:
  uint32_t CoresPerBlock() const { return kind_ == KernelKind::kMixed ? kGroupCores : 1; }
  bool RunCore(uint32_t index);
  void Retire(Core& core);
  void WorkOutTimes();

  const std::function<void()>& kernel_;
  KernelKind kind_ = KernelKind::kUnknown;
  Turns turns_;
  std::vector<std::unique_ptr<Core>>& pool_;
  std::vector<Core*> idle_;
  std::vector<Core*> running_;
  std::vector<uint32_t> ended_in_block_;
  std::vector<Moment> block_ends_;
  uint32_t ended_ = 0;
};

}  // namespace hans_npu::sim
