// The instructions that bring operands into L1, L0A and L0B.
#include <bitset>
#include <cstring>

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "op_sim/core/machine.h"
#include "op_sim/cube/cube.h"

namespace hans_npu::sim {
namespace {

using a2::kBlockBytes;
using a2::kFractalBytes;
using a2::kFractalLines;

constexpr Wide kMaxField = 65535;
constexpr Wide kMaxNzExtent = 16384;

// Writes whole blocks, and faults if the instruction writes one twice: the chip keeps no order.
class Destination {
 public:
  Destination(Instruction& op, const Local& tensor) : op_(op), tensor_(tensor) {}

  Span Write(uint64_t offset, uint64_t bytes) {
    const Span span = op_.Write(tensor_, offset, bytes);
    for (uint64_t block = offset / kBlockBytes; block < (offset + bytes) / kBlockBytes; ++block) {
      if (written_[block]) {
        op_.Fail(Fault::kOverlap, "writes byte %llu of dst twice",
                 static_cast<unsigned long long>(block) * kBlockBytes);
      }
      written_[block] = true;
    }
    return span;
  }

 private:
  Instruction& op_;
  const Local& tensor_;
  std::bitset<a950::kL1Bytes / kBlockBytes> written_;
};

void RequireInL0(const Instruction& op, const Local& dst) {
  op.RequirePlace("dst", dst, dst.memory == Memory::kL0B ? Memory::kL0B : Memory::kL0A,
                  kFractalBytes);
}

template <typename Params>
void RequireLoadFields(const Instruction& op, const Params& params) {
  op.RequireRange("startIndex", params.startIndex, 0, kMaxField);
  op.RequireRange("repeatTimes", params.repeatTimes, 0, a2::kMaxRepeats);
  op.RequireRange("srcStride", params.srcStride, 0, kMaxField);
  op.RequireRange("dstGap", params.dstGap, 0, kMaxField);
  op.RequireRange("addrMode", params.addrMode, 0, 0);
}

double L0LoadCycles(const Instruction& op, const Local& dst, Wide fractals) {
  const double rate = dst.memory == Memory::kL0A ? a2::kL0ABytesPerCycle
                                                 : op.core().machine().rates.l0b_bytes_per_cycle;
  return a2::kL0LoadStartCycles + static_cast<double>(fractals * kFractalBytes) / rate;
}

// A square of elements, held in fractals. Those of bytes lie one above the other, and those of
// 32-bit elements side by side.
template <uint32_t kElementBytes>
struct Square {
  static constexpr uint32_t kLine = kBlockBytes / kElementBytes;
  static constexpr uint32_t kEdge = Greater(kLine, kFractalLines);

  static constexpr uint32_t Offset(uint32_t row, uint32_t column) {
    return (column / kLine * kEdge + row) * kBlockBytes + column % kLine * kElementBytes;
  }

