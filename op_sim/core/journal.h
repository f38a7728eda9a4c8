// The source lines that a launch reaches, and what it has to say about them.
#pragma once

#include <exception>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>

#include "op_sim/core/instruction.h"
#include "op_sim/core/stamp.h"

namespace hans_npu::sim {

class Journal {
 public:
  using Description = std::array<char, 256>;

  Journal(const Options& options, Report& report) : options_(options), report_(report) {}

  uint32_t LineFor(const char* name, pipe_t pipe, Site site);
  Line& operator[](Stamp stamp) { return report_.lines[LineOf(stamp)]; }
  // Marks its line as a barrier. Returns false if the mutation check has deleted it.
  bool KeepsBarrier(Stamp by) {
    (*this)[by].role = Line::kBarrier;
    return !(*this)[by].deleted;
  }
  Description Describe(Stamp stamp) const;  // Such as "Add at op_kernel/x.h:12".
  void Note(bool fatal, Fault fault, const char* core, Stamp by, const char* detail);

  std::exception_ptr failure;

 private:
  using LineKey = std::tuple<const char*, const char*, uint32_t, pipe_t>;
  struct HashLine {
    size_t operator()(const LineKey& key) const;
  };

  const Options& options_;
  Report& report_;
  std::unordered_map<LineKey, uint32_t, HashLine> line_indices_;
  std::set<std::pair<uint32_t, Fault>> warned_;
};

}  // namespace hans_npu::sim
