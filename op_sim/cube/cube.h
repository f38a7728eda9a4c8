// The cube core's instructions: GM -> L1 -> L0A and L0B -> Mmad -> L0C -> GM.
#pragma once

#include "op_sim/api/site.h"
#include "op_sim/api/tensor.h"
#include "op_sim/api/types.h"

// The modes that scale as well as round are not simulated.
enum QuantMode_t : uint8_t { NoQuant, F322F16, F322BF16 };

namespace AscendC {

// Fields are in the order of the vendor's constructors, so braces mean the same here.
struct Nd2NzParams {
  // Not an aggregate, or DataCopy(dst, src, {a, b, c, d}) could mean this as well as
  // DataCopyParams.
  Nd2NzParams() {}
  Nd2NzParams(sim::Wide matrices, sim::Wide rows, sim::Wide columns, sim::Wide srcMatrix,
              sim::Wide srcRow, sim::Wide dstC0, sim::Wide dstRow, sim::Wide dstMatrix)
      : ndNum(matrices),
        nValue(rows),
        dValue(columns),
        srcNdMatrixStride(srcMatrix),
        srcDValue(srcRow),
        dstNzC0Stride(dstC0),
        dstNzNStride(dstRow),
        dstNzMatrixStride(dstMatrix) {}
  sim::Wide ndNum = 0;
  sim::Wide nValue = 0;
  sim::Wide dValue = 0;
  sim::Wide srcNdMatrixStride = 0;
  sim::Wide srcDValue = 0;
  sim::Wide dstNzC0Stride = 0;
  sim::Wide dstNzNStride = 0;
  sim::Wide dstNzMatrixStride = 0;
};

struct LoadData2DParams {
  sim::Wide startIndex = 0;
  sim::Wide repeatTimes = 0;
  sim::Wide srcStride = 0;
  sim::Wide sid = 0;
  sim::Wide dstGap = 0;
  bool ifTranspose = false;
  sim::Wide addrMode = 0;
};
using LoadData2dParams = LoadData2DParams;

// The 950's: a rectangle of fractals from an Nz matrix.
struct LoadData2DParamsV2 {
  LoadData2DParamsV2() {}
  LoadData2DParamsV2(sim::Wide mStart, sim::Wide kStart, sim::Wide mSteps, sim::Wide kSteps,
                     sim::Wide srcStrideIn, sim::Wide dstStrideIn, bool transpose, sim::Wide sidIn)
      : mStartPosition(mStart),
        kStartPosition(kStart),
        mStep(mSteps),
        kStep(kSteps),
        srcStride(srcStrideIn),
        dstStride(dstStrideIn),
        ifTranspose(transpose),
        sid(sidIn) {}
  sim::Wide mStartPosition = 0;
  sim::Wide kStartPosition = 0;
  sim::Wide mStep = 0;
  sim::Wide kStep = 0;
  sim::Wide srcStride = 0;
  sim::Wide dstStride = 0;
  bool ifTranspose = false;
  sim::Wide sid = 0;
};

struct LoadData2dTransposeParams {
  sim::Wide startIndex = 0;
  sim::Wide repeatTimes = 0;
  sim::Wide srcStride = 0;
  sim::Wide dstGap = 0;
  sim::Wide dstFracGap = 0;
  sim::Wide addrMode = 0;
};

template <typename T>
struct InitConstValueParams {
  sim::Wide repeatTimes = 0;
  sim::Wide blockNum = 0;
  sim::Wide dstGap = 0;
  T initValue{};
};

struct MmadParams {
  sim::Wide m = 0;
  sim::Wide n = 0;
  sim::Wide k = 0;
  sim::Wide unitFlag = 0;
  bool cmatrixSource = false;
  bool cmatrixInitVal = true;
  bool kDirectionAlign = false;
  bool disableGemv = false;  // On the 950, a single row of A is then laid out like any other.
};

struct FixpipeParamsV220 {
  sim::Wide nSize = 0;
  sim::Wide mSize = 0;
  sim::Wide srcStride = 0;
  sim::Wide dstStride = 0;
  bool reluEn = false;
  QuantMode_t quantPre = NoQuant;
  uint64_t deqScalar = 0;
  sim::Wide ndNum = 1;
  sim::Wide srcNdStride = 0;
  sim::Wide dstNdStride = 0;
  sim::Wide unitFlag = 0;
};

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR };

