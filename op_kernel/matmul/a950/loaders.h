// Loaders from L1 into L0A and L0B on an Ascend 950. Both hold an operand as Nz of side x k, and
// one instruction moves any rectangle of fractals there, transposing it if asked.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "kernel_operator.h"
#include "op_kernel/matmul/fractals.h"

namespace hans_npu::on_a950 {

// In lines, from the start of one column of blocks to the start of the next: multiples of 16.
struct Heights {
  uint32_t from;
  uint32_t to;
};

// Moves `rows` x `columns` elements of an Nz matrix. A transposing load moves whole squares, which
// are 32 x 32 for 8-bit types and 16 x 16 for the others.
template <bool kTranspose, typename T>
__aicore__ inline void LoadMatrix(const AscendC::LocalTensor<T>& to,
                                  const AscendC::LocalTensor<T>& from, uint32_t rows,
                                  uint32_t columns, const Heights& heights) {
  static_assert(sizeof(T) <= 4, "the cube has no 8-byte types");
  static_assert(a2::kL0ABytes / a2::kFractalBytes <= a2::kMaxRepeats,
                "a tile that fits L0 must fit one instruction");
  constexpr uint32_t kEdge = kTranspose ? Greater(kLineElements<T>, a2::kFractalLines) : 1;
  AscendC::LoadData2DParamsV2 params;
  params.mStep = CeilDiv(RoundUp(rows, kEdge), a2::kFractalLines);
  params.kStep = CeilDiv(RoundUp(columns, kEdge), kLineElements<T>);
  params.srcStride = heights.from / a2::kFractalLines;
  params.dstStride = heights.to / a2::kFractalLines;
  params.ifTranspose = kTranspose;
  AscendC::LoadData(to, from, params);
}

// With m = 1, A is its k elements, contiguous.
template <typename T>
__aicore__ inline void LoadVector(const AscendC::LocalTensor<T>& to,
                                  const AscendC::LocalTensor<T>& from, uint32_t k) {
  LoadMatrix<false>(to, from, a2::kFractalLines, CeilDiv(k, a2::kFractalLines),
                    {a2::kFractalLines, a2::kFractalLines});
}

template <Layout kFrom, typename T>
__aicore__ inline void LoadA(const AscendC::LocalTensor<T>& to, const AscendC::LocalTensor<T>& from,
                             uint32_t m, uint32_t k, const Heights& heights) {
  constexpr bool kTranspose = kFrom == Layout::kZn;
  LoadMatrix<kTranspose>(to, from, kTranspose ? k : m, kTranspose ? m : k, heights);
}

template <Layout kFrom, typename T>
__aicore__ inline void LoadB(const AscendC::LocalTensor<T>& to, const AscendC::LocalTensor<T>& from,
                             uint32_t n, uint32_t k, const Heights& heights) {
  LoadA<kFrom == Layout::kNz ? Layout::kZn : Layout::kNz>(to, from, n, k, heights);
}

}  // namespace hans_npu::on_a950
