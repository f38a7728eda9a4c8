// Ordering between a core's pipes. Events come from the kernel's TPipe, which must outlive them.
//
// A flag is one bit, and a set that overtakes the last wait is lost. So between two uses of a flag
// its first pipe must have waited for its second, unless that is the scalar pipe.
#pragma once

#include <cstdint>

#include "kernel_operator.h"

// A checking tool may define this as a defaulted parameter, to learn which line called a wrapper.
#ifndef HANS_NPU_CALLER
#define HANS_NPU_CALLER
#define HANS_NPU_AND_CALLER
#endif

namespace hans_npu {

using AscendC::HardEvent;

// Later work on the event's second pipe waits for all earlier work on its first.
template <HardEvent kEvent>
__aicore__ inline void Fence(HANS_NPU_CALLER) {
  const AscendC::TEventID id = GetTPipePtr()->FetchEventID(kEvent);
  AscendC::SetFlag<kEvent>(id);
  AscendC::WaitFlag<kEvent>(id);
}

// The same in two halves, so that other work can come between. Set and Wait must alternate.
template <HardEvent kEvent>
class Event {
 public:
  __aicore__ inline Event() : id_(GetTPipePtr()->AllocEventID<kEvent>()) {}
  __aicore__ inline ~Event() { GetTPipePtr()->ReleaseEventID<kEvent>(id_); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  __aicore__ inline void Set(HANS_NPU_CALLER) const { AscendC::SetFlag<kEvent>(id_); }
  __aicore__ inline void Wait(HANS_NPU_CALLER) const { AscendC::WaitFlag<kEvent>(id_); }

 private:
  AscendC::TEventID id_;
};

// Buffers that one pipe fills and another uses, in turn. At most kSlots may be filled and not yet
// used. All start free, and the destructor waits until they are free again, so no flag stays set.
// Only the filling pipe knows that, so a ring that takes over its events needs a barrier first.
template <typename T, HardEvent kFilled, HardEvent kFreed, uint32_t kSlots>
class Ring {
 public:
  // Slot i starts at storage[i * slot_elements].
  __aicore__ inline Ring(const AscendC::LocalTensor<T>& storage, uint32_t slot_elements)
      : storage_(storage), slot_elements_(slot_elements) {
    for (uint32_t slot = 0; slot < kSlots; ++slot) freed_[slot].Set();
  }
  __aicore__ inline ~Ring() {
    for (uint32_t slot = 0; slot < kSlots; ++slot) freed_[slot].Wait();
  }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  __aicore__ inline AscendC::LocalTensor<T> BeginFill(HANS_NPU_CALLER) {
    freed_[filling_].Wait();
    return storage_[filling_ * slot_elements_];
  }
  __aicore__ inline void EndFill(HANS_NPU_CALLER) {
    filled_[filling_].Set();
    filling_ = (filling_ + 1) % kSlots;
  }
  __aicore__ inline AscendC::LocalTensor<T> BeginUse(HANS_NPU_CALLER) {
    filled_[using_].Wait();
    return storage_[using_ * slot_elements_];
  }
  __aicore__ inline void EndUse(HANS_NPU_CALLER) {
    freed_[using_].Set();
    using_ = (using_ + 1) % kSlots;
  }

 private:
  AscendC::LocalTensor<T> storage_;
  uint32_t slot_elements_;
  uint32_t filling_ = 0;
  uint32_t using_ = 0;
  Event<kFilled> filled_[kSlots];
  Event<kFreed> freed_[kSlots];
};

// Loaded from global memory for the vector unit.
template <typename T, uint32_t kSlots = 2>
using InputRing = Ring<T, HardEvent::MTE2_V, HardEvent::V_MTE2, kSlots>;

// Computed by the vector unit and stored to global memory.
template <typename T, uint32_t kSlots = 2>
using OutputRing = Ring<T, HardEvent::V_MTE3, HardEvent::MTE3_V, kSlots>;

// Loaded and stored again untouched.
template <typename T, uint32_t kSlots = 2>
using RelayRing = Ring<T, HardEvent::MTE2_MTE3, HardEvent::MTE3_MTE2, kSlots>;

}  // namespace hans_npu
