// Fixpipe from L0C to global memory.
#include <cstring>
#include <limits>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "op_sim/core/instruction.h"
#include "op_sim/core/machine.h"
#include "op_sim/core/numbers.h"
#include "op_sim/cube/cube.h"

namespace hans_npu::sim {
namespace {

using a2::kFractalLines;
using a2::kSumBytes;
using AscendC::FixpipeParamsV220;

constexpr Wide kMaxField = 65535;
constexpr Wide kMaxColumns = 4095;
constexpr Wide kMaxRowMajorRows = 8192;
constexpr Wide kMaxSourceMatrixStride = 512;
constexpr Wide kLineBytes = kFractalLines * kSumBytes;
// Published for 16-bit results bound for L1, and assumed for all results bound for global memory.
constexpr double kBytesPerCycle = 128;
constexpr double kStartCycles = 20;

void RequireFields(const Instruction& op, const Global& dst, const FixpipeParamsV220& params,
                   bool row_major) {
  op.RequireRange("nSize", params.nSize, 0, kMaxColumns);
  op.RequireRange("mSize", params.mSize, 0, row_major ? kMaxRowMajorRows : kMaxField);
  op.RequireRange("srcStride", params.srcStride, 0, kMaxField);
  op.RequireRange("dstStride", params.dstStride, 1, std::numeric_limits<uint32_t>::max());
  op.RequireRange("ndNum", params.ndNum, 0, row_major ? kMaxField : 1);
  op.RequireRange("srcNdStride", params.srcNdStride, 0, kMaxSourceMatrixStride);
  op.RequireRange("dstNdStride", params.dstNdStride, 0, kMaxField);
  if (params.unitFlag != 0) op.Fail(Fault::kArgument, "unitFlag is not simulated");

  const QuantMode_t needed =
      dst.type == Type::kF16 ? F322F16 : (dst.type == Type::kBf16 ? F322BF16 : NoQuant);
  if (params.quantPre != needed) op.Fail(Fault::kArgument, "quantPre does not match dst's type");
  if (!row_major) {
    const uint64_t address = op.core().machine().memory.Locate(op, dst, 0, 0).address;
    if (params.nSize % kFractalLines != 0 || address % a2::kBlockBytes != 0) {
      op.Fail(Fault::kAlignment, "Nz output needs whole fractals of columns, and dst on a block");
    }
  }
  const bool overlaps = row_major ? params.mSize > 1 && params.dstStride < params.nSize
                                  : params.nSize > kFractalLines &&
                                        params.dstStride * a2::kBlockBytes <
                                            params.mSize * kFractalLines * BytesOf(dst.type);
  if (overlaps) op.Fail(Fault::kOverlap, "dstStride is too short, so the output overlaps itself");
}

uint32_t Convert(uint32_t sum, Type type, bool relu) {
  if (relu && static_cast<int32_t>(sum) < 0) return 0;
  if (type == Type::kF16) return Narrowed<half>(FromRawBits<float>(sum)).bits;
  if (type == Type::kBf16) return Narrowed<bfloat16_t>(FromRawBits<float>(sum)).bits;
  return sum;
}

void ConvertLine(Span to, Span sums, Wide count, Type type, bool relu) {
  const uint32_t element = BytesOf(type);
  Zero(to, count * element);
  for (Wide i = 0; i < count; ++i) {
    uint32_t bits;
    std::memcpy(&bits, sums.data + i * kSumBytes, kSumBytes);
    bits = Convert(bits, type, relu);
    std::memcpy(to.data + i * element, &bits, element);
    if (!AllDefined(sums + i * kSumBytes, kSumBytes)) Spoil(to + i * element, element);
  }
}

}  // namespace

void RunFixpipe(const Global& dst, const Local& src, const FixpipeParamsV220& params,
                AscendC::CO2Layout layout, Site site) {
  Instruction op("Fixpipe", PIPE_FIX, site);
  const bool row_major = layout == AscendC::CO2Layout::ROW_MAJOR;
  op.RequirePlace("src", src, Memory::kL0C, kLineBytes);
  RequireFields(op, dst, params, row_major);
  const Wide m = params.mSize;
  const Wide n = params.nSize;
  const Wide element = BytesOf(dst.type);
  if (m * n == 0) return op.Retire(0);
  if (m * n * kSumBytes > CapacityOf(Memory::kL0C, op.arch()))
    op.Fail(Fault::kOverrun, "the matrix exceeds L0C");

  // A burst is a row, or for Nz output a column of fractals.
  const Wide bursts = row_major ? m : n / kFractalLines;
  const Wide burst_bytes = m * n * element / bursts;
  const Wide pitch = params.dstStride * (row_major ? element : a2::kBlockBytes);
  const Span result = op.Scratch(m * n * element);
  for (Wide matrix = 0; matrix < params.ndNum; ++matrix) {
    const Wide start = matrix * params.srcNdStride * a2::kSumFractalBytes;
    for (Wide column = 0; column < n; column += kFractalLines) {
      const Span sums = op.Read(src, start + column * params.srcStride * kSumBytes, m * kLineBytes);
      for (Wide row = 0; row < m && !op.timing_only(); ++row) {
        const Wide place = row_major ? row * n + column : column * m + row * kFractalLines;
        ConvertLine(result + place * element, sums + row * kLineBytes,
                    Lesser<Wide>(kFractalLines, n - column), dst.type, params.reluEn);
      }
    }
    for (Wide burst = 0; burst < bursts; ++burst) {
      op.Store(dst, matrix * params.dstNdStride * element + burst * pitch,
               result + burst * burst_bytes, burst_bytes);
    }
  }
  op.Retire(kStartCycles + static_cast<double>(params.ndNum * m * n * element) / kBytesPerCycle);
}

}  // namespace hans_npu::sim
