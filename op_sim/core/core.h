// Everything that one core holds while it runs a block of a kernel.
#pragma once

#include <array>
#include <csetjmp>
#include <cstdarg>
#include <cstdio>
#include <optional>
#include <vector>

#include "op_sim/api/copy.h"
#include "op_sim/api/pipe.h"
#include "op_sim/core/local_memory.h"
#include "op_sim/core/pipes.h"
#include "op_sim/core/scalar_cache.h"
#include "op_sim/registers/function.h"

namespace hans_npu::sim {

class Machine;

constexpr int kEventIds = 8;
constexpr int kEvents = 64;  // Every value of HardEvent is below this.

constexpr AscendC::HardEvent EventBetween(pipe_t from, pipe_t to) {
  return static_cast<AscendC::HardEvent>(AscendC::EventCode(from, to));
}
constexpr pipe_t SetterOf(AscendC::HardEvent event) {
  return static_cast<pipe_t>(static_cast<int>(event) / 8);
}
constexpr pipe_t WaiterOf(AscendC::HardEvent event) {
  return static_cast<pipe_t>(static_cast<int>(event) % 8);
}

// Settings that instructions leave behind for later ones.
struct Registers {
  std::array<uint64_t, 2> mask = {~uint64_t{0}, ~uint64_t{0}};
  bool counter_mode = false;
  Atomic atomic = Atomic::kNone;
  Type atomic_type = Type::kF32;
  Stamp atomic_set_by = 0;
  std::array<AscendC::LoopModeParams, 2> copy_loops;  // By DataCopyMVType.
  std::array<Stamp, 2> copy_loops_set_by{};
  std::optional<uint64_t> pad_bits;
  std::optional<half> cast_scale;
  std::array<uint8_t, 16> compare_bits{};
  uint64_t kept_lanes = 0;
  std::array<uint16_t, 4> merged{};
  Stamp merged_by = 0;
};

// What the live TPipe has handed out.
struct Allocations {
  struct Slot {
    enum State : uint8_t { kFree, kHeld, kQueued };
    Local tensor;
    int32_t queue;
    State state;
    Stamp changed_by = 0;
    int event_id = -1;  // Of the flag that its next user waits for.
  };
  struct Queue {
    QueueKind kind;
    int32_t first_slot;
    int32_t slots;
    int32_t cursor = 0;
    std::vector<int32_t> queued = {};
  };

  AscendC::TPipe* owner = nullptr;
  uint32_t generation = 0;
  uint32_t leases = 0;
  std::vector<Slot> slots;
  std::vector<Queue> queues;
  std::array<uint64_t, 6> used_bytes{};
  std::array<uint8_t, kEvents> reserved_ids{};
};

class Core {
 public:
  enum Kind : uint8_t { kUnknown, kVector, kCube };
  struct Flag {
    Stamp set_by = 0;
    Pipes::Signal signal;
    Stamp cleared_by = 0;
  };
  struct Hazard {
    bool writes;
    Stamp earlier;
    bool earlier_wrote;
  };

  static Core& Current();
  static Core* CurrentOrNull();
  void Start(Machine& machine, uint32_t core_index, CoreTimeline& time);
  void Finish();
  static void Leave();

  Machine& machine() const { return *machine_; }
  bool lenient() const { return lenient_; }
  Stamp NextStamp(const char* name, pipe_t pipe, Site site);
  Stamp Now() const { return MakeStamp(sequence_ + 1, 0, PIPE_S) - 1; }
  Stamp Latest() const { return latest_; }
  // Whether `pipe` knows that an instruction of any core has finished.
  bool Follows(pipe_t pipe, GlobalMemory::User user) const;
  void RequirePipe(Stamp by, pipe_t pipe);

  void Set(Stamp by, AscendC::HardEvent event, Wide id, bool by_queue = false);
  void Wait(Stamp by, AscendC::HardEvent event, Wide id);
  // A set and its wait inside one of CANN's own calls, on the first free id.
  void Fence(Stamp by, AscendC::HardEvent event);

  LocalMemory& MemoryOf(Memory memory) { return memories_[static_cast<int>(memory)]; }
  uint64_t UsableBytes(Memory memory) const;
  // The instruction that last wrote the byte of UB with this shadow, or 0.
  Stamp LastWriteOf(const uint8_t* undefined);

  // A null `memory` is global memory.
  void Unordered(const Instruction& op, Hazard hazard, const char* memory, uint64_t address);
  [[noreturn, gnu::format(printf, 4, 5)]] void Fail(Fault fault, Stamp by, const char* format, ...);
  [[gnu::format(printf, 5, 6)]] void Object(Fault fault, uint32_t on_core, Stamp by,
                                            const char* format, ...);
  // Returns only if not `fatal`.
  void Complain(bool fatal, Fault fault, uint32_t on_core, Stamp by, const char* detail);

  uint32_t index = 0;  // Among the cores of the launch.
  Kind kind = kUnknown;
  bool has_flag_base = false;
  Pipes pipes;
  Registers registers;
  Allocations allocations;
  ScalarCache cache;
  VectorFunction function;
  const Caller* callers = nullptr;
  std::vector<uint8_t> scratch;
  std::vector<uint32_t> block_marks;
  uint64_t scalar_steps = 0;  // Since the last call to the simulator.
  uintptr_t stack_top = 0;
  std::jmp_buf exit;

 private:
  Flag& FlagOf(Stamp by, AscendC::HardEvent event, Wide id);
  void QueueClearing(Flag& flag, Stamp by, pipe_t waiter);

  Machine* machine_ = nullptr;
  bool lenient_ = false;
  uint64_t sequence_ = 0;
  uint64_t last_allowed_ = 0;
  Stamp first_stamp_ = 0;
  Stamp latest_ = 0;
  Stamp before_latest_ = 0;
  std::array<LocalMemory, 6> memories_;
  std::array<std::array<Flag, kEventIds>, kEvents> flags_;
};

using Detail = std::array<char, 768>;

// Formats a variadic function's arguments, which follow its parameter `format`, into `detail`.
#define HANS_NPU_FORMAT_DETAIL(detail)                                 \
  Detail detail;                                                       \
  va_list arguments;                                                   \
  va_start(arguments, format);                                         \
  std::vsnprintf((detail).data(), (detail).size(), format, arguments); \
  va_end(arguments)

}  // namespace hans_npu::sim
