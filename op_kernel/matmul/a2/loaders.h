// Loaders from L1 into L0A and L0B on an Atlas A2 or A3, which hold Zz and Zn.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "kernel_operator.h"
#include "op_kernel/matmul/fractals.h"

namespace hans_npu {

// From the start of one fractal to the start of the next along each axis, in fractals. The source
// of a transposing load counts squares instead; for 8-bit types a square is two adjacent fractals.
struct Strides {
  uint32_t side;
  uint32_t k;
};

// The strides of tiles with no gaps, as Nd2Nz writes them and as Mmad reads them.
template <typename T>
struct Dense {
  // Stored as side x k.
  __aicore__ static inline Strides L1(uint32_t side) {
    return {1, CeilDiv(side, a2::kFractalLines)};
  }
  // Stored as k x side, with k padded to whole squares.
  __aicore__ static inline Strides L1ToTranspose(uint32_t k) {
    return {CeilDiv(k, kLineElements<T>), 1};
  }
  __aicore__ static inline Strides L0A(uint32_t k) { return {CeilDiv(k, kLineElements<T>), 1}; }
  __aicore__ static inline Strides L0B(uint32_t n) { return {1, CeilDiv(n, a2::kFractalLines)}; }
};

// Moves a run of fractals to L0A or L0B, transposing each if asked. With m = 1, A is such a run:
// its k elements, contiguous. So is any tile whose side is one fractal.
template <bool kTranspose = false, typename T>
__aicore__ inline void LoadVector(const AscendC::LocalTensor<T>& to,
                                  const AscendC::LocalTensor<T>& from, uint32_t fractals,
                                  uint32_t from_stride = 1, uint32_t to_stride = 1) {
  static_assert(sizeof(T) <= 4, "the cube has no 8-byte types");
  static_assert(!kTranspose || sizeof(T) == 2, "only a 16-bit fractal transposes by itself");
  static_assert(a2::kL0ABytes / a2::kFractalBytes <= a2::kMaxRepeats,
                "a run that fits L0 must fit one instruction");
  AscendC::LoadData2DParams params;
  params.repeatTimes = fractals;
  params.srcStride = from_stride;
  params.dstGap = fractals > 1 ? to_stride - 1 : 0;
  params.ifTranspose = kTranspose;
  AscendC::LoadData(to, from, params);
}

namespace loader_detail {

// One axis of a tile: its fractals or squares, and the strides between them.
struct Axis {
  uint32_t count;
  uint32_t from;
  uint32_t to;
};

// A tile as outer.count instructions, each of which repeats inner.count times.
struct Walk {
  Axis outer;
  Axis inner;
};

__aicore__ inline bool Continues(const Axis& outer, const Axis& inner) {
  return outer.from == inner.count * inner.from && outer.to == inner.count * inner.to;
}

// Each instruction costs as much to start as 7 to 14 fractals do to move, so use the fewest.
__aicore__ inline Walk ShortestWalk(const Axis& side, const Axis& k) {
  const uint32_t all = side.count * k.count;
  if (Continues(k, side)) return {{1, 0, 0}, {all, side.from, side.to}};
  if (Continues(side, k)) return {{1, 0, 0}, {all, k.from, k.to}};
  return side.count < k.count ? Walk{side, k} : Walk{k, side};
}

template <bool kTranspose, typename T>
__aicore__ inline void LoadFractals(const AscendC::LocalTensor<T>& to,
                                    const AscendC::LocalTensor<T>& from, const Walk& walk) {
  for (uint32_t i = 0; i < walk.outer.count; ++i) {
    LoadVector<kTranspose>(to[i * walk.outer.to * kFractalElements<T>],
                           from[i * walk.outer.from * kFractalElements<T>], walk.inner.count,
                           walk.inner.from, walk.inner.to);
  }
}

// Each 32 x 32 square of bytes becomes two fractals, `half_stride` apart.
template <typename T>
__aicore__ inline void LoadByteSquares(const AscendC::LocalTensor<T>& to,
                                       const AscendC::LocalTensor<T>& from, const Walk& walk,
                                       uint32_t half_stride) {
  constexpr uint32_t kSquareElements = kLineElements<T> * kLineElements<T>;
  AscendC::LoadData2dTransposeParams params;
  params.repeatTimes = walk.inner.count;
  params.srcStride = walk.inner.from;
  params.dstGap = walk.inner.count > 1 ? walk.inner.to - 1 : 0;
  params.dstFracGap = half_stride - 1;
  for (uint32_t i = 0; i < walk.outer.count; ++i) {
    AscendC::LoadDataWithTranspose(to[i * walk.outer.to * kFractalElements<T>],
                                   from[i * walk.outer.from * kSquareElements], params);
  }
}

template <bool kTranspose, typename T>
__aicore__ inline void LoadTile(const AscendC::LocalTensor<T>& to,
                                const AscendC::LocalTensor<T>& from, uint32_t side, uint32_t k,
                                const Strides& from_strides, const Strides& to_strides) {
  static_assert(!kTranspose || sizeof(T) <= 2,
                "a 32-bit square needs two fractals side by side, which Nz and Zn keep apart");
  const Axis along_k{CeilDiv(k, kLineElements<T>), from_strides.k, to_strides.k};
  if constexpr (kTranspose && sizeof(T) == 1) {
    const Axis along_side{CeilDiv(side, kLineElements<T>), from_strides.side, 2 * to_strides.side};
    LoadByteSquares(to, from, ShortestWalk(along_side, along_k), to_strides.side);
  } else {
    const Axis along_side{CeilDiv(side, a2::kFractalLines), from_strides.side, to_strides.side};
    LoadFractals<kTranspose>(to, from, ShortestWalk(along_side, along_k));
  }
}

}  // namespace loader_detail

// Sizes count elements and are padded to whole fractals. A transposing load (A from kZn, B from
// kNz) pads the side to whole squares, so for 8-bit types it writes a multiple of 32 lines.
template <Layout kFrom, typename T>
__aicore__ inline void LoadA(const AscendC::LocalTensor<T>& to, const AscendC::LocalTensor<T>& from,
                             uint32_t m, uint32_t k, const Strides& from_strides,
                             const Strides& to_strides) {
  loader_detail::LoadTile<kFrom == Layout::kZn>(to, from, m, k, from_strides, to_strides);
}

template <Layout kFrom, typename T>
__aicore__ inline void LoadB(const AscendC::LocalTensor<T>& to, const AscendC::LocalTensor<T>& from,
                             uint32_t n, uint32_t k, const Strides& from_strides,
                             const Strides& to_strides) {
  loader_detail::LoadTile<kFrom == Layout::kNz>(to, from, n, k, from_strides, to_strides);
}

}  // namespace hans_npu
