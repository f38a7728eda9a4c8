// Global memory: the launch's buffers, who has touched which bytes since the cores last met, and
// which bytes hold undefined values.
#pragma once

#include <array>
#include <vector>

#include "op_sim/core/instruction.h"
#include "op_sim/core/range_map.h"
#include "op_sim/core/stamp.h"

namespace hans_npu::sim {

class GlobalMemory {
 public:
  enum Access : uint8_t { kRead, kScalarRead, kWrite, kAtomic, kScalarWrite, kAccessKinds };

  // `address` is the simulated one. Host addresses differ from run to run, so nothing depends on
  // them.
  struct Place {
    uint8_t* data;
    uint64_t address;
  };
  struct User {
    uint32_t block;
    Stamp stamp;
  };
  using Name = std::array<char, 48>;

  explicit GlobalMemory(const std::vector<Buffer>& buffers);

  Place Locate(const Instruction& op, const Global& tensor, uint64_t offset, uint64_t bytes) const;
  // Records an access, and reports an earlier one that it races with.
  void Touch(const Instruction& op, Access access, uint64_t address, uint64_t bytes);
  void Record(User user, Access access, uint64_t address, uint64_t bytes);
  const RangeMap<User>& UsersBy(Access access) const { return users_[access]; }

  void Read(Span to, Place from, uint64_t bytes) const;
  void WriteShadow(const Instruction& op, const uint8_t* undefined, uint64_t address,
                   uint64_t bytes, bool overwrites);
  // Reports undefined bytes left in an output, and returns those left in the workspace.
  ByteRanges CheckOutputs(Core& core) const;

  void Charge(uint64_t bytes, double charged_bytes);
  // All cores have met or ended. Returns the least time that the traffic since then could take.
  double EndPhase();

  Name NameOf(uint64_t address) const;  // Such as "argument 2, byte 128".

 private:
  struct Spoiler {
    User store;
    Stamp origin;
  };

  const std::vector<Buffer>& buffers_;
  std::vector<uint64_t> addresses_;
  std::array<RangeMap<User>, kAccessKinds> users_;
  RangeMap<Spoiler> undefined_;
  double moved_bytes_ = 0;
  double charged_bytes_ = 0;
};

}  // namespace hans_npu::sim
