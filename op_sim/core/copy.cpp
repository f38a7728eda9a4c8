#include "op_sim/api/copy.h"

#include <cinttypes>
#include <cstring>

#include "hans_npu/integer.h"
#include "op_sim/core/cost.h"
#include "op_sim/core/machine.h"

namespace hans_npu::sim {
namespace {

using AscendC::DataCopyMVType;

constexpr Wide kMax16 = 0xFFFF;
constexpr Wide kMax32 = 0xFFFFFFFF;
constexpr Wide kMaxGlobalLoopStride = (Wide{1} << 40) - 1;
constexpr Wide kMaxExtBurstBytes = (1 << 21) - 1;

bool IsPadded(const Bursts& bursts) {
  return bursts.form == Bursts::kBytes || bursts.form == Bursts::kBytesExt;
}
const char* CallOf(const Bursts& bursts) { return IsPadded(bursts) ? "DataCopyPad" : "DataCopy"; }

// Checks the fields, and returns the bytes in a burst.
uint64_t BurstBytes(const Instruction& op, const Bursts& bursts, Type type) {
  const bool extended = bursts.form == Bursts::kBytesExt;
  if (bursts.is_compact && op.arch() == Arch::kA2)
    op.Fail(Fault::kArgument, "only the 950 has PaddingMode::Compact");
  op.RequireRange("blockCount", bursts.count, 0, a2::kMaxBursts);
  op.RequireRange("srcStride", bursts.source_gap, 0, extended ? kMax32 : kMax16);
  op.RequireRange("dstStride", bursts.destination_gap, 0, extended ? kMax32 : kMax16);
  if (bursts.form == Bursts::kElements) {
    const uint64_t bytes = bursts.length * BitsOf(type) / 8;
    if (bytes % a2::kBlockBytes != 0) {
      op.Object(Fault::kAlignment,
                "%" PRIu64
                " bytes are not whole blocks, and the chip drops the rest; use DataCopyPad",
                bytes);
    }
    op.RequireRange("the count in blocks", bytes / a2::kBlockBytes, 0, kMax16);
    return RoundDown(bytes, a2::kBlockBytes);
  }
  op.RequireRange("blockLen", bursts.length, 0, extended ? kMaxExtBurstBytes : kMax16);
  if (bursts.form == Bursts::kBlocks) return bursts.length * a2::kBlockBytes;
  if (bursts.length * 8 % BitsOf(type) != 0) {
    op.Object(Fault::kAlignment, "blockLen %" PRId64 " is not whole elements of %u bytes",
              bursts.length, BytesOf(type));
  }
  return bursts.length;
}

void CheckEnds(const Instruction& op, const Bursts& bursts, const char* operand, const Local& local,
               const Global& global) {
  const bool is_l1 = local.memory == Memory::kL1 && !IsPadded(bursts);
  op.RequirePlace(operand, local, is_l1 ? Memory::kL1 : Memory::kUb, a2::kBlockBytes);
  if (!IsPadded(bursts) && global.address * 8 % BitsOf(global.type) != 0) {
    op.Fail(Fault::kAlignment, "its global address is not a multiple of the element size, %u",
            BytesOf(global.type));
  }
}

uint64_t GlobalGapBytes(const Bursts& bursts, Wide gap) {
  return IsPadded(bursts) ? gap : gap * a2::kBlockBytes;
}

void Pad(const Instruction& op, Span row, uint64_t left, uint64_t bytes, uint64_t row_bytes,
         Type type, const Padding& padding) {
  const uint32_t element = std::max(BytesOf(type), 1U);
  std::optional<uint64_t> value;
  if (padding.leftPadding + padding.rightPadding > 0) {
    value = padding.isPad ? padding.paddingValue : op.core().registers.pad_bits;
  } else if (op.core().lenient()) {  // What the documentation says the filler is.
    value = 0;
    std::memcpy(&*value, row.data, element);
  }
  for (const auto& [begin, end] :
       {std::pair{uint64_t{0}, left}, std::pair{left + bytes, row_bytes}}) {
    Spoil(row + begin, end - begin);
    for (uint64_t at = begin; value && at < end; ++at) {
      row.data[at] = *value >> (at % element * 8);
      row.undefined[at] = 0;
    }
  }
}

// Calls copy(source offset, destination offset): once, or for each turn of the loop mode.
template <typename Copy>
void ForEachTurn(const Instruction& op, DataCopyMVType way, Copy copy) {
  const Registers& registers = op.core().registers;
  if (registers.copy_loops_set_by[static_cast<int>(way)] == 0) return copy(0, 0);
  const AscendC::LoopModeParams& loops = registers.copy_loops[static_cast<int>(way)];
  for (Wide outer = 0; outer < loops.loop2Size; ++outer) {
    for (Wide inner = 0; inner < loops.loop1Size; ++inner) {
      copy(outer * loops.loop2SrcStride + inner * loops.loop1SrcStride,
           outer * loops.loop2DstStride + inner * loops.loop1DstStride);
    }
  }
}

void CopyToL1(const Local& to, const Local& from, const Bursts& bursts, Site site) {
  Instruction op("DataCopy", PIPE_MTE3, site);
  if (!op.core().machine().SharesL1())
    op.Fail(Fault::kArgument, "only a mixed kernel on the 950 can copy from UB to L1");
  const uint64_t bytes = BurstBytes(op, bursts, to.type);
  op.RequirePlace("dst", to, Memory::kL1, a2::kBlockBytes);
  op.RequirePlace("src", from, Memory::kUb, a2::kBlockBytes);
  for (Wide burst = 0; burst < bursts.count && bytes > 0; ++burst) {
    const Span source = op.Read(from, burst * (bytes + bursts.source_gap * a2::kBlockBytes), bytes);
    Move(op.Write(to, burst * (bytes + bursts.destination_gap * a2::kBlockBytes), bytes), source,
         bytes);
  }
  op.Retire(a2::kL0LoadStartCycles +
            static_cast<double>(bursts.count * CeilDiv(bytes, a950::kUbToL1BytesPerCycle)));
}

}  // namespace

void CopyBursts(const Local& to, const Global& from, const Bursts& bursts, Site site,
                const Padding& padding) {
  Instruction op(CallOf(bursts), PIPE_MTE2, site);
  const uint64_t bytes = BurstBytes(op, bursts, to.type);
  const uint32_t element = std::max(BytesOf(to.type), 1U);
  op.RequireRange("leftPadding", padding.leftPadding, 0, a2::kBlockBytes / element);
  op.RequireRange("rightPadding", padding.rightPadding, 0, a2::kBlockBytes / element);
  if (element == sizeof(uint64_t) && padding.paddingValue != 0)
    op.Fail(Fault::kArgument, "8-byte types can be padded only with 0");
  if (bytes == 0 || bursts.count == 0) return;
  CheckEnds(op, bursts, "dst", to, from);
  // Compact bursts make one row, and its paddings are ignored.
  const Wide in_a_row = bursts.is_compact ? bursts.count : 1;
  const uint64_t left = bursts.is_compact ? 0 : padding.leftPadding * element;
  const uint64_t right = bursts.is_compact ? 0 : padding.rightPadding * element;
  const uint64_t row_bytes = RoundUp(left + in_a_row * bytes + right, a2::kBlockBytes);
  const uint64_t pitch = bytes + GlobalGapBytes(bursts, bursts.source_gap);
  ForEachTurn(op, DataCopyMVType::OUT_TO_UB, [&](uint64_t source, uint64_t target) {
    for (Wide burst = 0; burst < bursts.count; burst += in_a_row) {
      const Span row = op.Write(
          to, target + burst * (row_bytes + bursts.destination_gap * a2::kBlockBytes), row_bytes);
      for (Wide i = 0; i < in_a_row; ++i)
        op.Load(row + (left + i * bytes), from, source + (burst + i) * pitch, bytes);
      if (row_bytes != in_a_row * bytes)
        Pad(op, row, left, in_a_row * bytes, row_bytes, to.type,
            bursts.is_compact ? Padding{} : padding);
    }
  });
  op.Retire(0);
}

void CopyBursts(const Global& to, const Local& from, const Bursts& bursts, Site site) {
  Instruction op(CallOf(bursts), PIPE_MTE3, site);
  const uint64_t bytes = BurstBytes(op, bursts, from.type);
  if (bytes == 0 || bursts.count == 0) return;
  CheckEnds(op, bursts, "src", from, to);
  const uint64_t pitch =
      bursts.is_compact ? bytes
                        : RoundUp(bytes, a2::kBlockBytes) + bursts.source_gap * a2::kBlockBytes;
  ForEachTurn(op, DataCopyMVType::UB_TO_OUT, [&](uint64_t source, uint64_t target) {
    for (Wide burst = 0; burst < bursts.count; ++burst) {
      op.Store(to, target + burst * (bytes + GlobalGapBytes(bursts, bursts.destination_gap)),
               op.Read(from, source + burst * pitch, bytes), bytes);
    }
  });
  op.Retire(0);
}

void CopyBursts(const Local& to, const Local& from, const Bursts& bursts, Site site) {
  if (to.memory == Memory::kL1) return CopyToL1(to, from, bursts, site);
  Instruction op("DataCopy", PIPE_V, site);
  const uint64_t bytes = BurstBytes(op, bursts, to.type);
  if (bytes == 0 || bursts.count == 0) return;
  op.RequirePlace("dst", to, Memory::kUb, a2::kBlockBytes);
  op.RequirePlace("src", from, Memory::kUb, a2::kBlockBytes);
  const uint64_t to_pitch = bytes + bursts.destination_gap * a2::kBlockBytes;
  const uint64_t from_pitch = bytes + bursts.source_gap * a2::kBlockBytes;
  for (Wide burst = 0; burst < bursts.count; ++burst) {
    const uint64_t begin = to.address + burst * to_pitch;
    // The last source burst that starts before this one ends is the only one that can reach it.
    if (begin + bytes > from.address) {
      const uint64_t nearest =
          std::min<uint64_t>((begin + bytes - 1 - from.address) / from_pitch, bursts.count - 1);
      if (from.address + nearest * from_pitch + bytes > begin)
        op.Object(Fault::kOverlap, "dst overlaps src at UB byte %" PRIu64, begin);
    }
    const Span source = op.Read(from, burst * from_pitch, bytes);
    Move(op.Write(to, burst * to_pitch, bytes), source, bytes);
  }
  op.Retire(cost::kVectorStart + bursts.count * CeilDiv(bytes, a2::kRepeatBytes) * cost::kRepeat,
            cost::kVectorLatency);
}

void SetAtomic(Atomic mode, Type type, Site site) {
  Instruction op(mode == Atomic::kAdd ? "SetAtomicAdd" : "SetAtomicNone", PIPE_S, site);
  Registers& registers = op.core().registers;
  registers.atomic = mode;
  registers.atomic_type = type;
  registers.atomic_set_by = op.stamp();
  op.Retire(cost::kScalarSetting);
}

void SetCopyLoops(DataCopyMVType way, const AscendC::LoopModeParams* loops, Site site) {
  Instruction op(loops != nullptr ? "SetLoopModePara" : "ResetLoopModePara", PIPE_S, site);
  if (op.arch() == Arch::kA2) op.Fail(Fault::kArgument, "only the 950 has a loop mode");
  Registers& registers = op.core().registers;
  registers.copy_loops_set_by[static_cast<int>(way)] = loops != nullptr ? op.stamp() : 0;
  if (loops != nullptr) {
    const auto require_stride = [&](const char* name, Wide stride, bool in_ub) {
      op.RequireRange(name, stride, 0, in_ub ? a950::kMaxCopyLoop : kMaxGlobalLoopStride);
      if (in_ub && stride % a2::kBlockBytes != 0)
        op.Fail(Fault::kAlignment, "%s is %" PRId64 ", not a multiple of 32", name, stride);
    };
    op.RequireRange("loop1Size", loops->loop1Size, 0, a950::kMaxCopyLoop);
    op.RequireRange("loop2Size", loops->loop2Size, 0, a950::kMaxCopyLoop);
    require_stride("loop1SrcStride", loops->loop1SrcStride, way == DataCopyMVType::UB_TO_OUT);
    require_stride("loop2SrcStride", loops->loop2SrcStride, way == DataCopyMVType::UB_TO_OUT);
    require_stride("loop1DstStride", loops->loop1DstStride, way == DataCopyMVType::OUT_TO_UB);
    require_stride("loop2DstStride", loops->loop2DstStride, way == DataCopyMVType::OUT_TO_UB);
    registers.copy_loops[static_cast<int>(way)] = *loops;
  }
  op.Retire(op.core().machine().rates.issue);
}

void SetPadBits(uint64_t bits, Site site) {
  Instruction op("SetPadValue", PIPE_S, site);
  op.core().registers.pad_bits = bits;
  op.Retire(cost::kScalarSetting);
}

}  // namespace hans_npu::sim
