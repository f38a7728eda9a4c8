#include "op_sim/api/sort.h"

#include <cinttypes>

#include "op_sim/vector/lanes.h"

namespace hans_npu::sim {
namespace {

constexpr uint32_t kRecord = a2::kSortRecordBytes;
constexpr uint32_t kPayloadAt = 4;

// Reads keys, and refuses those whose order on the chip nobody has confirmed.
class Keys {
 public:
  Keys(const Instruction& op, Type type) : op_(op), type_(type) {}

  float At(Span key) {
    if (!AllDefined(key, BytesOf(type_))) op_.Object(Fault::kUndefined, "a key is undefined");
    const float value =
        type_ == Type::kF16 ? Widened(Get<half>(key.data, 0)) : Get<float>(key.data, 0);
    if (value != value) op_.Object(Fault::kArgument, "a key is NaN, whose order is unconfirmed");
    if (value == 0) zeros_ |= 1U << (RawBits(value) != 0);
    if (zeros_ == 3)
      op_.Object(Fault::kArgument, "the keys mix +0 with -0, whose order is unconfirmed");
    return value;
  }

 private:
  const Instruction& op_;
  Type type_;
  uint32_t zeros_ = 0;
};

// Merges until every list is empty, or one is if `stops`. Returns the records written.
uint64_t Merge(const Instruction& op, Type type, Span to, const Span* lists, const Wide* lengths,
               uint32_t ways, bool stops) {
  Keys keys(op, type);
  auto& taken = op.core().registers.merged;
  taken = {};
  float heads[a2::kMergeWays] = {};
  for (uint32_t way = 0; way < ways; ++way) {
    if (lengths[way] > 0) heads[way] = keys.At(lists[way]);
  }
  for (uint64_t written = 0;; ++written) {
    int best = -1;
    for (uint32_t way = 0; way < ways; ++way) {
      if (taken[way] == lengths[way]) {
        if (stops) return written;
      } else if (best < 0 || heads[way] > heads[best]) {
        best = way;
      }
    }
    if (best < 0) return written;
    CopyLane<uint64_t>(to, written, lists[best], taken[best]);
    if (++taken[best] == lengths[best]) continue;
    const float next = keys.At(lists[best] + taken[best] * kRecord);
    if (next > heads[best])
      op.Object(Fault::kArgument, "list %d is not in descending order at record %u", best + 1,
                taken[best]);
    heads[best] = next;
  }
}

}  // namespace

void SortRuns(const Local& to, const Local& keys, const Local& payloads, Wide repeats, Site site) {
  Instruction op("Sort32", PIPE_V, site);
  op.RequireRange("repeatTime", repeats, 0, a2::kMaxRepeats);
  RequireWork(op, repeats);
  op.RequirePlace("dst", to, Memory::kUb, a2::kBlockBytes);
  op.RequirePlace("src0", keys, Memory::kUb, a2::kBlockBytes);
  op.RequirePlace("src1", payloads, Memory::kUb, a2::kBlockBytes);
  const uint64_t count = repeats * a2::kSortRun;
  const uint32_t key_bytes = BytesOf(keys.type);
  CheckDisjoint(op, "dst and src0", to.address, count * kRecord, keys.address, count * key_bytes);
  CheckDisjoint(op, "dst and src1", to.address, count * kRecord, payloads.address,
                count * sizeof(uint32_t));
  const Span key_span = op.Read(keys, 0, count * key_bytes);
  const Span payload_span = op.Read(payloads, 0, count * sizeof(uint32_t));
  const Span records = op.Scratch(count * kRecord);
  for (uint64_t first = 0; first < count; first += a2::kSortRun) {
    Keys reader(op, keys.type);
    float values[a2::kSortRun];
    for (uint32_t i = 0; i < a2::kSortRun; ++i)
      values[i] = reader.At(key_span + (first + i) * key_bytes);
    Spoil(records + first * kRecord,
          a2::kSortRun * kRecord);  // A half key leaves two bytes reserved.
    for (uint32_t i = 0; i < a2::kSortRun; ++i) {
      uint32_t rank = 0;
      for (uint32_t j = 0; j < a2::kSortRun; ++j)
        rank += (values[j] > values[i]) | ((values[j] == values[i]) & (j < i));
      const Span record = records + (first + rank) * kRecord;
      WithBitsOf(keys.type,
                 [&](auto bits) { CopyLane<decltype(bits)>(record, 0, key_span, first + i); });
      CopyLane<uint32_t>(record + kPayloadAt, 0, payload_span, first + i);
    }
  }
  if (count > 0) Move(op.Write(to, 0, count * kRecord), records, count * kRecord);
  op.Retire(cost::kVectorStart + count * cost::kSortElement, cost::kVectorLatency);
}

void MergeLists(const Local& to, const Local (&lists)[a2::kMergeWays],
                const AscendC::MrgSort4Info& info, Site site) {
  Instruction op("MrgSort", PIPE_V, site);
  if (info.validBit != 3 && info.validBit != 7 && info.validBit != 15)
    op.Fail(Fault::kArgument, "validBit is %" PRId64 ", not 3, 7 or 15", info.validBit);
  op.RequireRange("repeatTimes", info.repeatTimes, 1, a2::kMaxRepeats);
  op.RequirePlace("dst", to, Memory::kUb, a2::kBlockBytes);
  const uint32_t ways = __builtin_popcountll(info.validBit);
  const Wide* lengths = info.elementLengths;
  uint64_t bytes = 0;
  for (uint32_t way = 0; way < ways; ++way) {
    op.RequireRange("a list's length", lengths[way], 0, a2::kMaxMergeList);
    if (lengths[way] == 0)
      op.Object(Fault::kArgument,
                "list %u is enabled but empty; what the chip does then is unconfirmed", way + 1);
    op.RequirePlace("a list", lists[way], Memory::kUb, kRecord);
    if (info.repeatTimes > 1 &&
        (ways != a2::kMergeWays || info.ifExhaustedSuspension || lengths[way] != lengths[0] ||
         lists[way].address != lists[0].address + bytes)) {
      op.Fail(Fault::kArgument,
              "repeats need four equal, adjacent lists and no stop on exhaustion");
    }
    bytes += lengths[way] * kRecord;
  }
  uint64_t merged = 0;
  for (Wide repeat = 0; repeat < info.repeatTimes; ++repeat) {
    Span sources[a2::kMergeWays];
    for (uint32_t way = 0; way < ways; ++way) {
      CheckDisjoint(op, "dst and a list", to.address, info.repeatTimes * bytes,
                    lists[way].address + repeat * bytes, lengths[way] * kRecord);
      sources[way] = op.Read(lists[way], repeat * bytes, lengths[way] * kRecord);
    }
    const Span records = op.Scratch(bytes);
    const uint64_t written =
        Merge(op, to.type, records, sources, lengths, ways, info.ifExhaustedSuspension);
    if (written > 0)
      Move(op.Write(to, repeat * bytes, written * kRecord), records, written * kRecord);
    merged += written;
  }
  op.core().registers.merged_by = op.stamp();
  op.Retire(cost::kVectorStart + merged * cost::kSortElement, cost::kVectorLatency);
}

}  // namespace hans_npu::sim

void AscendC::GetMrgSortResult(uint16_t& mrgSortList1, uint16_t& mrgSortList2,
                               uint16_t& mrgSortList3, uint16_t& mrgSortList4, sim::Site site) {
  sim::Instruction op("GetMrgSortResult", PIPE_S, site);
  sim::Core& core = op.core();
  const sim::Stamp merge = core.registers.merged_by;
  if (merge == 0) op.Fail(sim::Fault::kUndefined, "no MrgSort has run");
  if (!core.pipes.ClockOf(PIPE_S).Covers(merge))
    core.Unordered(op, {false, merge, true}, "the result register,", 0);
  mrgSortList1 = core.registers.merged[0];
  mrgSortList2 = core.registers.merged[1];
  mrgSortList3 = core.registers.merged[2];
  mrgSortList4 = core.registers.merged[3];
  op.Retire(sim::cost::kScalarSetting);
}
