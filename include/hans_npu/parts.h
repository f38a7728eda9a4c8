// Every part of the two architectures, as CANN's runtime configures it in
// src/platform/platform_config. For the host only.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "hans_npu/chip.h"

namespace hans_npu {

struct Part {
  const char* soc;
  Arch arch;
  uint32_t cube_cores;  // Each has two vector cores beside it.
  uint32_t megahertz;
  uint32_t l2_mebibytes;
  uint32_t memory_bytes_per_cycle;  // For each cube core.
};

// clang-format off
inline constexpr Part kParts[] = {
    {"Ascend910B1", Arch::kA2, 24, 1850, 192, 32},
    {"Ascend910B2", Arch::kA2, 24, 1800, 192, 32},
    {"Ascend910B2C", Arch::kA2, 24, 1800, 192, 32},
    {"Ascend910B3", Arch::kA2, 20, 1800, 192, 32},
    {"Ascend910B4", Arch::kA2, 20, 1500, 96, 32},
    {"Ascend910B4-1", Arch::kA2, 20, 1500, 168, 32},
    {"Ascend910_9362", Arch::kA2, 20, 1500, 168, 32},
    {"Ascend910_9363", Arch::kA2, 20, 1500, 168, 32},
    {"Ascend910_9372", Arch::kA2, 20, 1800, 192, 32},
    {"Ascend910_9381", Arch::kA2, 24, 1800, 192, 32},
    {"Ascend910_9382", Arch::kA2, 24, 1800, 192, 32},
    {"Ascend910_9391", Arch::kA2, 24, 1850, 192, 32},
    {"Ascend910_9392", Arch::kA2, 24, 1850, 192, 32},
    {"Ascend950PR_950z", Arch::kA950, 4, 1650, 16, 4},
    {"Ascend950PR_9579", Arch::kA950, 28, 1650, 128, 31},
    {"Ascend950PR_957b", Arch::kA950, 28, 1650, 112, 27},
    {"Ascend950PR_957bx", Arch::kA950, 28, 1650, 112, 27},
    {"Ascend950PR_957c", Arch::kA950, 28, 1650, 112, 27},
    {"Ascend950PR_957d", Arch::kA950, 28, 1650, 96, 23},
    {"Ascend950PR_9589", Arch::kA950, 32, 1650, 128, 31},
    {"Ascend950PR_958b", Arch::kA950, 32, 1650, 112, 27},
    {"Ascend950PR_9599", Arch::kA950, 36, 1800, 128, 31},
    {"Ascend950DT_950x", Arch::kA950, 8, 1650, 32, 19},
    {"Ascend950DT_950y", Arch::kA950, 8, 1650, 32, 14},
    {"Ascend950DT_9571", Arch::kA950, 28, 1650, 128, 80},
    {"Ascend950DT_9572", Arch::kA950, 28, 1650, 128, 80},
    {"Ascend950DT_9573", Arch::kA950, 28, 1650, 112, 70},
    {"Ascend950DT_9574", Arch::kA950, 28, 1650, 112, 70},
    {"Ascend950DT_9575", Arch::kA950, 28, 1650, 128, 61},
    {"Ascend950DT_9576", Arch::kA950, 28, 1650, 128, 61},
    {"Ascend950DT_9577", Arch::kA950, 28, 1650, 112, 54},
    {"Ascend950DT_9578", Arch::kA950, 28, 1650, 112, 54},
    {"Ascend950DT_9581", Arch::kA950, 32, 1650, 128, 80},
    {"Ascend950DT_9581x", Arch::kA950, 32, 1650, 128, 80},
    {"Ascend950DT_9582", Arch::kA950, 32, 1650, 128, 80},
    {"Ascend950DT_9582x", Arch::kA950, 32, 1650, 128, 80},
    {"Ascend950DT_9583", Arch::kA950, 32, 1650, 112, 70},
    {"Ascend950DT_9584", Arch::kA950, 32, 1650, 112, 70},
    {"Ascend950DT_9585", Arch::kA950, 32, 1650, 128, 61},
    {"Ascend950DT_9586", Arch::kA950, 32, 1650, 128, 61},
    {"Ascend950DT_9587", Arch::kA950, 32, 1650, 112, 54},
    {"Ascend950DT_9588", Arch::kA950, 32, 1650, 112, 54},
    {"Ascend950DT_9591", Arch::kA950, 36, 1800, 128, 80},
    {"Ascend950DT_9592", Arch::kA950, 36, 1800, 128, 80},
    {"Ascend950DT_9595", Arch::kA950, 36, 1800, 128, 61},
    {"Ascend950DT_9596", Arch::kA950, 36, 1800, 128, 61},
    {"Ascend950DT_95A1", Arch::kA950, 36, 1800, 128, 80},
    {"Ascend950DT_95A2", Arch::kA950, 36, 1800, 128, 80},
    // Short names of ours, for Ascend950PR_9589 and Ascend950DT_9581.
    {"Ascend950PR", Arch::kA950, 32, 1650, 128, 31},
    {"Ascend950DT", Arch::kA950, 32, 1650, 128, 80},
};
// clang-format on

inline const Part& PartNamed(const std::string& soc) {
  std::string known;
  for (const Part& part : kParts) {
    if (soc == part.soc) return part;
    known += std::string(known.empty() ? "" : ", ") + part.soc;
  }
  throw std::invalid_argument("soc must be one of " + known + ", not '" + soc + "'");
}

}  // namespace hans_npu
