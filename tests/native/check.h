// What the native tests and fuzzers share.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "hans_npu/bytes.h"
#include "op_cpu/path.h"

#define CHECK(...) \
  ((__VA_ARGS__) ? void() : ::hans_npu::testing::Fail(__FILE__, __LINE__, #__VA_ARGS__))

namespace hans_npu::testing {

using Random = std::mt19937_64;
// Made at its exact size, so that AddressSanitizer sees the first byte past it.
using Buffer = std::vector<uint8_t>;

inline Bytes Span(Buffer& buffer) { return {buffer.data(), buffer.size()}; }

[[noreturn]] inline void Fail(const char* file, int line, const char* claim) {
  std::fprintf(stderr, "%s:%d: false on path %s: %s\n", file, line,
               cpu::PathName(cpu::ActivePath()), claim);
  std::abort();
}

// Scalar comes first, so that its results can judge the others.
template <typename Body>
void ForEachPath(Body body) {
  const std::vector<cpu::Path>& paths = cpu::AvailablePaths();
  for (auto path = paths.rbegin(); path != paths.rend(); ++path) {
    cpu::SetActivePath(cpu::PathName(*path));
    body();
  }
}

template <typename Error, typename Body>
bool Throws(Body body) {
  try {
    body();
  } catch (const Error&) {
    return true;
  }
  return false;
}

// Each *_fuzz.cpp defines this: one case, with every choice drawn from `random`.
void FuzzOnce(Random& random);

}  // namespace hans_npu::testing