struct FixpipeConfig {
  CO2Layout format;
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ};
inline constexpr FixpipeConfig CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};

}  // namespace AscendC

namespace hans_npu::sim {

template <typename T>
constexpr bool kIsCubeMovable = kOneOf<T, int8_t, uint8_t> || kIs16Or32<T>;

void RunNd2Nz(const Local& dst, const Global& src, const AscendC::Nd2NzParams& params, Site site);
void RunLoadData(const Local& dst, const Local& src, const AscendC::LoadData2DParams& params,
                 Site site);
void RunLoadData(const Local& dst, const Global& src, const AscendC::LoadData2DParams& params,
                 Site site);
void RunLoadData(const Local& dst, const Local& src, const AscendC::LoadData2DParamsV2& params,
                 Site site);
void RunLoadDataWithTranspose(const Local& dst, const Local& src,
                              const AscendC::LoadData2dTransposeParams& params, Site site);
void RunFill(const Local& dst, const AscendC::InitConstValueParams<uint64_t>& params, Site site);
void RunMmad(const Local& dst, const Local& a, const Local& b, const AscendC::MmadParams& params,
             Site site);
void RunFixpipe(const Global& dst, const Local& src, const AscendC::FixpipeParamsV220& params,
                AscendC::CO2Layout layout, Site site);

}  // namespace hans_npu::sim

namespace AscendC {

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& params,
              HANS_NPU_SITE) {
  static_assert(sim::kIsCubeMovable<T>, "Nd2Nz takes 8, 16 and 32-bit types");
  sim::RunNd2Nz(dst.handle, src.handle, params, site);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& params,
              HANS_NPU_SITE) {
  static_assert(sim::kIsCubeMovable<T>, "LoadData takes 8, 16 and 32-bit types");
  sim::RunLoadData(dst.handle, src.handle, params, site);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParams& params,
              HANS_NPU_SITE) {
  static_assert(sim::kIsCubeMovable<T>, "LoadData takes 8, 16 and 32-bit types");
  sim::RunLoadData(dst.handle, src.handle, params, site);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
              const LoadData2DParamsV2& params, HANS_NPU_SITE) {
  static_assert(sim::kIsCubeMovable<T> && !sim::kOneOf<T, int16_t, uint16_t>,
                "this LoadData takes 8 and 32-bit types, half and bfloat16_t");
  sim::RunLoadData(dst.handle, src.handle, params, site);
}

template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LoadData2dTransposeParams& params, HANS_NPU_SITE) {
  static_assert(sim::kIsCubeMovable<T> && !sim::kOneOf<T, int16_t, uint16_t>,
                "LoadDataWithTranspose takes 8 and 32-bit types, half and bfloat16_t");
  sim::RunLoadDataWithTranspose(dst.handle, src.handle, params, site);
}

template <typename T>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<T>& params,
                    HANS_NPU_SITE) {
  static_assert(sim::kIs16Or32<T>, "InitConstValue takes 16 and 32-bit types");
  sim::RunFill(dst.handle,
               {params.repeatTimes, params.blockNum, params.dstGap, sim::RawBits(params.initValue)},
               site);
}

template <typename T, typename U, typename S>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,
          const MmadParams& params, HANS_NPU_SITE) {
  constexpr bool kReal = sim::kOneOf<U, half, bfloat16_t, float> && sim::kOneOf<T, float>;
  constexpr bool kInteger = sim::kOneOf<U, int8_t> && sim::kOneOf<T, int32_t>;
  static_assert(sim::kOneOf<U, S> && (kReal || kInteger),
                "Mmad sums half, bfloat16_t or float in float, and int8_t in int32_t");
  sim::RunMmad(dst.handle, fm.handle, filter.handle, params, site);
}

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR>
void Fixpipe(const GlobalTensor<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& params,
             HANS_NPU_SITE) {
  constexpr bool kReal = sim::kOneOf<U, float> && sim::kOneOf<T, float, half, bfloat16_t>;
  constexpr bool kInteger = sim::kOneOf<U, int32_t> && sim::kOneOf<T, int32_t>;
  static_assert(kReal || kInteger,
                "Fixpipe stores float as float, half or bfloat16_t, and int32_t as int32_t");
  sim::RunFixpipe(dst.handle, src.handle, params, config.format, site);
}

}  // namespace AscendC
