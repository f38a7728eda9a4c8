// Global memory: the launch's buffers, who has touched which bytes since the cores last met, and
// which bytes hold undefined values.
#pragma once

#include <array>
#include <deque>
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
    uint32_t core;
    Stamp stamp;
  };
  using Name = std::array<char, 48>;

  explicit GlobalMemory(const std::vector<Buffer>& buffers);

  Place Locate(const Instruction& op, const Global& tensor, uint64_t offset, uint64_t bytes) const;
  // Records an access, and reports an earlier one that it races with.
  void Touch(const Instruction& op, Access access, uint64_t address, uint64_t bytes);
  void Record(User user, Access access, uint64_t address, uint64_t bytes);
  // Calls visit(begin, end, user) for each access of that kind that nothing has superseded.
  template <typename Visit>
  void ForEachUser(Access access, uint64_t begin, uint64_t end, Visit visit) const {
    users_[access].ForEach(begin, end, [&](uint64_t from, uint64_t to, const Link& newest) {
      for (const Link* link = &newest; link != nullptr; link = link->older)
        visit(from, to, link->user);
    });
  }
  void ForgetUsers();

  void Read(Span to, Place from, uint64_t bytes) const;
  void WriteShadow(const Instruction& op, const uint8_t* undefined, uint64_t address,
                   uint64_t bytes, bool overwrites);
  // Reports undefined bytes left in an output, and returns those left in the workspace.
  ByteRanges CheckOutputs(Core& core) const;

  // An L1 that several cores use has its races found here too, at addresses of its own.
  static uint64_t InL1(uint32_t cube_core, uint64_t address);

  ByteRanges RangesInL2() const;
  Name NameOf(uint64_t address) const;  // Such as "argument 2, byte 128".

 private:
  // Reads and atomic adds do not race with their like, so a byte may have several users.
  struct Link {
    User user;
    const Link* older;
  };
  struct Spoiler {
    User store;
    Stamp origin;
  };

  const std::vector<Buffer>& buffers_;
  std::vector<uint64_t> addresses_;
  std::array<RangeMap<Link>, kAccessKinds> users_;
  std::deque<Link> older_users_;
  RangeMap<Spoiler> undefined_;
};

}  // namespace hans_npu::sim
