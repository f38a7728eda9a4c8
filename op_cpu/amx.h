// Intel's matrix unit: eight tile registers of 16 rows of 64 bytes. The instructions are written
// out, since GCC's intrinsics do not tell it which memory they touch.
#pragma once

#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "op_cpu/per_path.h"

namespace hans_npu::cpu::amx {

constexpr size_t kRows = 16;
constexpr size_t kRowBytes = 64;

struct alignas(kRowBytes) Block {
  uint8_t rows[kRows][kRowBytes];
};

// Linux lends the registers only to a process that asks: Documentation/arch/x86/xstate.rst.
inline bool Available() {
  static const bool available = [] {
    constexpr uint32_t kBfloat16AndTiles = 1U << 22 | 1U << 24;
    constexpr int kRequestPermission = 0x1023;
    constexpr int kTileData = 18;
    uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 &&
           (edx & kBfloat16AndTiles) == kBfloat16AndTiles &&
           syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  }();
  return available;
}

// While it lives, this thread's registers have all their rows, of so many bytes.
class Registers {
 public:
  explicit Registers(const std::array<uint16_t, 8>& row_bytes) {
    struct alignas(kRowBytes) {
      uint8_t palette[16] = {1};
      std::array<uint16_t, 8> row_bytes;
      uint16_t unused[8] = {};
      uint8_t rows[16] = {kRows, kRows, kRows, kRows, kRows, kRows, kRows, kRows};
    } configuration;
    configuration.row_bytes = row_bytes;
    asm volatile("ldtilecfg %0" : : "m"(configuration));
  }
  ~Registers() { asm volatile("tilerelease"); }
  Registers(const Registers&) = delete;
  Registers& operator=(const Registers&) = delete;
};

template <int kTo>
HANS_NPU_INLINE void Load(const Block& from) {
  asm volatile("tileloadd (%1,%2,1), %%tmm%c0" : : "i"(kTo), "r"(&from), "r"(kRowBytes), "m"(from));
}

// Rows that follow one another, and should not push other data out of L1.
template <int kTo>
HANS_NPU_INLINE void LoadOnce(const uint8_t* from, size_t row_bytes) {
  asm volatile("tileloaddt1 (%1,%2,1), %%tmm%c0"
               :
               : "i"(kTo), "r"(from), "r"(row_bytes), "m"(*reinterpret_cast<const Block*>(from)));
}

template <int kFrom>
HANS_NPU_INLINE void Store(Block& to) {
  asm volatile("tilestored %%tmm%c1, (%2,%3,1)" : "=m"(to) : "i"(kFrom), "r"(&to), "r"(kRowBytes));
}

// sums[m][n] += a[m][k] . b[k][n], where each element of `a` and `b` is a pair of bf16 values.
template <int kSums, int kA, int kB>
HANS_NPU_INLINE void MultiplyAdd() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kA), "i"(kB));
}

}  // namespace hans_npu::cpu::amx
