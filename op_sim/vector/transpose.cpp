#include "hans_npu/integer.h"
#include "op_sim/api/rearrange.h"
#include "op_sim/core/machine.h"
#include "op_sim/vector/lanes.h"

namespace hans_npu::sim {
namespace {

constexpr uint32_t kRows = AscendC::NCHW_CONV_ADDR_LIST_SIZE;
constexpr uint32_t kTileBytes = kRows * a2::kBlockBytes;
constexpr double kTileCycles = cost::kRepeat * kTileBytes / a2::kRepeatBytes;

void TransposeMatrix(Span to, Span from, uint64_t rows, uint64_t columns, uint32_t element) {
  const auto transpose = [&](auto bits) {
    for (uint64_t row = 0; row < rows; ++row) {
      for (uint64_t column = 0; column < columns; ++column)
        CopyLane<decltype(bits)>(to, column * rows + row, from, row * columns + column);
    }
  };
  element == 1   ? transpose(uint8_t{})
  : element == 2 ? transpose(uint16_t{})
                 : transpose(uint32_t{});
}

// A group of banks serves one block a cycle. The manual spares no block that is listed again.
double CyclesToReach(const BlockList& blocks) {
  uint32_t in_group[cost::kBankGroups] = {};
  uint32_t worst = 0;
  for (const Local& block : blocks)
    worst = std::max(worst, ++in_group[block.address / a2::kBlockBytes % cost::kBankGroups]);
  return worst;
}

}  // namespace

void TransposeTile(const Local& to, const Local& from, Site site) {
  Instruction op("Transpose", PIPE_V, site);
  op.RequirePlace("dst", to, Memory::kUb, a2::kBlockBytes);
  op.RequirePlace("src", from, Memory::kUb, a2::kBlockBytes);
  if (BitsOf(to.type) != 16) op.Fail(Fault::kArgument, "a 16 by 16 tile has 16-bit elements");
  if (to.address != from.address)
    CheckDisjoint(op, "dst and src", to.address, kTileBytes, from.address, kTileBytes);
  const Span tile = op.Scratch(kTileBytes);
  TransposeMatrix(tile, op.Read(from, 0, kTileBytes), kRows, kRows, 2);
  Move(op.Write(to, 0, kTileBytes), tile, kTileBytes);
  op.Retire(cost::kVectorStart + kTileCycles, cost::kVectorLatency);
}

void TransposeImages(const Local& to, const Local& from, const Local& scratch,
                     const AscendC::TransposeParamsExt& params, Site site) {
  using AscendC::TransposeType;
  if (params.transposeType == TransposeType::TRANSPOSE_ND2ND_B16)
    return TransposeTile(to, from, site);
  Instruction op("Transpose", PIPE_V, site);
  op.RequirePlace("dst", to, Memory::kUb, a2::kBlockBytes);
  op.RequirePlace("src", from, Memory::kUb, a2::kBlockBytes);
  op.RequirePlace("sharedTmpBuffer", scratch, Memory::kUb, a2::kBlockBytes);
  op.RequireRange("nSize", params.nSize, 0, kMax16);
  op.RequireRange("cSize", params.cSize, 0, a2::kMaxBursts);
  op.RequireRange("hSize", params.hSize, 0, kMax16);
  op.RequireRange("wSize", params.wSize, 0, kMax16);
  const uint32_t element = BytesOf(to.type);
  const uint64_t pixels = params.hSize * params.wSize;
  if (pixels * element % a2::kBlockBytes != 0)
    op.Fail(Fault::kAlignment, "hSize * wSize elements are not whole blocks");
  const uint64_t image = params.cSize * pixels * element;
  const bool to_nhwc = params.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC;
  CheckDisjoint(op, "dst and src", to.address, params.nSize * image, from.address,
                params.nSize * image);
  const uint64_t work_bytes =
      (to_nhwc ? params.cSize + 2 : 2 * params.cSize + 1) * (element == 1 ? 2 : 1) * kTileBytes;
  Spoil(op.Write(scratch, 0, work_bytes), work_bytes);
  for (Wide n = 0; n < params.nSize; ++n) {
    const Span source = op.Read(from, n * image, image);
    TransposeMatrix(op.Write(to, n * image, image), source, to_nhwc ? params.cSize : pixels,
                    to_nhwc ? pixels : params.cSize, element);
  }
  // The library takes two transposing passes and a copy.
  op.Retire(cost::kVectorStart + 3 * kTileCycles * CeilDiv(params.nSize * image, kTileBytes),
            3 * cost::kVectorLatency);
}

void TransposeBlocks(const BlockList& to, const BlockList& from,
                     const AscendC::TransDataTo5HDParams& params, Site site) {
  Instruction op("TransDataTo5HD", PIPE_V, site);
  op.RequireRange("repeatTimes", params.repeatTimes, 0, a2::kMaxRepeats);
  op.RequireRange("dstRepStride", params.dstRepStride, 0, kMax16);
  op.RequireRange("srcRepStride", params.srcRepStride, 0, kMax16);
  for (uint32_t i = 0; i < kRows; ++i) {
    op.RequirePlace("an entry of dstList", to[i], Memory::kUb, a2::kBlockBytes);
    op.RequirePlace("an entry of srcList", from[i], Memory::kUb, a2::kBlockBytes);
  }
  const auto lacks_room = [&](const BlockList& list, Wide stride) {
    const uint64_t bytes = (params.repeatTimes * stride + 1) * a2::kBlockBytes;
    return std::any_of(list, list + kRows,
                       [&](const Local& entry) { return entry.address + bytes > entry.end; });
  };
  if (lacks_room(to, params.dstRepStride) || lacks_room(from, params.srcRepStride)) {
    op.core().Complain(false, Fault::kOverrun, op.core().index, op.stamp(),
                       "CANN's CPU mode wants room for one more repeat in each listed tensor");
  }
  const uint32_t element = BytesOf(to[0].type);
  const uint32_t row_bytes = element == 1 ? a2::kBlockBytes / 2 : a2::kBlockBytes;
  const uint64_t to_half = element == 1 && params.dstHighHalf ? row_bytes : 0;
  const uint64_t from_half = element == 1 && params.srcHighHalf ? row_bytes : 0;
  const Span rows = op.Scratch(2 * kTileBytes);
  const Span columns = rows + kTileBytes;
  LocalMemory& ub = op.core().MemoryOf(Memory::kUb);
  for (Wide repeat = 0; repeat < params.repeatTimes; ++repeat) {
    const uint64_t step = (params.repeatTimes == 1 ? 1 : repeat) * a2::kBlockBytes;
    for (uint32_t i = 0; i < kRows; ++i) {
      const uint64_t offset = step * params.srcRepStride + from_half;
      Move(rows + i * row_bytes, op.Read(from[i], offset, row_bytes), row_bytes);
      if (ub.LastWrite(from[i].address + offset) == op.stamp())
        op.Object(Fault::kOverlap, "a repeat reads what an earlier one wrote");
    }
    TransposeMatrix(columns, rows, kRows, row_bytes / element, element);
    for (uint32_t i = 0; i < kRows; ++i)
      Move(op.Write(to[i], step * params.dstRepStride + to_half, row_bytes),
           columns + i * row_bytes, row_bytes);
  }
  const double cycles =
      params.repeatTimes * std::max({kTileCycles, CyclesToReach(to), CyclesToReach(from)});
  op.core().machine().journal[op.stamp()].conflict_cycles +=
      cycles - params.repeatTimes * kTileCycles;
  op.core().pipes.SpendScalar(2 * kRows * cost::kListedAddress);
  op.Retire(cost::kVectorStart + cycles, cost::kVectorLatency);
}

}  // namespace hans_npu::sim
