// Events, barriers, cross-core flags and the scalar cache.
#pragma once

#include "op_sim/api/tensor.h"

namespace hans_npu::sim {

void SetFlag(AscendC::HardEvent event, Wide id, Site site);
void WaitFlag(AscendC::HardEvent event, Wide id, Site site);
void Barrier(pipe_t pipe, Site site);
void SetCrossCoreFlag(uint8_t mode, pipe_t pipe, Wide id, Site site);
void WaitCrossCoreFlag(uint8_t mode, pipe_t pipe, Wide id, Site site);
void SetFlagBase(uint64_t address, Site site);
void SyncAll(bool vector_only, Site site);
void SyncAllThroughMemory(const Global& flags, const Local& work, Wide cores, Site site);
void CleanCache(const Global& at, bool entire, Site site);
void WaitForCache(Site site);

}  // namespace hans_npu::sim

namespace AscendC {

template <HardEvent event>
void SetFlag(sim::Wide eventID, HANS_NPU_SITE) {
  sim::SetFlag(event, eventID, site);
}

template <HardEvent event>
void WaitFlag(sim::Wide eventID, HANS_NPU_SITE) {
  sim::WaitFlag(event, eventID, site);
}

template <pipe_t pipe>
void PipeBarrier(HANS_NPU_SITE) {
  static_assert(pipe != PIPE_S, "the scalar pipe has no barrier");
  sim::Barrier(pipe, site);
}

template <uint8_t modeId, pipe_t pipe>
void CrossCoreSetFlag(sim::Wide flagId, HANS_NPU_SITE) {
  static_assert(modeId <= 2 || modeId == 4, "the modes are 0, 1, 2 and 4");
  static_assert(pipe != PIPE_ALL && (pipe != PIPE_S || modeId == 4), "that pipe cannot set a flag");
  sim::SetCrossCoreFlag(modeId, pipe, flagId, site);
}

template <uint8_t modeId = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(sim::Wide flagId, HANS_NPU_SITE) {
  static_assert(modeId <= 2 || modeId == 4, "the modes are 0, 1, 2 and 4");
  static_assert(pipe != PIPE_ALL, "a wait holds one pipe");
  sim::WaitCrossCoreFlag(modeId, pipe, flagId, site);
}

inline void SetSyncBaseAddr(uint64_t config, HANS_NPU_SITE) { sim::SetFlagBase(config, site); }

template <bool isAIVOnly = true>
void SyncAll(HANS_NPU_SITE) {
  sim::SyncAll(isAIVOnly, site);
}

template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>& gmWorkspace, const LocalTensor<int32_t>& ubWorkspace,
             sim::Wide usedCores = 0, HANS_NPU_SITE) {
  sim::SyncAllThroughMemory(gmWorkspace.handle, ubWorkspace.handle, usedCores, site);
}

template <typename T, CacheLine entireType, DcciDst = DcciDst::CACHELINE_ALL>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& dst, HANS_NPU_SITE) {
  sim::CleanCache(dst.handle, entireType == CacheLine::ENTIRE_DATA_CACHE, site);
}

template <MemDsbT>
void DataSyncBarrier(HANS_NPU_SITE) {
  sim::WaitForCache(site);
}

}  // namespace AscendC
