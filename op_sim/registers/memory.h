// Loads and stores between UB and registers.
#pragma once

#include "op_sim/registers/types.h"

namespace hans_npu::sim::reg {

void Load(Register& to, Register* odd, const void* at, LoadDist dist, Site site);
void LoadMask(Register& to, const void* at, MaskDist dist, Site site);
// Block i comes from `stride` * i blocks after `at`, or from the offset in lane i of `offsets`.
void LoadBlocks(Register& to, const void* at, uint32_t stride, const Register* offsets,
                const Register& mask, Site site);
void BeginUnaligned(Unaligned& held, const void* at, Site site);
void LoadUnaligned(Register& to, Unaligned& held, const void* at, Site site);
void Gather(Register& to, const void* at, Type type, const Register& indices, const Register& mask,
            Site site);

void Store(void* at, Type type, Register& from, const Register* odd, const Register& mask,
           StoreDist dist, Site site);
void StoreMask(void* at, Register& mask, MaskDist dist, Site site);
void StoreBlocks(void* at, Type type, Register& from, uint32_t stride, const Register& mask,
                 Site site);
void StoreUnaligned(void* at, Register& from, Unaligned& held, uint64_t bytes, Site site);
void StoreMaskUnaligned(void* at, Type type, Register& mask, Unaligned& held, Site site);
void EndUnaligned(void* at, Unaligned& held, Site site);
// The same two, at the byte count in AR.
void Append(void* at, Register& from, Unaligned& held, Site site);
void EndAppending(void* at, Unaligned& held, Site site);
void ClearAppendedBytes(Site site);
void Scatter(void* at, Type type, Register& from, const Register& indices, const Register& mask,
             Site site);
void MemoryBarrier(MemType earlier, MemType later, Site site);

template <typename T>
T* Plus(T* at, int64_t bytes) {
  return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(at) + bytes);
}

// Where a call with a stride goes. It moves the pointer afterwards, or else goes ahead of it.
template <PostLiteral kMode, typename T>
T* Stepped(T*& at, int64_t bytes) {
  if (kMode == PostLiteral::POST_MODE_NORMAL) return Plus(at, bytes);
  at = Plus(at, bytes);
  return Plus(at, -bytes);
}

template <typename T>
using IndexFor = std::conditional_t<sizeof(T) <= 2, uint16_t, uint32_t>;

template <typename T>
constexpr int64_t kSize = sizeof(T);

}  // namespace hans_npu::sim::reg

