// Vector calls that move lanes without changing them: gathers, broadcast and transposes.
#pragma once

#include "op_sim/api/mask.h"

namespace AscendC {

struct BrcbRepeatParams {
  BrcbRepeatParams() {}
  BrcbRepeatParams(sim::Wide dstBlk, sim::Wide dstRep)
      : dstBlkStride(dstBlk), dstRepStride(dstRep) {}
  sim::Wide dstBlkStride = 1;
  sim::Wide dstRepStride = 8;
};

struct GatherRepeatParams : BrcbRepeatParams {
  using BrcbRepeatParams::BrcbRepeatParams;
};

struct GatherMaskParams {
  GatherMaskParams() {}
  GatherMaskParams(sim::Wide src0Blk, sim::Wide repeats, sim::Wide src0Rep, sim::Wide src1Rep)
      : src0BlockStride(src0Blk),
        repeatTimes(repeats),
        src0RepeatStride(src0Rep),
        src1RepeatStride(src1Rep) {}
  sim::Wide src0BlockStride = 1;
  sim::Wide repeatTimes = 0;
  sim::Wide src0RepeatStride = 8;
  sim::Wide src1RepeatStride = 8;
};

struct TransDataTo5HDParams {
  TransDataTo5HDParams() {}
  TransDataTo5HDParams(bool dstHigh, bool srcHigh, sim::Wide repeats, sim::Wide dstRep,
                       sim::Wide srcRep)
      : dstHighHalf(dstHigh),
        srcHighHalf(srcHigh),
        repeatTimes(repeats),
        dstRepStride(dstRep),
        srcRepStride(srcRep) {}
  bool dstHighHalf = false;
  bool srcHighHalf = false;
  sim::Wide repeatTimes = 1;
  sim::Wide dstRepStride = 0;
  sim::Wide srcRepStride = 0;
};

enum class TransposeType : uint8_t {
  TRANSPOSE_ND2ND_B16,
  TRANSPOSE_NCHW2NHWC,
  TRANSPOSE_NHWC2NCHW
};

struct TransposeParamsExt {
  TransposeParamsExt() {}
  TransposeParamsExt(sim::Wide n, sim::Wide c, sim::Wide h, sim::Wide w, TransposeType type)
      : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}
  sim::Wide nSize = 0;
  sim::Wide cSize = 0;
  sim::Wide hSize = 0;
  sim::Wide wSize = 0;
  TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

struct AscendCUtils {
  static int64_t GetRsvdCnt();
};

}  // namespace AscendC

namespace hans_npu::sim {

using BlockList = Local[AscendC::NCHW_CONV_ADDR_LIST_SIZE];

void Gather(const Extent& extent, const Operand& to, const Local& from, const Local& offsets,
            Wide base, Site site);
void GatherBlocks(const Operand& to, const Local& from, const Local& offsets, Wide repeats,
                  Site site);
// With a null `pattern`, `built_in` names one.
uint64_t GatherMask(const Local& to, const Local& from, const Local* pattern, Wide built_in,
                    bool counted, Wide count, const AscendC::GatherMaskParams& params, Site site);
void Broadcast(const Operand& to, const Local& from, Wide repeats, Site site);
void TransposeTile(const Local& to, const Local& from, Site site);
void TransposeImages(const Local& to, const Local& from, const Local& scratch,
                     const AscendC::TransposeParamsExt& params, Site site);
void TransposeBlocks(const BlockList& to, const BlockList& from,
                     const AscendC::TransDataTo5HDParams& params, Site site);
Local UbFrom(uint64_t address, Type type);

template <typename T>
constexpr bool kHasGatherb = kOneOf<T, uint16_t, uint32_t>;
template <typename T>
constexpr bool kHasTileTranspose = kOneOf<T, int16_t, uint16_t, half>;
template <typename T>
constexpr bool kHasBlockTranspose =
    kOneOf<T, int8_t, uint8_t, int16_t, uint16_t, half, int32_t, uint32_t, float>;

}  // namespace hans_npu::sim

