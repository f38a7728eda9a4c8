// How all the cores of a launch learn each other's reports.
#pragma once

#include <cstdint>

#include "hans_npu/delta_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/lanes.h"

namespace hans_npu::delta {

class Meeting {
 public:
  static constexpr uint32_t kFields = (1 + kMaxCores) * kReportFields;

  // `fields` has kFields elements: this core's report, and then everyone's.
  __aicore__ inline Meeting(const LocalTensor<uint64_t>& fields, GM_ADDR workspace, uint32_t cores)
      : fields_(fields), workspace_(workspace), cores_(cores) {
    for (uint32_t field = 0; field < kReportFields; ++field) fields_.SetValue(field, uint64_t{0});
  }

  __aicore__ inline void Tell(Report report, uint64_t value) {
    fields_.SetValue(static_cast<uint32_t>(report), value);
  }

  // Every core calls it equally often. Afterwards all pipes are idle, and all earlier writes seen.
  __aicore__ inline void Meet() {
    GM_ADDR list = workspace_ + held_++ % 2 * kReportListBytes;
    Fence<HardEvent::S_MTE3>();
    StoreBytes(list + AscendC::GetBlockIdx() * kReportBytes, fields_, kReportBytes);
    AscendC::SyncAll();
    LoadBytes(fields_[kReportFields], list, cores_ * kReportBytes);
    Fence<HardEvent::MTE2_S>();
  }

  // Over the cores [begin, end).
  __aicore__ inline uint64_t Sum(Report report, uint32_t begin, uint32_t end) const {
    uint64_t sum = 0;
    for (uint32_t core = begin; core < end; ++core) sum += Of(core, report);
    return sum;
  }

  __aicore__ inline uint64_t Fingerprint(Report report) const {
    fingerprint::Sums sums = {0, 0};
    for (uint32_t core = 0; core < cores_; ++core) {
      const uint64_t own = Of(core, report);
      sums = Add(sums, {static_cast<uint32_t>(own), static_cast<uint32_t>(own >> 32)});
    }
    return ValueOf(sums);
  }

 private:
  __aicore__ inline uint64_t Of(uint32_t core, Report report) const {
    return fields_.GetValue((1 + core) * kReportFields + static_cast<uint32_t>(report));
  }

  LocalTensor<uint64_t> fields_;
  GM_ADDR workspace_;
  uint32_t cores_;
  uint32_t held_ = 0;
};

}  // namespace hans_npu::delta
