#include "op_host/tiling/parts.h"

#include <stdexcept>

namespace hans_npu {
namespace {

struct Part {
  const char* soc;
  uint32_t cube_cores;  // Each has two vector cores beside it.
};

constexpr Part kParts[] = {
    {"Ascend910B1", 24}, {"Ascend910B2", 24}, {"Ascend910B3", 20}, {"Ascend910B4", 20}};

}  // namespace

Chip ChipNamed(const std::string& soc) {
  std::string known;
  for (const Part& part : kParts) {
    if (soc == part.soc) return {2 * part.cube_cores, part.cube_cores, a2::kUbBudget};
    known += std::string(known.empty() ? "" : ", ") + part.soc;
  }
  throw std::invalid_argument("soc must be one of " + known + ", not '" + soc + "'");
}

}  // namespace hans_npu
