// A path is an instruction set for which every *.isa.cpp is compiled. This picks one at run time.
//
//   sum.h        namespace ns { HANS_NPU_DECLARE_PER_PATH(int Sum(const int*, size_t);) }
//   sum.isa.cpp  defines ns::HANS_NPU_PATH::Sum, as per_path.h shows
//   a caller     HANS_NPU_DISPATCH(ns, Sum)(values, count)
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hans_npu::cpu {

enum class Path : uint8_t { kScalar, kAvx2, kAvx512Bw, kAvx512, kNeon };

const char* PathName(Path path);

// The paths that this processor can run, fastest first.
const std::vector<Path>& AvailablePaths();

// The fastest path, unless another was set. The choice holds for the whole process.
Path ActivePath();

// Throws std::invalid_argument unless the path is available.
void SetActivePath(const std::string& name);

}  // namespace hans_npu::cpu

#define HANS_NPU_DECLARE_PER_PATH(...) \
  namespace scalar {                   \
  __VA_ARGS__                          \
  }                                    \
  namespace avx2 {                     \
  __VA_ARGS__                          \
  }                                    \
  namespace avx512bw {                 \
  __VA_ARGS__                          \
  }                                    \
  namespace avx512 {                   \
  __VA_ARGS__                          \
  }                                    \
  namespace neon {                     \
  __VA_ARGS__                          \
  }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a qualified name.
#define HANS_NPU_IF_ACTIVE(path, choice) \
  ::hans_npu::cpu::ActivePath() == ::hans_npu::cpu::Path::path ? choice:

// The active path's `name`, a function or a constant, in namespace `ns`.
#if defined(__x86_64__)
#define HANS_NPU_DISPATCH(ns, name)                                                                \
  (HANS_NPU_IF_ACTIVE(kAvx512, ns::avx512::name) HANS_NPU_IF_ACTIVE(kAvx512Bw, ns::avx512bw::name) \
       HANS_NPU_IF_ACTIVE(kAvx2, ns::avx2::name) ns::scalar::name)
#elif defined(__aarch64__)
#define HANS_NPU_DISPATCH(ns, name) (HANS_NPU_IF_ACTIVE(kNeon, ns::neon::name) ns::scalar::name)
#else
#define HANS_NPU_DISPATCH(ns, name) (ns::scalar::name)
#endif
// NOLINTEND(bugprone-macro-parentheses)
