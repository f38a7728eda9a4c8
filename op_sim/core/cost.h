// Every figure of the cost model, in core cycles unless named otherwise.
#pragma once

#include "hans_npu/chip.h"

namespace hans_npu::sim::cost {

// DOCUMENTED by the vendor, or derived from its benchmarks.

constexpr double kCyclesPerSecond = 1.85e9;
constexpr double kSystemTicksPerSecond = 50e6;
// Vector rates, per repeat of 256 bytes.
constexpr double kRepeat = 1;
constexpr double kGatherMaskRepeat = 2;
constexpr double kGatherBlocksRepeat = 3;
constexpr double kSlowReduceRepeat = 7;
// And per element.
constexpr double kGatherElement = 1.0 / 5;
constexpr double kSortElement = 1.0 / 2;
constexpr double kTranscendentalElement = 1.0 / 32;
constexpr unsigned kBankGroups = a2::kUbBankGroups;
constexpr unsigned kBankSpanBytes = a2::kUbBankSpanBytes;
constexpr unsigned kBanksPerGroup = a2::kUbBytes / kBankSpanBytes;
// What all cores together reached in a large aligned read, and L2's nominal rate.
constexpr double kMemoryBytesPerSecond = 1.49e12;
constexpr double kL2BytesPerSecond = 5e12;
// What each of 24 cube cores reached while all read from L2 by Nd2Nz: 5.04 TB/s together.
constexpr double kCubeReadBytesPerCycle = 113;
constexpr double kUnalignedDmaRate = 1.17 / 1.49;
constexpr unsigned kDmaPieceBytes = 128;
constexpr double kDmaCall = 11e-9 * kCyclesPerSecond;

// ASSUMED: no source gives these.

constexpr double kLaunch = 2e-6 * kCyclesPerSecond;
constexpr double kSyncAll = 1e-6 * kCyclesPerSecond;
// Scalar time to work out a call's arguments and issue it. Other scalar C++ is free.
constexpr double kIssue = 8;
constexpr double kScalarSetting = 1;
constexpr double kScalarUbAccess = 10;
constexpr double kScalarCacheHit = 3;
constexpr double kVectorStart = 2;
// From a vector instruction's last repeat to its result. Only a barrier or an event exposes it.
constexpr double kVectorLatency = 20;
constexpr double kReduceLatency = 3 * kVectorLatency;
constexpr double kEvent = 10;
constexpr double kGmLatency = 500;
constexpr double kDmaBytesPerCycle = 64;  // For one core, each way.

}  // namespace hans_npu::sim::cost