namespace AscendC {

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& srcOffset, sim::Wide srcBaseOffset, sim::Wide count,
            HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kIs16Or32, Gather);
  sim::Gather(sim::Extent(count), {dst.handle}, src.handle, srcOffset.handle, srcBaseOffset, site);
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& srcOffset, sim::Wide srcBaseOffset, sim::Mask mask,
            sim::Wide repeatTime, sim::Wide dstRepStride, HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kIs16Or32, Gather);
  sim::Gather({true, mask, repeatTime}, {dst.handle, 1, dstRepStride}, src.handle, srcOffset.handle,
              srcBaseOffset, site);
}

template <typename T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offset, sim::Wide repeatTime,
             const GatherRepeatParams& params, HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kHasGatherb, Gatherb);
  sim::GatherBlocks(HANS_NPU_STRIDED(dst), src.handle, offset.handle, repeatTime, site);
}

template <typename T, typename U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0,
                const LocalTensor<U>& src1Pattern, bool reduceMode, sim::Wide mask,
                const GatherMaskParams& params, uint64_t& rsvdCnt, HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kIs16Or32, GatherMask);
  static_assert(std::is_unsigned_v<U> && sizeof(U) == sizeof(T),
                "a pattern is uint16 for 16-bit data and uint32 for 32-bit data");
  rsvdCnt = sim::GatherMask(dst.handle, src0.handle, &src1Pattern.handle, 0, reduceMode, mask,
                            params, site);
}

template <typename T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, sim::Wide src1Pattern,
                bool reduceMode, sim::Wide mask, const GatherMaskParams& params, uint64_t& rsvdCnt,
                HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kIs16Or32, GatherMask);
  rsvdCnt = sim::GatherMask(dst.handle, src0.handle, nullptr, src1Pattern, reduceMode, mask, params,
                            site);
}

template <typename T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Wide repeatTime,
          const BrcbRepeatParams& params, HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kIs16Or32, Brcb);
  sim::Broadcast(HANS_NPU_STRIDED(dst), src.handle, repeatTime, site);
}

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kHasTileTranspose, Transpose);
  sim::TransposeTile(dst.handle, src.handle, site);
}

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
               const LocalTensor<uint8_t>& sharedTmpBuffer, const TransposeParamsExt& params,
               HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kHasBlockTranspose, Transpose);
  sim::TransposeImages(dst.handle, src.handle, sharedTmpBuffer.handle, params, site);
}

template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dstList)[NCHW_CONV_ADDR_LIST_SIZE],
                    const LocalTensor<T> (&srcList)[NCHW_CONV_ADDR_LIST_SIZE],
                    const TransDataTo5HDParams& params, HANS_NPU_SITE) {
  HANS_NPU_NEEDS(kHasBlockTranspose, TransDataTo5HD);
  sim::BlockList to, from;
  for (int32_t i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; ++i) {
    to[i] = dstList[i].handle;
    from[i] = srcList[i].handle;
  }
  sim::TransposeBlocks(to, from, params, site);
}

template <typename T>
void TransDataTo5HD(uint64_t dstList[NCHW_CONV_ADDR_LIST_SIZE],
                    uint64_t srcList[NCHW_CONV_ADDR_LIST_SIZE], const TransDataTo5HDParams& params,
                    HANS_NPU_SITE) {
  LocalTensor<T> to[NCHW_CONV_ADDR_LIST_SIZE], from[NCHW_CONV_ADDR_LIST_SIZE];
  for (int32_t i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; ++i) {
    to[i].handle = sim::UbFrom(dstList[i], sim::TypeOf<T>());
    from[i].handle = sim::UbFrom(srcList[i], sim::TypeOf<T>());
  }
  TransDataTo5HD(to, from, params, site);
}

}  // namespace AscendC
