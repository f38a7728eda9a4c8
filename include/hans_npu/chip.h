// What the chips offer, for tiling, kernels and simulator alike.
#pragma once

#include <cstdint>

namespace hans_npu {

// By the value of __NPU_ARCH__.
enum class Arch : uint32_t { kA2 = 2201, kA950 = 3510 };

constexpr uint32_t kVectorsPerCube = 2;

// Atlas A2 and A3.
namespace a2 {

constexpr uint32_t kBlockBytes = 32;
constexpr uint32_t kRepeatBytes = 256;
constexpr uint32_t kMaxRepeats = 255;
constexpr uint32_t kMaxBursts = 4095;
// DMA runs at its full rate from global addresses that are multiples of this.
constexpr uint32_t kGmLineBytes = 512;
// Sort32 makes runs of (key, payload) records, and MrgSort merges them.
constexpr uint32_t kSortRun = 32;
constexpr uint32_t kSortRecordBytes = 8;
constexpr uint32_t kMergeWays = 4;
constexpr uint32_t kMaxMergeList = 4095;

constexpr uint32_t kUbBytes = 192 * 1024;
// Consecutive blocks of UB lie in consecutive groups, and each 64 KiB in another bank of its group.
constexpr uint32_t kUbBankGroups = 16;
constexpr uint32_t kUbBankSpanBytes = 64 * 1024;
// The top 8 KiB are scratch for library calls such as Select; 256 bytes serve mixed kernels.
constexpr uint32_t kUbScratchBytes = 8 * 1024;
constexpr uint32_t kUbReservedBytes = kUbScratchBytes + 256;
constexpr uint32_t kUbBudget = kUbBytes - kUbReservedBytes;
constexpr uint32_t kL1Bytes = 512 * 1024 - 256;
constexpr uint32_t kL0ABytes = 64 * 1024;
constexpr uint32_t kL0BBytes = 64 * 1024;
constexpr uint32_t kL0CBytes = 128 * 1024;

// The cube reads fractals of 16 lines, a block each, and writes 16 x 16 four-byte sums.
constexpr uint32_t kFractalLines = 16;
constexpr uint32_t kFractalBytes = kFractalLines * kBlockBytes;
constexpr uint32_t kSumBytes = 4;
constexpr uint32_t kSumFractalBytes = kFractalLines * kFractalLines * kSumBytes;
constexpr uint32_t kMaxNd2NzPitch = 65535;
// Successive Mmads into fewer whole fractals than this need a barrier between them.
constexpr uint32_t kSelfOrderingFractals = 10;
constexpr uint32_t kL0ABytesPerCycle = 256;
constexpr uint32_t kL0BBytesPerCycle = 128;
constexpr uint32_t kL0LoadStartCycles = 28;

}  // namespace a2

// Ascend 950, where it differs.
namespace a950 {

constexpr uint32_t kRegisterBytes = 256;
constexpr uint32_t kRegisters = 32;
constexpr uint32_t kUnalignedRegisters = 4;  // For loads, and as many for stores.
constexpr uint32_t kUbBytes = 256 * 1024;
// Registers spill into the top 8 KiB.
constexpr uint32_t kUbBudget = kUbBytes - 8 * 1024;
constexpr uint32_t kUbBankGroups = 8;
constexpr uint32_t kL1Bytes = 512 * 1024;
constexpr uint32_t kL0CBytes = 256 * 1024;
constexpr uint32_t kL0BBytesPerCycle = 256;
constexpr uint32_t kUbToL1BytesPerCycle = 128;
constexpr uint32_t kMaxCopyLoop = (1 << 21) - 1;

}  // namespace a950

// What differs between parts. A device reports it at run time.
struct Chip {
  uint32_t vector_cores;
  uint32_t cube_cores;
  uint32_t ub_bytes;  // What a kernel may allocate: the reserved bytes are already taken off.
  Arch arch = Arch::kA2;
};

}  // namespace hans_npu
