#include "op_host/tiling/parts.h"

#include "hans_npu/parts.h"

namespace hans_npu {

Chip ChipNamed(const std::string& soc) {
  const Part& part = PartNamed(soc);
  return {kVectorsPerCube * part.cube_cores, part.cube_cores,
          part.arch == Arch::kA2 ? a2::kUbBudget : a950::kUbBudget, part.arch};
}

}  // namespace hans_npu
