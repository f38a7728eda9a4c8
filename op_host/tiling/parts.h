// The parts that the simulator knows by name.
#pragma once

#include <string>

#include "hans_npu/chip.h"

namespace hans_npu {

Chip ChipNamed(const std::string& soc);

}  // namespace hans_npu
