// A core's private write-back cache for scalar access to global memory. DMA bypasses it. The data
// itself always goes to memory; this only tracks where a chip would have seen something else.
#pragma once

#include <map>

#include "op_sim/core/global_memory.h"

namespace hans_npu::sim {

class ScalarCache {
 public:
  // These return whether the line was cached already.
  bool Read(const Instruction& op, uint64_t address, uint64_t bytes);
  bool Write(const Instruction& op, uint64_t address);

  void SeeDma(const Instruction& op, bool writes, uint64_t address, uint64_t bytes);
  void Clean(const Instruction& op, uint64_t begin, uint64_t end);
  void FinishCleaning();
  // Around SyncAll: other cores' writes make lines stale, and dirty lines stay a threat.
  void BeforeMeeting(Core& core);
  void AfterMeeting(Core& core) const;
  void CheckWrittenBack(Core& core) const;
  void Clear() { lines_.clear(); }

  static constexpr uint64_t kLineBytes = 64;

 private:
  struct CachedLine {
    uint64_t stale = 0;  // A bit for each byte.
    Stamp made_stale_by = 0;
    Stamp dirtied_by = 0;
    uint32_t heard = 0;    // What was known of other cores when it was fetched.
    bool leaving = false;  // Its write-back has started.
  };

  template <typename IsUnseen>
  static void MarkStale(Core& core, uint64_t start, CachedLine& line, IsUnseen is_unseen);
  static void SeeOtherCores(Core& core, uint64_t start, CachedLine& line);
  CachedLine& Fetch(const Instruction& op, uint64_t start, bool& hit);

  std::map<uint64_t, CachedLine> lines_;
};

}  // namespace hans_npu::sim
