// SyncAll in a kernel of vector cores alone. Everything before it is over for everybody, so the
// records of global memory start afresh.
#pragma once

#include "op_sim/core/core.h"

namespace hans_npu::sim {

class Meeting {
 public:
  // Returns when every core has called it.
  void Attend(Core& core, Stamp by);
  // The core has returned from the kernel.
  void Leave(Core& core);

 private:
  uint32_t waiting_ = 0;
  uint64_t held_ = 0;
  Stamp waiting_in_ = 0;
  Moment moment_ = kLaunched;
  bool any_left_ = false;
};

}  // namespace hans_npu::sim
