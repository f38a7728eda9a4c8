// A stable, descending sort of (float key, uint32 payload) records inside UB. Everything here runs
// on the vector pipe and ends with a barrier; events to other pipes are the caller's.
//
// Keys must not be NaN, and must not mix +0 with -0: the chip's order for those is unconfirmed.
#pragma once

#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "kernel_operator.h"

namespace hans_npu::sort {

// Record i is the key at [2 * i] and the payload's bits at [2 * i + 1].
using Records = AscendC::LocalTensor<float>;
constexpr uint32_t kRecordWords = a2::kSortRecordBytes / sizeof(float);

// Four runs of 2,048. A further pass would merge lists that are too long for MrgSort.
constexpr uint32_t kMaxRowInUb = 8192;

__aicore__ inline void SortRuns(const Records& runs, const AscendC::LocalTensor<float>& keys,
                                const AscendC::LocalTensor<uint32_t>& payloads, uint32_t count) {
  constexpr uint32_t kStep = a2::kMaxRepeats * a2::kSortRun;
  for (uint32_t at = 0; at < count; at += kStep) {
    AscendC::Sort32(runs[at * kRecordWords], keys[at], payloads[at],
                    static_cast<int32_t>(Lesser(kStep, count - at) / a2::kSortRun));
  }
  AscendC::PipeBarrier<PIPE_V>();
}

// Merges the runs in from[at, at + count): four at most, the last maybe short. They hold `run`
// records, but for the first `quarters`, which hold a quarter of that. With `groups`, also as many
// such groups as follow; they must all be full.
__aicore__ inline void MergeGroup(const Records& to, const Records& from, uint32_t at,
                                  uint32_t count, uint32_t run, uint32_t groups = 1,
                                  uint32_t quarters = 0) {
  if (count <= run) {  // MrgSort needs two lists.
    AscendC::DataCopy(to[at * kRecordWords], from[at * kRecordWords], count * kRecordWords);
    return;
  }
  uint16_t lengths[a2::kMergeWays] = {};
  Records lists[a2::kMergeWays];
  uint32_t ways = 0;
  for (uint32_t start = 0; start < count; start += lengths[ways++]) {
    lists[ways] = from[(at + start) * kRecordWords];
    lengths[ways] =
        static_cast<uint16_t>(Lesser(ways < quarters ? run / a2::kMergeWays : run, count - start));
  }
  for (uint32_t unused = ways; unused < a2::kMergeWays; ++unused) lists[unused] = lists[0];
  AscendC::MrgSort(to[at * kRecordWords],
                   AscendC::MrgSortSrcList<float>(lists[0], lists[1], lists[2], lists[3]),
                   AscendC::MrgSort4Info(lengths, false, static_cast<uint16_t>((1U << ways) - 1),
                                         static_cast<uint16_t>(groups)));
}

// If the next pass is the last and has ways to spare, this many runs can wait for it unmerged.
__aicore__ inline uint32_t SpareWays(uint32_t length, uint32_t run) {
  constexpr uint32_t kInTwoPasses = a2::kMergeWays * a2::kMergeWays;
  const uint32_t runs = CeilDiv(length, run);
  return runs > a2::kMergeWays && runs < kInTwoPasses ? (kInTwoPasses - runs) / (a2::kMergeWays - 1)
                                                      : 0;
}

// Turns each row's runs of `run` records into runs four times as long, but for any that can wait.
__aicore__ inline void MergePass(const Records& to, const Records& from, uint32_t length,
                                 uint32_t rows, uint32_t run) {
  const uint32_t waiting = SpareWays(length, run) * run;
  const uint32_t waited = run > a2::kSortRun ? SpareWays(length, run / a2::kMergeWays) : 0;
  const uint32_t group = a2::kMergeWays * run;
  const uint32_t full = (length - waiting) / group;
  const uint32_t ragged = (length - waiting) % group;
  // UB cannot hold more groups than one instruction can repeat.
  static_assert(a2::kUbBytes / (a2::kMergeWays * a2::kSortRun * a2::kSortRecordBytes) <=
                a2::kMaxRepeats);
  if (ragged == 0 && waiting == 0) {
    MergeGroup(to, from, 0, group, run, rows * full);
  } else {
    for (uint32_t at = 0; at < rows * length; at += length) {
      if (waiting > 0) MergeGroup(to, from, at, waiting, waiting);
      if (full > 0) MergeGroup(to, from, at + waiting, group, run, full);
      if (ragged > 0) MergeGroup(to, from, at + length - ragged, ragged, run, 1, waited);
    }
  }
  AscendC::PipeBarrier<PIPE_V>();
}

// Sorts each of `rows` adjacent rows of `length` keys, a multiple of 32 up to kMaxRowInUb. Passes
// alternate between `first` and `second`; returns the one that holds the result. `second` may
// overlap keys and payloads. Give all four 256-byte alignment, which one vendor page asks for.
__aicore__ inline Records SortRows(const Records& first, const Records& second,
                                   const AscendC::LocalTensor<float>& keys,
                                   const AscendC::LocalTensor<uint32_t>& payloads, uint32_t length,
                                   uint32_t rows = 1) {
  SortRuns(first, keys, payloads, rows * length);
  bool in_first = true;
  for (uint32_t run = a2::kSortRun; run < length; run *= a2::kMergeWays) {
    MergePass(in_first ? second : first, in_first ? first : second, length, rows, run);
    in_first = !in_first;
  }
  return in_first ? first : second;
}

enum class Field : uint8_t { kKey = 1, kPayload = 2 };  // GatherMask's even and odd lanes.

// Copies one field of `count` records, a multiple of 32, to a dense tensor of a 4-byte type.
template <typename T>
__aicore__ inline void TakeField(const AscendC::LocalTensor<T>& to, const Records& records,
                                 Field field, uint32_t count) {
  static_assert(sizeof(T) == sizeof(float));
  const auto repeats = static_cast<uint16_t>(count * a2::kSortRecordBytes / a2::kRepeatBytes);
  uint64_t kept = 0;
  AscendC::GatherMask(to, records.ReinterpretCast<T>(), static_cast<uint8_t>(field), false, 0,
                      AscendC::GatherMaskParams(1, repeats, a2::kRepeatBytes / a2::kBlockBytes, 0),
                      kept);
  AscendC::PipeBarrier<PIPE_V>();
}

}  // namespace hans_npu::sort
