// Mmad. The chip's order of summation is not published; this one adds along k in order.
#include <algorithm>
#include <cstring>
#include <limits>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "op_sim/core/instruction.h"
#include "op_sim/core/numbers.h"
#include "op_sim/cube/cube.h"

namespace hans_npu::sim {
namespace {

using a2::kBlockBytes;
using a2::kFractalBytes;
using a2::kFractalLines;
using a2::kSumBytes;

constexpr Wide kMaxExtent = 4095;
// Fitted to the vendor's timings of eight Mmads in a row, at two sizes.
constexpr double kIssueCycles = 8;
constexpr double kLatencyCycles = 60;
constexpr uint32_t kFloatDepthPerCycle = 4;

// A or B as `lines` rows or columns of `depth` elements, cut into blocks.
struct Operand {
  Span bytes;
  uint32_t lines;
  uint32_t depth;
  uint64_t group_stride;  // Bytes from a line to the 16th after it.
  uint64_t block_stride;  // Bytes from a block to the next one of its line.
};

int32_t Widened(int8_t value) { return value; }
using sim::Widened;

// Widens to [line / 16][depth][line % 16], and notes which lines hold an undefined bit.
template <typename T, typename Sum>
void Unpack(const Operand& operand, Sum* values, uint8_t* spoilt) {
  constexpr uint32_t kPerBlock = kBlockBytes / sizeof(T);
  for (uint32_t line = 0; line < operand.lines; ++line) {
    const uint32_t group = line / kFractalLines;
    Sum* to = values + group * operand.depth * kFractalLines + line % kFractalLines;
    Span block =
        operand.bytes + (group * operand.group_stride + line % kFractalLines * kBlockBytes);
    spoilt[line] = 0;
    for (uint32_t k = 0; k < operand.depth; k += kPerBlock, block = block + operand.block_stride) {
      const uint32_t count = std::min(kPerBlock, operand.depth - k);
      spoilt[line] |= !AllDefined(block, count * sizeof(T));
      for (uint32_t i = 0; i < count; ++i) {
        to[(k + i) * kFractalLines] = Widened(Get<T>(block.data, i));
      }
    }
  }
}

float Plus(float sum, float more) { return sum + more; }

int32_t Plus(int32_t sum, int32_t more) {
  using Limits = std::numeric_limits<int32_t>;
  return static_cast<int32_t>(
      std::clamp<int64_t>(int64_t{sum} + more, Limits::min(), Limits::max()));
}

// Adds one row of A times 16 columns of B to their 16 sums.
template <typename Sum>
void AddRow(uint8_t* sums, const Sum* row, const Sum* columns, uint32_t depth) {
  Sum products[kFractalLines] = {};
  for (uint32_t k = 0; k < depth * kFractalLines; k += kFractalLines) {
#pragma GCC unroll 16
    for (uint32_t j = 0; j < kFractalLines; ++j) products[j] += row[k] * columns[k + j];
  }
  Sum totals[kFractalLines];
  std::memcpy(totals, sums, sizeof(totals));
  for (uint32_t j = 0; j < kFractalLines; ++j) totals[j] = Plus(totals[j], products[j]);
  std::memcpy(sums, totals, sizeof(totals));
}

// Padding in A and B is ignored, and the padding of C becomes undefined.
template <typename T>
void Multiply(Instruction& op, Span c, const Operand& a, const Operand& b) {
  if (op.timing_only()) return;
  using Sum = decltype(Widened(T{}));
  const uint32_t rows = RoundUp(a.lines, kFractalLines);
  const uint32_t columns = RoundUp(b.lines, kFractalLines);
  const uint32_t depth = a.depth;
  const uint64_t value_bytes = uint64_t{rows + columns} * depth * sizeof(Sum);
  uint8_t* scratch = op.Scratch(value_bytes + rows + columns).data;
  Sum* a_values = reinterpret_cast<Sum*>(scratch);
  Sum* b_values = a_values + rows * depth;
  uint8_t* row_spoilt = scratch + value_bytes;
  uint8_t* column_spoilt = row_spoilt + rows;
  std::memset(scratch, 0, value_bytes);
  std::memset(row_spoilt, 1, rows + columns);
  Unpack<T>(a, a_values, row_spoilt);
  Unpack<T>(b, b_values, column_spoilt);

  for (uint32_t column = 0; column < columns; column += kFractalLines) {
    const uint8_t* spoilt = column_spoilt + column;
    const bool any_spoilt = std::count(spoilt, spoilt + kFractalLines, 0) != kFractalLines;
    for (uint32_t row = 0; row < rows; ++row) {
      const Span sums = c + (column * rows + row * kFractalLines) * kSumBytes;
      if (row_spoilt[row] != 0) {
        Spoil(sums, kFractalLines * kSumBytes);
        continue;
      }
      AddRow(sums.data, a_values + RoundDown(row, kFractalLines) * depth + row % kFractalLines,
             b_values + column * depth, depth);
      for (uint32_t j = 0; any_spoilt && j < kFractalLines; ++j) {
        if (spoilt[j] != 0) Spoil(sums + j * kSumBytes, kSumBytes);
      }
    }
  }
}

}  // namespace

void RunMmad(const Local& dst, const Local& a, const Local& b, const AscendC::MmadParams& params,
             Site site) {
  Instruction op("Mmad", PIPE_M, site);
  op.RequirePlace("dst", dst, Memory::kL0C, a2::kSumFractalBytes);
  op.RequirePlace("fm", a, Memory::kL0A, kFractalBytes);
  op.RequirePlace("filter", b, Memory::kL0B, kFractalBytes);
  op.RequireRange("m", params.m, 0, kMaxExtent);
  op.RequireRange("n", params.n, 0, kMaxExtent);
  op.RequireRange("k", params.k, 0, kMaxExtent);
  if (params.unitFlag != 0 || params.cmatrixSource) {
    op.Fail(Fault::kArgument, "unitFlag and cmatrixSource are not simulated");
  }
  const auto m = static_cast<uint32_t>(params.m);
  const auto n = static_cast<uint32_t>(params.n);
  const auto k = static_cast<uint32_t>(params.k);
  if (m == 0 || n == 0 || k == 0) return op.Retire(0);
  if ((m / kFractalLines) * (n / kFractalLines) >= a2::kSelfOrderingFractals) {
    op.OrderedWithinPipe();
  }

  const bool is_float = a.type == Type::kF32;
  const uint64_t m_fractals = CeilDiv(m, kFractalLines);
  const uint64_t n_fractals = CeilDiv(n, kFractalLines);
  const uint64_t k_fractals = CeilDiv(k * BytesOf(a.type), kBlockBytes);
  const uint64_t a_pitch =
      RoundUp(k_fractals, is_float && params.kDirectionAlign ? 2 : 1) * kFractalBytes;
  const uint64_t b_pitch = n_fractals * kFractalBytes;
  // A is Zz, or on the 950 Nz; but a single row is contiguous.
  const bool is_nz = op.arch() == Arch::kA950;
  const uint64_t nz_pitch = m_fractals * kFractalBytes;
  const Operand left =
      m == 1 && !(is_nz && params.disableGemv)
          ? Operand{op.Read(a, 0, k_fractals * kBlockBytes), m, k, 0, kBlockBytes}
      : is_nz ? Operand{op.Read(a, 0, k_fractals * nz_pitch), m, k, kFractalBytes, nz_pitch}
              : Operand{op.Read(a, 0, m_fractals * a_pitch), m, k, a_pitch, kFractalBytes};
  const Operand right{op.Read(b, 0, k_fractals * b_pitch), n, k, kFractalBytes, b_pitch};

  const uint64_t c_bytes = m_fractals * n_fractals * a2::kSumFractalBytes;
  if (!params.cmatrixInitVal) op.Read(dst, 0, c_bytes);
  const Span c = op.Write(dst, 0, c_bytes);
  if (params.cmatrixInitVal) Zero(c, c_bytes);
  if (a.type == Type::kI8) Multiply<int8_t>(op, c, left, right);
  if (a.type == Type::kF16) Multiply<half>(op, c, left, right);
  if (a.type == Type::kBf16) Multiply<bfloat16_t>(op, c, left, right);
  if (is_float) Multiply<float>(op, c, left, right);

  const uint64_t passes =
      k_fractals * (is_float ? kBlockBytes / sizeof(float) / kFloatDepthPerCycle : 1);
  op.Retire(kIssueCycles + static_cast<double>(m_fractals * n_fractals * passes), kLatencyCycles);
}

}  // namespace hans_npu::sim
