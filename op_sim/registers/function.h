// What a vector core keeps for its vector functions. Inside one, accesses to UB are in no order but
// that of LocalMemBar and of the registers they share. Two functions never overlap.
#pragma once

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "op_sim/core/instruction.h"
#include "op_sim/core/stamp.h"
#include "op_sim/timing/register_schedule.h"

namespace hans_npu::sim {

struct VectorFunction {
  enum Order : uint8_t { kStoreThenLoad, kLoadThenStore, kStoreThenStore };

  // From its first operation on.
  struct Running {
    Stamp call;
    RegisterSchedule schedule = {};
    std::array<Stamp, 3> barriers = {};  // The last for each Order.
    // What the operation under way follows, by way of its registers.
    std::array<Stamp, 8> loads = {};
    Stamp store = 0;
  };

  // Returns false if the earlier access was not made by the running function.
  bool Judge(const Instruction& op, bool writes, Stamp earlier, bool earlier_wrote,
             uint64_t address) const;
  void Finish(Core& core);
  // A pointer keeps no bounds, so those of each tensor whose address was taken are kept here.
  void Expose(uint64_t begin, uint64_t end);
  uint64_t EndOfTensorAt(uint64_t address) const;

  bool is_called = false;
  std::optional<Running> running;
  std::vector<std::pair<uint64_t, uint64_t>> exposed;
  uint32_t registers = 0;  // In scope: of all kinds, tensors, and unaligned ones by their role.
  uint32_t tensors = 0;
  std::array<uint32_t, 3> unaligned{};
  // The AR register, and what a Squeeze has left for the next store.
  std::optional<uint64_t> appended_bytes;
  uint64_t squeezed_bytes = 0;
  Stamp squeezed_by = 0;
};

}  // namespace hans_npu::sim
