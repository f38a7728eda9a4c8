// The moves of a tile that are the same on both chips: global memory to L1, Mmad, and L0C to global
// memory. None of them waits for another pipe; the kernel orders them.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "kernel_operator.h"
#include "op_kernel/matmul/fractals.h"

namespace hans_npu::matmul {

// Copies a row-major block into Nz, with `height` lines from one column of blocks to the next.
template <typename T>
__aicore__ inline void CopyToNz(const AscendC::LocalTensor<T>& to,
                                const AscendC::GlobalTensor<T>& from, uint32_t rows,
                                uint32_t columns, uint64_t pitch, uint32_t height) {
  // A pitch too long for its field leaves one row to each instruction.
  const bool together = pitch <= a2::kMaxNd2NzPitch;
  AscendC::Nd2NzParams params;
  params.ndNum = 1;
  params.nValue = together ? rows : 1;
  params.dValue = columns;
  params.srcDValue = together ? static_cast<uint32_t>(pitch) : columns;
  params.dstNzC0Stride = height;
  params.dstNzNStride = 1;
  for (uint32_t row = 0; row < (together ? 1 : rows); ++row) {
    AscendC::DataCopy(to[row * kLineElements<T>], from[row * pitch], params);
  }
}

// One operand's part of a chunk, as it lies in L1. Stored as side x k, it is one Nz matrix. Stored
// as k x side, it is one for each step, which lets A reach L0A in a single load.
template <typename T>
struct Panel {
  uint32_t side;
  uint32_t depth;
  uint32_t step_k;
  bool k_contiguous;
  bool is_vector;  // A single row of A, kept contiguous, which is how Mmad reads it when m = 1.

  __aicore__ static inline Panel OfA(uint32_t side, uint32_t depth, uint32_t step_k,
                                     bool k_contiguous) {
    return {side, depth, step_k, k_contiguous, k_contiguous && side == 1};
  }

  // The side as Mmad must be told it. Nd2Nz pads a transposed side with zeros.
  __aicore__ inline uint32_t MmadSide() const {
    return k_contiguous ? side : RoundUp(side, kLineElements<T>);
  }

  // The elements of L1 that each unit of k takes.
  __aicore__ inline uint32_t PaddedSide() const {
    return is_vector ? 1 : RoundUp(MmadSide(), a2::kFractalLines);
  }
};

template <typename T>
__aicore__ inline void FetchPanel(const AscendC::LocalTensor<T>& to, const Panel<T>& panel,
                                  const AscendC::GlobalTensor<T>& matrix, uint64_t side_begin,
                                  uint64_t whole_side, uint64_t k_begin, uint64_t whole_k) {
  if (panel.k_contiguous) {
    CopyToNz(to, matrix[side_begin * whole_k + k_begin], panel.side, panel.depth, whole_k,
             panel.PaddedSide());
    return;
  }
  for (uint32_t k = 0; k < panel.depth; k += panel.step_k) {
    const uint32_t depth = Lesser(panel.step_k, panel.depth - k);
    CopyToNz(to[k * panel.PaddedSide()], matrix[(k_begin + k) * whole_side + side_begin], depth,
             panel.side, whole_side, RoundUp(depth, kLineElements<T>));
  }
}

// Gives every element of a panel that is at most one block deep these bits.
template <typename T>
__aicore__ inline void FillPanel(const AscendC::LocalTensor<T>& to, const Panel<T>& panel,
                                 uint16_t bits) {
  static_assert(sizeof(T) == sizeof(bits));
  AscendC::InitConstValueParams<uint16_t> params;
  params.repeatTimes = 1;
  params.blockNum = panel.PaddedSide();
  params.initValue = bits;
  AscendC::InitConstValue(to.template ReinterpretCast<uint16_t>(), params);
}

template <typename Sum, typename T>
__aicore__ inline void Accumulate(const AscendC::LocalTensor<Sum>& sums,
                                  const AscendC::LocalTensor<T>& a,
                                  const AscendC::LocalTensor<T>& b, uint32_t m, uint32_t n,
                                  uint32_t k, bool from_zero) {
  const uint32_t fractals = (m / a2::kFractalLines) * (n / a2::kFractalLines);
  if (!from_zero && fractals < a2::kSelfOrderingFractals) AscendC::PipeBarrier<PIPE_M>();
  AscendC::MmadParams params;
  params.m = m;
  params.n = n;
  params.k = k;
  params.cmatrixInitVal = from_zero;
  AscendC::Mmad(sums, a, b, params);
}

// Writes m x n sums row by row, rounding them to nearest even if Result is narrower. `mmad_m` is
// the m that Mmad was told.
template <typename Result, typename Sum>
__aicore__ inline void StoreSums(const AscendC::GlobalTensor<Result>& to,
                                 const AscendC::LocalTensor<Sum>& sums, uint32_t m, uint32_t n,
                                 uint32_t mmad_m, uint32_t pitch) {
  AscendC::FixpipeParamsV220 params;
  params.mSize = m;
  params.nSize = n;
  params.srcStride = RoundUp(mmad_m, a2::kFractalLines);
  params.dstStride = pitch;
  params.deqScalar = 0;
  if constexpr (AscendC::IsSameType<Result, half>::value) params.quantPre = QuantMode_t::F322F16;
  if constexpr (AscendC::IsSameType<Result, bfloat16_t>::value) {
    params.quantPre = QuantMode_t::F322BF16;
  }
  AscendC::Fixpipe(to, sums, params);
}

}  // namespace hans_npu::matmul