  static void Transpose(uint8_t* to, const uint8_t* from) {
    for (uint32_t row = 0; row < kEdge; ++row) {
      for (uint32_t column = 0; column < kEdge; ++column) {
        std::memcpy(to + Offset(row, column), from + Offset(column, row), kElementBytes);
      }
    }
  }
};

void TransposeSquare(Span to, Span from, uint32_t element_bytes) {
  const auto transpose = element_bytes == 1   ? Square<1>::Transpose
                         : element_bytes == 2 ? Square<2>::Transpose
                                              : Square<4>::Transpose;
  transpose(to.data, from.data);
  transpose(to.undefined, from.undefined);
}

}  // namespace

void RunNd2Nz(const Local& dst, const Global& src, const AscendC::Nd2NzParams& params, Site site) {
  Instruction op("DataCopy", PIPE_MTE2, site);
  op.RequirePlace("dst", dst, Memory::kL1, kBlockBytes);
  op.RequireRange("ndNum", params.ndNum, 0, a2::kMaxBursts);
  op.RequireRange("nValue", params.nValue, 0, kMaxNzExtent);
  op.RequireRange("dValue", params.dValue, 0, kMaxField);
  op.RequireRange("srcNdMatrixStride", params.srcNdMatrixStride, 0, kMaxField);
  op.RequireRange("srcDValue", params.srcDValue, 1, a2::kMaxNd2NzPitch);
  op.RequireRange("dstNzC0Stride", params.dstNzC0Stride, 1, kMaxNzExtent);
  op.RequireRange("dstNzNStride", params.dstNzNStride, 1, kMaxNzExtent);
  op.RequireRange("dstNzMatrixStride", params.dstNzMatrixStride, 0, kMaxNzExtent);
  const Wide element = BytesOf(dst.type);
  if (params.ndNum > 1 && params.dstNzMatrixStride * element % kBlockBytes != 0) {
    op.Fail(Fault::kAlignment, "dstNzMatrixStride is not a whole number of blocks");
  }
  const Wide row_bytes = params.dValue * element;
  const Wide padded = RoundUp(row_bytes, kBlockBytes);
  if (params.nValue * padded > a950::kL1Bytes) op.Fail(Fault::kOverrun, "the matrix exceeds L1");

  Destination to(op, dst);
  const Span rows = op.Scratch(params.nValue * padded);
  const Wide run = params.dstNzNStride == 1 ? params.nValue : 1;
  for (Wide matrix = 0; matrix < params.ndNum && row_bytes > 0; ++matrix) {
    for (Wide row = 0; row < params.nValue; ++row) {
      const Wide first = matrix * params.srcNdMatrixStride + row * params.srcDValue;
      op.Load(rows + row * padded, src, first * element, row_bytes);
      Zero(rows + (row * padded + row_bytes), padded - row_bytes);
    }
    for (Wide column = 0; column < padded / kBlockBytes && !op.timing_only(); ++column) {
      for (Wide row = 0; row < params.nValue; row += run) {
        const Wide block = column * params.dstNzC0Stride + row * params.dstNzNStride;
        const Span lines = to.Write(
            matrix * params.dstNzMatrixStride * element + block * kBlockBytes, run * kBlockBytes);
        for (Wide line = 0; line < run; ++line) {
          Move(lines + line * kBlockBytes, rows + ((row + line) * padded + column * kBlockBytes),
               kBlockBytes);
        }
      }
    }
  }
  op.Retire(0);
}

void RunLoadData(const Local& dst, const Local& src, const AscendC::LoadData2DParams& params,
                 Site site) {
  Instruction op("LoadData", PIPE_MTE1, site);
  RequireInL0(op, dst);
  op.RequirePlace("src", src, Memory::kL1, kBlockBytes);
  RequireLoadFields(op, params);
  op.RequireRange("sid", params.sid, 0, 0);
  if (params.ifTranspose && BytesOf(dst.type) != 2) {
    op.Fail(Fault::kArgument, "ifTranspose needs a 16-bit type");
  }
  for (Wide step = 0; step < params.repeatTimes; ++step) {
    const Span from =
        op.Read(src, (params.startIndex + step * params.srcStride) * kFractalBytes, kFractalBytes);
    const Span to = op.Write(dst, step * (1 + params.dstGap) * kFractalBytes, kFractalBytes);
    if (params.ifTranspose) {
      TransposeSquare(to, from, BytesOf(dst.type));
    } else if (!op.timing_only()) {
      Move(to, from, kFractalBytes);
    }
  }
  op.Retire(L0LoadCycles(op, dst, params.repeatTimes));
}

void RunLoadData(const Local& dst, const Global& src, const AscendC::LoadData2DParams& params,
                 Site site) {
  Instruction op("LoadData", PIPE_MTE2, site);
  if (dst.memory == Memory::kL1) {
    op.RequirePlace("dst", dst, Memory::kL1, kBlockBytes);
  } else {
    if (op.arch() == Arch::kA950) op.Fail(Fault::kArgument, "the 950 fills L0 only from L1");
    RequireInL0(op, dst);
  }
  RequireLoadFields(op, params);
  op.RequireRange("sid", params.sid, 0, 0);
  if (params.ifTranspose) op.Fail(Fault::kArgument, "ifTranspose needs a source in L1");
  for (Wide step = 0; step < params.repeatTimes; ++step) {
    op.Load(op.Write(dst, step * (1 + params.dstGap) * kFractalBytes, kFractalBytes), src,
            (params.startIndex + step * params.srcStride) * kFractalBytes, kFractalBytes);
  }
  op.Retire(0);
}

// The chip can fill L0A and L0B too, which is not simulated. Its rate is assumed to be L0B's.
void RunFill(const Local& dst, const AscendC::InitConstValueParams<uint64_t>& params, Site site) {
  constexpr Wide kMaxFillField = 32767;
  Instruction op("InitConstValue", PIPE_MTE2, site);
  op.RequirePlace("dst", dst, Memory::kL1, kBlockBytes);
  op.RequireRange("repeatTimes", params.repeatTimes, 0, kMaxFillField);
  op.RequireRange("blockNum", params.blockNum, 0, kMaxFillField);
  op.RequireRange("dstGap", params.dstGap, 0, kMaxFillField);
  const Wide bytes = params.blockNum * kBlockBytes;
  const Wide element = BytesOf(dst.type);
  for (Wide repeat = 0; repeat < params.repeatTimes && bytes > 0; ++repeat) {
    const Span to = op.Write(dst, repeat * (bytes + params.dstGap * kBlockBytes), bytes);
    Zero(to, bytes);
    for (Wide at = 0; at < bytes; at += element) {
      std::memcpy(to.data + at, &params.initValue, element);
    }
  }
  op.Retire(a2::kL0LoadStartCycles +
            static_cast<double>(params.repeatTimes * bytes) / a2::kL0BBytesPerCycle);
}

void RunLoadData(const Local& dst, const Local& src, const AscendC::LoadData2DParamsV2& params,
                 Site site) {
  Instruction op("LoadData", PIPE_MTE1, site);
  if (op.arch() == Arch::kA2) op.Fail(Fault::kArgument, "only the 950 takes LoadData2DParamsV2");
  RequireInL0(op, dst);
  op.RequirePlace("src", src, Memory::kL1, kBlockBytes);
  op.RequireRange("mStartPosition", params.mStartPosition, 0, kMaxField);
  op.RequireRange("kStartPosition", params.kStartPosition, 0, kMaxField);
  op.RequireRange("mStep", params.mStep, 0, a2::kMaxRepeats);
  op.RequireRange("kStep", params.kStep, 0, a2::kMaxRepeats);
  op.RequireRange("srcStride", params.srcStride, 0, INT16_MAX);
  op.RequireRange("dstStride", params.dstStride, 0, kMaxField);
  // It transposes squares, each this many fractals high and wide.
  const uint32_t element = BytesOf(dst.type);
  const Wide high = params.ifTranspose && element == 1 ? 2 : 1;
  const Wide wide = params.ifTranspose && element == 4 ? 2 : 1;
  if (params.mStep % high != 0 || params.kStep % wide != 0)
    op.Fail(Fault::kArgument, "transposing this type needs an even %s",
            high == 2 ? "mStep" : "kStep");

  Destination to(op, dst);
  const Span square = op.Scratch(4 * kFractalBytes), transposed = square + 2 * kFractalBytes;
  for (Wide k = 0; k < params.kStep; k += wide) {
    for (Wide m = 0; m < params.mStep; m += high) {
      for (Wide i = 0; i < high * wide; ++i) {
        const Wide place = (params.kStartPosition + k + i % wide) * params.srcStride +
                           params.mStartPosition + m + i % high;
        Move(square + i * kFractalBytes, op.Read(src, place * kFractalBytes, kFractalBytes),
             kFractalBytes);
      }
      if (params.ifTranspose) TransposeSquare(transposed, square, element);
      for (Wide i = 0; i < high * wide; ++i) {
        const Wide place = params.ifTranspose ? (m / high * wide + i % wide) * params.dstStride +
                                                    k / wide * high + i % high
                                              : k * params.dstStride + m;
        Move(to.Write(place * kFractalBytes, kFractalBytes),
             (params.ifTranspose ? transposed : square) + i * kFractalBytes, kFractalBytes);
      }
    }
  }
  op.Retire(L0LoadCycles(op, dst, params.mStep * params.kStep));
}

void RunLoadDataWithTranspose(const Local& dst, const Local& src,
                              const AscendC::LoadData2dTransposeParams& params, Site site) {
  Instruction op("LoadDataWithTranspose", PIPE_MTE1, site);
  if (op.arch() == Arch::kA950 && dst.memory == Memory::kL0A)
    op.Fail(Fault::kArgument, "the 950 has it only for L0B");
  RequireInL0(op, dst);
  op.RequirePlace("src", src, Memory::kL1, kBlockBytes);
  RequireLoadFields(op, params);
  op.RequireRange("dstFracGap", params.dstFracGap, 0, kMaxField);
  const Wide fractals = BytesOf(dst.type) == 2 ? 1 : 2;
  const Wide square_bytes = fractals * kFractalBytes;

  Destination to(op, dst);
  const Span square = op.Scratch(square_bytes);
  for (Wide step = 0; step < params.repeatTimes; ++step) {
    const Wide source = params.startIndex + step * params.srcStride;
    TransposeSquare(square, op.Read(src, source * square_bytes, square_bytes), BytesOf(dst.type));
    for (Wide fractal = 0; fractal < fractals; ++fractal) {
      const Wide place = step * (1 + params.dstGap) + fractal * (1 + params.dstFracGap);
      Move(to.Write(place * kFractalBytes, kFractalBytes), square + fractal * kFractalBytes,
           kFractalBytes);
    }
  }
  op.Retire(L0LoadCycles(op, dst, params.repeatTimes * fractals));
}

}  // namespace hans_npu::sim
