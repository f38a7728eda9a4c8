// The vector core's figures in the cost model, in core cycles. timing/rates.cpp has the others.
#pragma once

#include "hans_npu/chip.h"

namespace hans_npu::sim::cost {

// DOCUMENTED by the vendor, or derived from its benchmarks.

constexpr double kSystemTicksPerSecond = 50e6;
// Vector rates, per repeat of 256 bytes.
constexpr double kRepeat = 1;
constexpr double kGatherMaskRepeat = 2;
constexpr double kGatherBlocksRepeat = 3;
constexpr double kSlowReduceRepeat = 7;
// And per element.
constexpr double kGatherElement = 1.0 / 5;
constexpr double kTranscendentalElement = 1.0 / 32;
constexpr unsigned kBankGroups = a2::kUbBankGroups;
constexpr unsigned kBankSpanBytes = a2::kUbBankSpanBytes;
constexpr unsigned kBanksPerGroup = a2::kUbBytes / kBankSpanBytes;
constexpr unsigned kDmaPieceBytes = 128;

// FITTED.

// To a measured sort of whole rows. The documented peak of Sort32 and MrgSort is 0.5.
constexpr double kSortElement = 1.3;
// To the vendor's HANS decoder. It stands also for the scalar code that uses the value.
constexpr double kScalarUbRead = 33;

// ASSUMED: no source gives these.

constexpr double kScalarSetting = 1;
// TransDataTo5HD's address registers hold packed block numbers, as CANN's wrapper shows. So each
// address is worked out, shifted and put in its place.
constexpr double kListedAddress = 3;
constexpr double kScalarUbWrite = 10;
constexpr double kScalarCacheHit = 3;
constexpr double kVectorStart = 2;
// From a vector instruction's last repeat to its result. Only a barrier or an event exposes it.
constexpr double kVectorLatency = 20;
constexpr double kReduceLatency = 3 * kVectorLatency;

}  // namespace hans_npu::sim::cost
