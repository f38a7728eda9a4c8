#include "op_sim/core/journal.h"

#include <cstdio>
#include <string_view>

namespace hans_npu::sim {
namespace {

constexpr const char* kFaultNames[] = {
    "argument",  "alignment", "overrun",      "overlap",   "unordered", "flag",    "deadlock",
    "undefined", "queue",     "scalar-cache", "core-race", "trap",      "register"};

// The path from the project's root, however the compiler was given it.
const char* Shortened(const char* file) {
  const std::string_view path = file;
  for (const char* top : {"/op_kernel/", "/op_host/", "/op_sim/", "/tests/"}) {
    const size_t at = path.rfind(top);
    if (at != std::string_view::npos) return file + at + 1;
  }
  return file;
}

}  // namespace

size_t Journal::HashLine::operator()(const LineKey& key) const {
  const auto& [name, file, line, pipe] = key;
  return (reinterpret_cast<uintptr_t>(name) * 31 + reinterpret_cast<uintptr_t>(file)) * 8191 + line;
}

uint32_t Journal::LineFor(const char* name, pipe_t pipe, Site site) {
  const auto [it, added] =
      line_indices_.try_emplace({name, site.file, site.line, pipe}, report_.lines.size());
  if (added) {
    if (report_.lines.size() == kMaxLines)
      throw std::length_error("the kernel has too many call sites");
    Line& line = report_.lines.emplace_back(Line{name, Shortened(site.file), site.line, pipe});
    const auto& mutation = options_.mutation;
    line.deleted = mutation && mutation->line == line.line && mutation->instruction == name &&
                   mutation->file == line.file;
  }
  return it->second;
}

Journal::Description Journal::Describe(Stamp stamp) const {
  const Line& line = report_.lines[LineOf(stamp)];
  Description text;
  std::snprintf(text.data(), text.size(), "%s at %s:%u", line.instruction, line.file, line.line);
  return text;
}

void Journal::Note(bool fatal, Fault fault, const char* core, Stamp by, const char* detail) {
  if (!fatal && !warned_.emplace(LineOf(by), fault).second) return;
  const Line& line = report_.lines[LineOf(by)];
  const char* kind = kFaultNames[static_cast<int>(fault)];
  std::string message = std::string(line.file) + ":" + std::to_string(line.line) + ": " +
                        line.instruction + " on " + core + ": " + detail + " [" + kind + "]";
  if (fatal) {
    failure = std::make_exception_ptr(SimulationError(kind, message));
  } else {
    report_.warnings.push_back(std::move(message));
  }
}

}  // namespace hans_npu::sim
