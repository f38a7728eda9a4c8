// How a vector call says which lanes it covers and where its operands lie.
#pragma once

#include "op_sim/api/tensor.h"

namespace hans_npu::sim {

// Either form of the `mask` argument: a count, or two words of lane bits, low word first.
struct Mask {
  template <typename T, typename = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
  Mask(T count) : low(count) {}
  Mask(const uint64_t* words) : low(words[0]), high(words[1]), is_bits(true) {}

  uint64_t low;
  uint64_t high = 0;
  bool is_bits = false;
};

struct Extent {
  enum Form : uint8_t { kCount, kGivenMask, kCurrentMask };

  explicit Extent(Wide count) : form(kCount), mask(count), repeats(1) {}
  Extent(bool set_mask, Mask lanes, Wide times)
      : form(set_mask ? kGivenMask : kCurrentMask), mask(lanes), repeats(times) {}

  Form form;
  Mask mask;
  Wide repeats;
};

// Strides count blocks.
struct Operand {
  Local tensor;
  Wide block_stride = 1;
  Wide repeat_stride = 8;
};

void SetMask(Mask mask, AscendC::MaskMode mode, uint32_t lanes, Site site);
void SetMaskMode(AscendC::MaskMode mode, Site site);

}  // namespace hans_npu::sim

namespace AscendC {

struct UnaryRepeatParams {
  UnaryRepeatParams() {}
  UnaryRepeatParams(sim::Wide dstBlk, sim::Wide srcBlk, sim::Wide dstRep, sim::Wide srcRep)
      : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep) {}
  sim::Wide dstBlkStride = 1;
  sim::Wide srcBlkStride = 1;
  sim::Wide dstRepStride = 8;
  sim::Wide srcRepStride = 8;
};

struct BinaryRepeatParams {
  BinaryRepeatParams() {}
  BinaryRepeatParams(sim::Wide dstBlk, sim::Wide src0Blk, sim::Wide src1Blk, sim::Wide dstRep,
                     sim::Wide src0Rep, sim::Wide src1Rep)
      : dstBlkStride(dstBlk),
        src0BlkStride(src0Blk),
        src1BlkStride(src1Blk),
        dstRepStride(dstRep),
        src0RepStride(src0Rep),
        src1RepStride(src1Rep) {}
  sim::Wide dstBlkStride = 1;
  sim::Wide src0BlkStride = 1;
  sim::Wide src1BlkStride = 1;
  sim::Wide dstRepStride = 8;
  sim::Wide src0RepStride = 8;
  sim::Wide src1RepStride = 8;
};

#define HANS_NPU_NEEDS(kHas, Name) \
  static_assert(sim::kHas<T>, "the chip has no " #Name " for this type")

// Pairs a tensor with its strides in one of the structs above: `field` is dst, src, src0 or src1.
#define HANS_NPU_STRIDED(field) \
  sim::Operand { (field).handle, params.field##BlkStride, params.field##RepStride }

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t maskHigh, uint64_t maskLow, HANS_NPU_SITE) {
  const uint64_t words[] = {maskLow, maskHigh};
  sim::SetMask(words, mode, ONE_REPEAT_BYTE_SIZE / sizeof(T), site);
}

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t len, HANS_NPU_SITE) {
  sim::SetMask(len, mode, ONE_REPEAT_BYTE_SIZE / sizeof(T), site);
}

inline void ResetMask(HANS_NPU_SITE) { SetVectorMask<half>(~uint64_t{0}, ~uint64_t{0}, site); }
inline void SetMaskCount(HANS_NPU_SITE) { sim::SetMaskMode(MaskMode::COUNTER, site); }
inline void SetMaskNorm(HANS_NPU_SITE) { sim::SetMaskMode(MaskMode::NORMAL, site); }

}  // namespace AscendC
