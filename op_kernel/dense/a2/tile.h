// A tile on its way through UB: which words it has, where it lies, and how it leaves.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/a2/decode_map.h"

namespace hans_npu::dense::on_a2::decoding {

// Words of a block. The vector unit works on whole squares around those that are wanted.
struct Window {
  uint32_t at;
  uint32_t count;
  uint32_t skipped;
  uint32_t wanted;

  __aicore__ inline uint32_t Used() const { return skipped + wanted; }
};

// Lanes that each step moves down by one repeat, while there is room. In place, a step would take
// twice as long, for bank conflicts. The chip allows a repeat to overwrite an earlier one's source.
class Sliding {
 public:
  // `room` starts in the first bank group, and a tile fills its end.
  __aicore__ inline explicit Sliding(const Lanes& room)
      : room_(room), at_(room.GetSize() - kTileEntries) {}

  __aicore__ inline Lanes Now() const { return room_[at_]; }

  // The destination of a step whose source was Now.
  __aicore__ inline Lanes Slide() {
    at_ -= Lesser(at_, kLanesPerRepeat);
    return Now();
  }

  // Spare, from where it shares no bank group with Now.
  __aicore__ inline Lanes SpareBeside(Memory& ub) const {
    return ub.Get<Spare>()[(at_ + kLanesPerRepeat) % kGroupLanes];
  }

 private:
  Lanes room_;
  uint32_t at_;
};

// Output, which is scratch between one store and the next.
class Outlet {
 public:
  __aicore__ inline explicit Outlet(Memory& ub) : lanes_(ub.Get<Output>()) {}
  __aicore__ inline ~Outlet() { Take(); }
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;

  // Later vector work waits for the last store.
  __aicore__ inline Lanes Take(HANS_NPU_CALLER) {
    if (storing_) stored_.Wait();
    storing_ = false;
    return lanes_;
  }

  // `from` is part of what Take gave.
  __aicore__ inline void Store(GM_ADDR to, const Lanes& from, uint32_t bytes HANS_NPU_AND_CALLER) {
    Fence<HardEvent::V_MTE3>();
    StoreBytes(to, from, bytes);
    stored_.Set();
    storing_ = true;
  }

 private:
  Lanes lanes_;
  Event<HardEvent::MTE3_V> stored_;
  bool storing_ = false;
};

}  // namespace hans_npu::dense::on_a2::decoding
