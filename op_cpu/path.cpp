#include "op_cpu/path.h"

#include <atomic>
#include <stdexcept>

namespace hans_npu::cpu {
namespace {

// These are the features that per_path.h enables, but for F16C and LZCNT: older compilers cannot
// ask for those two, and every processor with AVX2 has them.
std::vector<Path> DetectPaths() {
  std::vector<Path> paths;
#if defined(__x86_64__)
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
                    __builtin_cpu_supports("popcnt");
  const bool avx512bw = avx2 && __builtin_cpu_supports("avx512f") &&
                        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                        __builtin_cpu_supports("avx512dq");
  const bool avx512 =
      avx512bw && __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vbmi2");
  if (avx512) paths.push_back(Path::kAvx512);
  if (avx512bw) paths.push_back(Path::kAvx512Bw);
  if (avx2) paths.push_back(Path::kAvx2);
#elif defined(__aarch64__)
  paths.push_back(Path::kNeon);
#endif
  paths.push_back(Path::kScalar);
  return paths;
}

std::atomic<Path>& Active() {
  static std::atomic<Path> active{AvailablePaths().front()};
  return active;
}

}  // namespace

const char* PathName(Path path) {
  constexpr const char* kNames[] = {"scalar", "avx2", "avx512bw", "avx512", "neon"};
  return kNames[static_cast<size_t>(path)];
}

const std::vector<Path>& AvailablePaths() {
  static const std::vector<Path> paths = DetectPaths();
  return paths;
}

Path ActivePath() { return Active().load(std::memory_order_relaxed); }

void SetActivePath(const std::string& name) {
  std::string names;
  for (const Path path : AvailablePaths()) {
    if (name == PathName(path)) {
      Active() = path;
      return;
    }
    names += std::string(names.empty() ? "" : ", ") + PathName(path);
  }
  throw std::invalid_argument("this processor's CPU paths are " + names + ", not '" + name + "'");
}

}  // namespace hans_npu::cpu
