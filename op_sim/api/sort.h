// Sort32, which makes descending runs of (key, payload) records, and MrgSort, which merges them.
#pragma once

#include "op_sim/api/mask.h"

namespace AscendC {

constexpr int32_t MRG_SORT_ELEMENT_LEN = 4;

struct MrgSort4Info {
  MrgSort4Info() {}
  MrgSort4Info(const uint16_t lengths[MRG_SORT_ELEMENT_LEN], bool suspend, sim::Wide valid,
               sim::Wide repeats)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
        ifExhaustedSuspension(suspend),
        validBit(valid),
        repeatTimes(repeats) {}
  sim::Wide elementLengths[MRG_SORT_ELEMENT_LEN] = {};
  bool ifExhaustedSuspension = false;
  sim::Wide validBit = 0;
  sim::Wide repeatTimes = 1;
};

template <typename T>
struct MrgSortSrcList {
  MrgSortSrcList() {}
  MrgSortSrcList(const LocalTensor<T>& first, const LocalTensor<T>& second,
                 const LocalTensor<T>& third, const LocalTensor<T>& fourth)
      : src1(first), src2(second), src3(third), src4(fourth) {}
  LocalTensor<T> src1, src2, src3, src4;
};

}  // namespace AscendC

namespace hans_npu::sim {

void SortRuns(const Local& to, const Local& keys, const Local& payloads, Wide repeats, Site site);
void MergeLists(const Local& to, const Local (&lists)[AscendC::MRG_SORT_ELEMENT_LEN],
                const AscendC::MrgSort4Info& info, Site site);

}  // namespace hans_npu::sim

namespace AscendC {

template <typename T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& src0,
            const LocalTensor<uint32_t>& src1, sim::Wide repeatTime, HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kIsReal, Sort32);
  sim::SortRuns(dst.handle, src0.handle, src1.handle, repeatTime, site);
}

template <typename T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& params,
             HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kIsReal, MrgSort);
  sim::MergeLists(dst.handle, {src.src1.handle, src.src2.handle, src.src3.handle, src.src4.handle},
                  params, site);
}

void GetMrgSortResult(uint16_t& mrgSortList1, uint16_t& mrgSortList2, uint16_t& mrgSortList3,
                      uint16_t& mrgSortList4, HANS_NPU_SITE);

}  // namespace AscendC