namespace AscendC::Reg {

template <typename T, LoadDist dist = LoadDist::DIST_NORM>
void LoadAlign(RegTensor<T>& dst, T* src, AddrReg offset = {}, HANS_NPU_SITE) {
  static_assert(dist < LoadDist::DIST_DINTLV_B8, "that mode fills two registers");
  sim::reg::Load(dst, nullptr, sim::reg::Plus(src, offset.bytes), dist, site);
}

template <typename T, PostLiteral mode, LoadDist dist = LoadDist::DIST_NORM>
void LoadAlign(RegTensor<T>& dst, T*& src, int32_t stride, HANS_NPU_SITE) {
  LoadAlign<T, dist>(dst, sim::reg::Stepped<mode>(src, stride * sim::reg::kSize<T>), {}, site);
}

template <typename T, LoadDist dist>
void LoadAlign(RegTensor<T>& dst0, RegTensor<T>& dst1, T* src, AddrReg offset = {}, HANS_NPU_SITE) {
  static_assert(dist >= LoadDist::DIST_DINTLV_B8, "that mode fills one register");
  sim::reg::Load(dst0, &dst1, sim::reg::Plus(src, offset.bytes), dist, site);
}

template <typename T, PostLiteral mode, LoadDist dist>
void LoadAlign(RegTensor<T>& dst0, RegTensor<T>& dst1, T*& src, int32_t stride, HANS_NPU_SITE) {
  LoadAlign<T, dist>(dst0, dst1, sim::reg::Stepped<mode>(src, stride * sim::reg::kSize<T>), {},
                     site);
}

template <typename T, DataCopyMode>
void LoadAlign(RegTensor<T>& dst, T* src, uint32_t blockStride, MaskReg& mask, HANS_NPU_SITE) {
  sim::reg::LoadBlocks(dst, src, blockStride, nullptr, mask, site);
}

template <typename T, DataCopyMode, PostLiteral mode>
void LoadAlign(RegTensor<T>& dst, T*& src, uint32_t blockStride, uint32_t repeatStride,
               MaskReg& mask, HANS_NPU_SITE) {
  sim::reg::LoadBlocks(dst, sim::reg::Stepped<mode>(src, repeatStride * ONE_BLK_SIZE), blockStride,
                       nullptr, mask, site);
}

template <typename T, MaskDist dist = MaskDist::DIST_NORM>
void LoadAlign(MaskReg& mask, T* src, AddrReg offset = {}, HANS_NPU_SITE) {
  sim::reg::LoadMask(mask, sim::reg::Plus(src, offset.bytes), dist, site);
}

template <typename T, PostLiteral mode, MaskDist dist = MaskDist::DIST_NORM>
void LoadAlign(MaskReg& mask, T*& src, int32_t bytes, HANS_NPU_SITE) {
  sim::reg::LoadMask(mask, sim::reg::Stepped<mode>(src, bytes), dist, site);
}

template <typename T>
void LoadUnAlignPre(UnalignRegForLoad& ureg, T* src, HANS_NPU_SITE) {
  sim::reg::BeginUnaligned(ureg, src, site);
}

template <typename T>
void LoadUnAlign(RegTensor<T>& dst, UnalignRegForLoad& ureg, T* src, HANS_NPU_SITE) {
  sim::reg::LoadUnaligned(dst, ureg, src, site);
}

template <typename T, PostLiteral mode = PostLiteral::POST_MODE_UPDATE>
void LoadUnAlign(RegTensor<T>& dst, UnalignRegForLoad& ureg, T*& src, uint32_t stride,
                 HANS_NPU_SITE) {
  static_assert(mode == PostLiteral::POST_MODE_UPDATE);
  sim::reg::LoadUnaligned(dst, ureg, sim::reg::Stepped<mode>(src, stride * sizeof(T)), site);
}

template <typename T>
void Load(RegTensor<T>& dst, T* src, HANS_NPU_SITE) {
  UnalignRegForLoad ureg;
  LoadUnAlignPre(ureg, src, site);
  LoadUnAlign(dst, ureg, src, site);
}

template <typename = DefaultType, typename T, typename = DefaultType, typename Lane>
void Gather(RegTensor<Lane>& dst, T* base, RegTensor<sim::reg::IndexFor<T>>& index, MaskReg& mask,
            HANS_NPU_SITE) {
  static_assert(sizeof(T) == 1 ? sizeof(Lane) == 2 && std::is_signed_v<Lane> == std::is_signed_v<T>
                               : std::is_same_v<Lane, T> && sizeof(T) <= 4,
                "Gather keeps a 16 or 32-bit type, and widens bytes to 16 bits");
  sim::reg::Gather(dst, base, sim::TypeOf<T>(), index, mask, site);
}

template <typename T>
void GatherB(RegTensor<T>& dst, T* base, RegTensor<uint32_t>& index, MaskReg& mask, HANS_NPU_SITE) {
  sim::reg::LoadBlocks(dst, base, 0, &index, mask, site);
}

template <typename T, StoreDist dist = StoreDist::DIST_NORM>
void StoreAlign(T* dst, RegTensor<T>& src, AddrReg offset, MaskReg& mask, HANS_NPU_SITE) {
  static_assert(dist < StoreDist::DIST_INTLV_B8, "that mode takes two registers");
  sim::reg::Store(sim::reg::Plus(dst, offset.bytes), sim::TypeOf<T>(), src, nullptr, mask, dist,
                  site);
}

template <typename T, StoreDist dist = StoreDist::DIST_NORM>
void StoreAlign(T* dst, RegTensor<T>& src, MaskReg& mask, HANS_NPU_SITE) {
  StoreAlign<T, dist>(dst, src, AddrReg{}, mask, site);
}

template <typename T, PostLiteral mode, StoreDist dist = StoreDist::DIST_NORM>
void StoreAlign(T*& dst, RegTensor<T>& src, int32_t stride, MaskReg& mask, HANS_NPU_SITE) {
  StoreAlign<T, dist>(sim::reg::Stepped<mode>(dst, stride * sim::reg::kSize<T>), src, mask, site);
}

template <typename T, StoreDist dist>
void StoreAlign(T* dst, RegTensor<T>& src0, RegTensor<T>& src1, AddrReg offset, MaskReg& mask,
                HANS_NPU_SITE) {
  static_assert(dist >= StoreDist::DIST_INTLV_B8, "that mode takes one register");
  sim::reg::Store(sim::reg::Plus(dst, offset.bytes), sim::TypeOf<T>(), src0, &src1, mask, dist,
                  site);
}

template <typename T, StoreDist dist>
void StoreAlign(T* dst, RegTensor<T>& src0, RegTensor<T>& src1, MaskReg& mask, HANS_NPU_SITE) {
  StoreAlign<T, dist>(dst, src0, src1, AddrReg{}, mask, site);
}

template <typename T, DataCopyMode>
void StoreAlign(T* dst, RegTensor<T>& src, uint32_t blockStride, MaskReg& mask, HANS_NPU_SITE) {
  sim::reg::StoreBlocks(dst, sim::TypeOf<T>(), src, blockStride, mask, site);
}

template <typename T, DataCopyMode, PostLiteral mode>
void StoreAlign(T*& dst, RegTensor<T>& src, uint32_t blockStride, uint32_t repeatStride,
                MaskReg& mask, HANS_NPU_SITE) {
  sim::reg::StoreBlocks(sim::reg::Stepped<mode>(dst, repeatStride * ONE_BLK_SIZE), sim::TypeOf<T>(),
                        src, blockStride, mask, site);
}

template <typename T, MaskDist dist = MaskDist::DIST_NORM>
void StoreAlign(T* dst, MaskReg& mask, AddrReg offset = {}, HANS_NPU_SITE) {
  static_assert(dist != MaskDist::DIST_DS, "a mask is stored whole or packed");
  sim::reg::StoreMask(sim::reg::Plus(dst, offset.bytes), mask, dist, site);
}

template <typename T, PostLiteral mode, MaskDist dist = MaskDist::DIST_NORM>
void StoreAlign(T*& dst, MaskReg& mask, int32_t bytes, HANS_NPU_SITE) {
  StoreAlign<T, dist>(sim::reg::Stepped<mode>(dst, bytes), mask, AddrReg{}, site);
}

template <typename T, PostLiteral mode = PostLiteral::POST_MODE_UPDATE>
void StoreUnAlign(T*& dst, RegTensor<T>& src, UnalignRegForStore& ureg, uint32_t count,
                  HANS_NPU_SITE) {
  static_assert(mode == PostLiteral::POST_MODE_UPDATE);
  const uint64_t bytes = count * sizeof(T);
  sim::reg::StoreUnaligned(sim::reg::Stepped<mode>(dst, bytes), src, ureg, bytes, site);
}

template <typename T>
void StoreUnAlign(T*& dst, MaskReg& mask, UnalignRegForStore& ureg, HANS_NPU_SITE) {
  static_assert(sizeof(T) == 2 || sizeof(T) == 4, "it packs a mask of 16 or 32-bit lanes");
  sim::reg::StoreMaskUnaligned(
      sim::reg::Stepped<PostLiteral::POST_MODE_UPDATE>(dst, ONE_BLK_SIZE / sizeof(T)),
      sim::TypeOf<T>(), mask, ureg, site);
}

template <typename T, PostLiteral mode = PostLiteral::POST_MODE_UPDATE>
void StoreUnAlignPost(T*& dst, UnalignRegForStore& ureg, int32_t stride, HANS_NPU_SITE) {
  sim::reg::EndUnaligned(sim::reg::Stepped<mode>(dst, stride * sim::reg::kSize<T>), ureg, site);
}

template <typename T, PostLiteral mode = PostLiteral::POST_MODE_UPDATE>
void StoreUnAlign(T* dst, RegTensor<T>& src, UnalignRegForStore& ureg, HANS_NPU_SITE) {
  static_assert(mode == PostLiteral::POST_MODE_UPDATE, "the other mode is not simulated");
  sim::reg::Append(dst, src, ureg, site);
}

template <typename T>
void StoreUnAlignPost(T* dst, UnalignRegForStore& ureg, HANS_NPU_SITE) {
  sim::reg::EndAppending(dst, ureg, site);
}

template <typename T>
void Store(T* dst, RegTensor<T>& src, uint32_t count = GetVecLen() / sizeof(T), HANS_NPU_SITE) {
  UnalignRegForStore ureg;
  StoreUnAlign(dst, src, ureg, count, site);
  StoreUnAlignPost(dst, ureg, 0, site);
}

template <typename T, typename = DefaultType>
void Scatter(T* base, RegTensor<T>& src, RegTensor<sim::reg::IndexFor<T>>& index, MaskReg& mask,
             HANS_NPU_SITE) {
  static_assert(sizeof(T) <= 4, "the 64-bit form is not simulated");
  sim::reg::Scatter(base, sim::TypeOf<T>(), src, index, mask, site);
}

template <SpecialPurposeReg>
void ClearSpr(HANS_NPU_SITE) {
  sim::reg::ClearAppendedBytes(site);
}

template <MemType src, MemType dst>
void LocalMemBar(HANS_NPU_SITE) {
  static_assert((src >= MemType::VEC_ALL) == (dst >= MemType::VEC_ALL) &&
                    (src != dst || src == MemType::VEC_STORE || src == MemType::VEC_ALL),
                "the chip has no such barrier");
  sim::reg::MemoryBarrier(src, dst, site);
}

}  // namespace AscendC::Reg
