// Runs a kernel on the simulated chip. This is all that a host program needs.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "hans_npu/parts.h"

namespace hans_npu::sim {

constexpr int kPipes = 7;
constexpr std::array<const char*, kPipes> kPipeNames = {"S",    "V",    "M",  "MTE1",
                                                        "MTE2", "MTE3", "FIX"};

enum class Profile : uint8_t {
  kStrict,
  // For kernels that lean on CANN's compiler and on what one chip happens to tolerate.
  kVendor,
};

using PipeCycles = std::array<double, kPipes>;
using ByteRanges = std::vector<std::pair<uint64_t, uint64_t>>;  // Each from begin to end.

struct Buffer {
  uint8_t* data = nullptr;
  uint64_t bytes = 0;
  uint64_t offset = 0;  // Into its allocation, which is taken to start on a line of global memory.
  // Set for a workspace, which alone may hold undefined bytes: these are the ones it starts with.
  std::optional<ByteRanges> undefined = {};
  bool starts_in_l2 = false;
};

// A wait or barrier to leave out, as a Line names it.
struct Mutation {
  std::string instruction;
  std::string file;
  uint32_t line = 0;
  // A wait loses its effect on ordering, but still clears its flag.
  bool clears_flag = true;
};

struct Options {
  Chip chip{};
  Profile profile = Profile::kStrict;
  uint32_t traced_cores = 0;
  std::optional<Mutation> mutation;
  Part part = kParts[0];  // For its clock and memory; `chip` may have fewer cores.
  // Copies, the cube and registers take their time, but move no data and are not checked for races.
  // It lets the largest measured kernels be timed in seconds.
  bool timing_only = false;
};

// One instruction at one source line, summed over cores.
struct Line {
  enum Role : uint8_t { kWork, kBarrier, kFence, kWait };

  const char* instruction;
  const char* file;
  uint32_t line;
  uint8_t pipe;
  Role role = kWork;
  bool deleted = false;
  uint64_t calls = 0;
  double cycles = 0;
  double conflict_cycles = 0;  // The part of `cycles` that UB bank conflicts add.
  double stall_cycles = 0;     // How long a wait or barrier held its pipe.
};

struct Slice {
  uint32_t core;
  uint32_t line;  // An index into Report::lines.
  double start;
  double cycles;
};

struct Report {
  double cycles = 0;
  double cycles_per_second = 0;
  double memory_stall_cycles = 0;  // What shared bandwidth added on the slowest core, and after it.
  double core_cycles = 0;          // The slowest core's.
  PipeCycles pipe_cycles{};        // Busy time on that core.
  PipeCycles cube_cycles{};        // On the busiest core of each kind.
  PipeCycles vector_cycles{};
  uint64_t memory_bytes = 0;  // What passed between L2 and memory.
  uint64_t bytes_read = 0;
  uint64_t bytes_written = 0;
  std::vector<Line> lines;
  std::vector<Slice> trace;
  std::vector<std::string> warnings;
  ByteRanges undefined_workspace;
};

class SimulationError : public std::runtime_error {
 public:
  SimulationError(const char* fault, const std::string& message)
      : std::runtime_error(message), kind(fault) {}
  const char* kind;
};

// Calls `kernel` once for each block. It may touch global memory only inside `buffers`.
Report Run(const Options& options, uint32_t blocks, const std::vector<Buffer>& buffers,
           const std::function<void()>& kernel);

}  // namespace hans_npu::sim
