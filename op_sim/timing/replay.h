#pragma once

#include "op_sim/timing/memory_system.h"
#include "op_sim/timing/timeline.h"

namespace hans_npu::sim {

// Plays all cores' steps against each other, and fills in the times of the report. The cores start
// at `launched_at`.
void Replay(Timeline& timeline, const Rates& rates, MemorySystem& memory, double launched_at,
            Report& report);

}  // namespace hans_npu::sim
