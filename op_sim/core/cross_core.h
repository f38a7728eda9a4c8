// Cross-core flags. Each core has a counter for each id. It rises once all the cores that the mode
// names have set the flag, and brings with it all that their pipes knew to have finished.
#pragma once

#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "op_sim/core/core.h"

namespace hans_npu::sim {

enum class FlagMode : uint8_t { kAllOfAKind = 0, kBothVectors = 1, kGroup = 2, kPair = 4 };

class CrossCoreFlags {
 public:
  void Set(Core& core, Stamp by, FlagMode mode, pipe_t pipe, uint32_t id);
  // Only kPair has counters of its own; the other modes share theirs.
  void Wait(Core& core, Stamp by, FlagMode mode, pipe_t pipe, uint32_t id);
  // At the end of the launch.
  void CheckBalanced(Core& last) const;

 private:
  using Cores = std::vector<uint32_t>;
  using User = GlobalMemory::User;
  // The nth set of every sender.
  struct Round {
    FlagMode mode;
    Moment moment;
    User first_set;
    uint32_t sets = 0;
    Hearsay::News news = {};
    uint32_t heard = 0;
    std::vector<User> waits = {};
  };
  struct Sender {
    size_t sets = 0;
    Stamp last_set = 0;
    Stamp last_covered = 0;  // The work on its pipe that the last set waits for.
  };
  struct Channel {
    std::map<uint32_t, Sender> senders;
    Cores receivers;
    uint32_t counter = 0;
    std::deque<Round> rounds;
  };
  struct Counter {
    std::vector<Round*> risen;
    std::vector<Stamp> waits;
  };

  Channel& ChannelOf(Core& core, Stamp by, FlagMode mode, uint32_t id);
  static bool IsTaken(Core& core, const Clock& clock, const Channel& channel, size_t round);
  static void CheckSet(Core& core, Stamp by, const Clock& clock, const Channel& channel);
  void Deliver(Core& core, Stamp by, const Channel& channel, Round& round);

  // By mode, id and first sender.
  std::map<std::tuple<FlagMode, uint32_t, uint32_t>, Channel> channels_;
  std::map<std::pair<uint32_t, uint32_t>, Counter> counters_;  // By core and counter.
};

// SyncAll in a mixed kernel, which CANN makes of these flags.
void SyncAllByFlags(Core& core, Stamp by, bool vector_only);

}  // namespace hans_npu::sim
