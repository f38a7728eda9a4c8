// DataCopy and DataCopyPad, and the modes of copies to and from global memory.
#pragma once

#include "op_sim/api/tensor.h"

namespace AscendC {

struct DataCopyParams {
  DataCopyParams() {}
  DataCopyParams(sim::Wide count, sim::Wide len, sim::Wide srcStrideIn, sim::Wide dstStrideIn)
      : blockCount(count), blockLen(len), srcStride(srcStrideIn), dstStride(dstStrideIn) {}
  sim::Wide blockCount = 1;
  sim::Wide blockLen = 0;
  union {
    sim::Wide srcStride = 0;
    sim::Wide srcGap;
  };
  union {
    sim::Wide dstStride = 0;
    sim::Wide dstGap;
  };
};

struct DataCopyExtParams {
  DataCopyExtParams() {}
  DataCopyExtParams(sim::Wide count, sim::Wide len, sim::Wide srcStrideIn, sim::Wide dstStrideIn,
                    sim::Wide rsvIn)
      : blockCount(count),
        blockLen(len),
        srcStride(srcStrideIn),
        dstStride(dstStrideIn),
        rsv(rsvIn) {}
  sim::Wide blockCount = 1;
  sim::Wide blockLen = 0;
  sim::Wide srcStride = 0;
  sim::Wide dstStride = 0;
  sim::Wide rsv = 0;
};

template <typename T>
struct DataCopyPadExtParams {
  DataCopyPadExtParams() {}
  DataCopyPadExtParams(bool isPadValue, sim::Wide leftPadValue, sim::Wide rightPadValue, T padValue)
      : isPad(isPadValue),
        leftPadding(leftPadValue),
        rightPadding(rightPadValue),
        paddingValue(padValue) {}
  bool isPad = false;
  sim::Wide leftPadding = 0;
  sim::Wide rightPadding = 0;
  T paddingValue{};
};

struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
  using DataCopyPadExtParams::DataCopyPadExtParams;
};

// These three are the 950's.
enum class PaddingMode : uint8_t { Normal, Compact };
enum class DataCopyMVType : uint8_t { UB_TO_OUT, OUT_TO_UB };

struct LoopModeParams {
  sim::Wide loop1Size = 0;
  sim::Wide loop2Size = 0;
  sim::Wide loop1SrcStride = 0;
  sim::Wide loop1DstStride = 0;
  sim::Wide loop2SrcStride = 0;
  sim::Wide loop2DstStride = 0;
};

}  // namespace AscendC

namespace hans_npu::sim {

struct Bursts {
  enum Form : uint8_t { kElements, kBlocks, kBytes, kBytesExt };

  explicit Bursts(Wide elements) : form(kElements), count(1), length(elements) {}
  template <typename Params>
  Bursts(Form unit, const Params& params, AscendC::PaddingMode mode = AscendC::PaddingMode::Normal)
      : form(unit),
        count(params.blockCount),
        length(params.blockLen),
        source_gap(params.srcStride),
        destination_gap(params.dstStride),
        is_compact(mode == AscendC::PaddingMode::Compact) {}

  Form form;
  Wide count;
  Wide length;
  Wide source_gap = 0;
  Wide destination_gap = 0;
  bool is_compact = false;  // The bursts follow each other in UB, and only the last is padded.
};

using Padding = AscendC::DataCopyPadExtParams<uint64_t>;
enum class Atomic : uint8_t { kNone, kAdd };

void CopyBursts(const Local& to, const Global& from, const Bursts& bursts, Site site,
                const Padding& padding = {});
void CopyBursts(const Global& to, const Local& from, const Bursts& bursts, Site site);
void CopyBursts(const Local& to, const Local& from, const Bursts& bursts, Site site);
void SetAtomic(Atomic mode, Type type, Site site);
// Null ends the mode.
void SetCopyLoops(AscendC::DataCopyMVType way, const AscendC::LoopModeParams* loops, Site site);
void SetPadBits(uint64_t bits, Site site);

}  // namespace hans_npu::sim

namespace AscendC {

#define HANS_NPU_DATA_COPY(To, From)                                                   \
  template <typename T>                                                                \
  void DataCopy(const To<T>& dst, const From<T>& src, uint32_t count, HANS_NPU_SITE) { \
    sim::CopyBursts(dst.handle, src.handle, sim::Bursts(count), site);                 \
  }                                                                                    \
  template <typename T>                                                                \
  void DataCopy(const To<T>& dst, const From<T>& src, const DataCopyParams& params,    \
                HANS_NPU_SITE) {                                                       \
    sim::CopyBursts(dst.handle, src.handle, {sim::Bursts::kBlocks, params}, site);     \
  }
HANS_NPU_DATA_COPY(LocalTensor, GlobalTensor)
HANS_NPU_DATA_COPY(GlobalTensor, LocalTensor)
HANS_NPU_DATA_COPY(LocalTensor, LocalTensor)
#undef HANS_NPU_DATA_COPY

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                 const DataCopyParams& params, const DataCopyPadParams& pad, HANS_NPU_SITE) {
  sim::CopyBursts(dst.handle, src.handle, {sim::Bursts::kBytes, params, mode}, site, pad);
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                 const DataCopyExtParams& params, const DataCopyPadExtParams<T>& pad,
                 HANS_NPU_SITE) {
  sim::CopyBursts(dst.handle, src.handle, {sim::Bursts::kBytesExt, params, mode}, site,
                  {pad.isPad, pad.leftPadding, pad.rightPadding, sim::RawBits(pad.paddingValue)});
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                 const DataCopyParams& params, HANS_NPU_SITE) {
  sim::CopyBursts(dst.handle, src.handle, {sim::Bursts::kBytes, params, mode}, site);
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                 const DataCopyExtParams& params, HANS_NPU_SITE) {
  sim::CopyBursts(dst.handle, src.handle, {sim::Bursts::kBytesExt, params, mode}, site);
}

inline void SetLoopModePara(const LoopModeParams& loopParams, DataCopyMVType type, HANS_NPU_SITE) {
  sim::SetCopyLoops(type, &loopParams, site);
}

inline void ResetLoopModePara(DataCopyMVType type, HANS_NPU_SITE) {
  sim::SetCopyLoops(type, nullptr, site);
}

template <typename T>
void SetPadValue(T paddingValue, HANS_NPU_SITE) {
  static_assert(sizeof(T) <= 4, "SetPadValue takes types of up to 32 bits");
  sim::SetPadBits(sim::RawBits(paddingValue), site);
}

template <typename T>
void SetAtomicAdd(HANS_NPU_SITE) {
  static_assert(sim::kOneOf<T, int8_t, int16_t, int32_t, half, bfloat16_t, float>,
                "SetAtomicAdd takes int8, int16, int32, half, bfloat16 and float");
  sim::SetAtomic(sim::Atomic::kAdd, sim::TypeOf<T>(), site);
}

inline void SetAtomicNone(HANS_NPU_SITE) { sim::SetAtomic(sim::Atomic::kNone, {}, site); }
inline void DisableDmaAtomic(HANS_NPU_SITE) { SetAtomicNone(site); }

}  // namespace AscendC
