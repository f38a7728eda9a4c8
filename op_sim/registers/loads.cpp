#include <bitset>
#include <cinttypes>

#include "hans_npu/integer.h"
#include "op_sim/registers/memory.h"
#include "op_sim/registers/operation.h"

namespace hans_npu::sim::reg {
namespace {

using a2::kBlockBytes;

constexpr uint32_t kBlocks = kBytes / kBlockBytes;

// Each element read is written `copies` times, every `spread` elements; `step` skips some.
struct Pattern {
  uint32_t read_bytes;
  uint32_t element;
  uint32_t copies = 1;
  uint32_t spread = 1;
  uint32_t step = 1;
};

// clang-format off
constexpr Pattern kPatterns[] = {  // By LoadDist.
    {kBytes, 8}, {kBlockBytes, 8},
    {1, 1, kBytes}, {2, 2, kBytes / 2}, {4, 4, kBytes / 4},
    {kBytes / 2, 1, 2}, {kBytes / 2, 2, 2},
    {2 * kBytes, 1, 1, 1, 2}, {2 * kBytes, 2, 1, 1, 2},
    {kBlocks * 2, 2, kBlockBytes / 2}, {kBlocks * 4, 4, kBlockBytes / 4},
    {kBytes / 2, 1, 1, 2}, {kBytes / 2, 2, 1, 2}, {kBytes / 2, 4, 1, 2}, {kBytes / 4, 1, 1, 4},
    {2 * kBytes, 1, 1, 1, 2}, {2 * kBytes, 2, 1, 1, 2}, {2 * kBytes, 4, 1, 1, 2},
};
// clang-format on

struct Fetched {
  Span span() { return {data, undefined}; }
  uint8_t data[2 * kBytes];
  uint8_t undefined[2 * kBytes];
};

Bits Laid(const Pattern& pattern, Span from) {
  Bits value{};
  const uint32_t count = pattern.read_bytes / pattern.element / pattern.step;
  for (uint32_t copy = 0; copy < pattern.copies; ++copy) {
    CopyElements(SpanOf(value) + copy * pattern.element, pattern.copies * pattern.spread, from,
                 pattern.step, count, pattern.element);
  }
  return value;
}

// Keeps the bytes from `offset` in the tensor to the end of their block.
void Cache(Operation& op, Unaligned& held, const Local& tensor, uint64_t offset, Bits& bytes) {
  held.address = tensor.address + offset;
  held.bytes = RoundUp(held.address, kBlockBytes) - held.address;
  op.Fetch(SpanOf(bytes), tensor, offset, held.bytes);
}

}  // namespace

void Load(Register& to, Register* odd, const void* at, LoadDist dist, Site site) {
  Operation op("LoadAlign", site, {});
  const Pattern& pattern = kPatterns[static_cast<int>(dist)];
  Fetched fetched;
  op.Through(to);
  op.Fetch(fetched.span(), op.TensorAt(at, std::min(pattern.read_bytes, kBlockBytes)), 0,
           pattern.read_bytes);
  for (uint32_t block = 1; dist == LoadDist::DIST_BLK && block < kBlocks; ++block)
    Move(fetched.span() + block * kBlockBytes, fetched.span(), kBlockBytes);
  // One that reads two registers' bytes takes both ports.
  op.Schedule(RegisterCost::Load(pattern.step, true), odd != nullptr ? 2 : 1);
  op.Define(to, Laid(dist == LoadDist::DIST_BLK ? kPatterns[0] : pattern, fetched.span()));
  if (odd != nullptr) op.Define(*odd, Laid(pattern, fetched.span() + pattern.element));
}

void LoadMask(Register& to, const void* at, MaskDist dist, Site site) {
  Operation op("LoadAlign", site, {});
  const uint32_t copies = dist == MaskDist::DIST_US ? 2 : 1;
  const uint32_t step = dist == MaskDist::DIST_DS ? 2 : 1;
  const uint32_t bytes = kBytes / 8 * step / copies;
  Fetched fetched;
  op.Through(to);
  op.Fetch(fetched.span(), op.TensorAt(at, std::min(bytes, kBlockBytes)), 0, bytes);
  Bits mask;
  UnpackBits(mask, copies, fetched.span(), step);
  op.Finish(RegisterCost::Load(1, true), to, mask);
}

void LoadBlocks(Register& to, const void* at, uint32_t stride, const Register* offsets,
                const Register& mask, Site site) {
  Operation op(offsets != nullptr ? "GatherB" : "LoadAlign", site, {offsets, &mask});
  const Local tensor = op.TensorAt(at, kBlockBytes);
  op.RequireRange("dataBlockStride", stride, 0, UINT16_MAX);
  op.RequireDefinedMask(mask, offsets != nullptr ? sizeof(uint32_t) : 1);
  op.Through(to);
  Bits value{};
  BankGroups banks;
  for (uint32_t block = 0; block < kBlocks; ++block) {
    uint64_t offset = uint64_t{block} * stride * kBlockBytes;
    if (offsets != nullptr) {
      if (mask.data[block * sizeof(uint32_t)] == 0) continue;
      offset = Get<uint32_t>(offsets->data, block);
      if (Get<uint32_t>(offsets->undefined, block) != 0)
        op.Fail(Fault::kUndefined, "its offset is undefined in lane %u", block);
      if (offset % kBlockBytes != 0)
        op.Fail(Fault::kAlignment, "its offset %" PRIu64 " is not a multiple of 32", offset);
    } else if (std::count(mask.data + block * kBlockBytes, mask.data + (block + 1) * kBlockBytes,
                          1) == 0) {
      continue;
    }
    op.Fetch(SpanOf(value) + block * kBlockBytes, tensor, offset, kBlockBytes);
    banks.Add(tensor.address + offset);
  }
  op.Finish(RegisterCost::Load(banks.Cycles(false), false), to, value);
}

void BeginUnaligned(Unaligned& held, const void* at, Site site) {
  Operation op("LoadUnAlignPre", site, {});
  op.Hold(held, Unaligned::kLoads);
  Bits cached = held;
  Cache(op, held, op.TensorAt(at, 1), 0, cached);
  op.Finish(RegisterCost::Load(1, true), held, cached);
}

void LoadUnaligned(Register& to, Unaligned& held, const void* at, Site site) {
  Operation op("LoadUnAlign", site, {&held});
  const Local tensor = op.TensorAt(at, 1);
  // Whether it serves any other address is unconfirmed.
  if (held.role != Unaligned::kLoads || held.address != tensor.address) {
    op.Fail(Fault::kRegister,
            "needs a LoadUnAlignPre at UB byte %" PRIu64 ", or a load that ended there",
            tensor.address);
  }
  op.Through(to);
  Bits value = held, cached = held;
  op.Fetch(SpanOf(value) + held.bytes, tensor, held.bytes, kBytes - held.bytes);
  Cache(op, held, tensor, kBytes, cached);
  const double chained_at = held.ready_at + 1;  // The next load need not wait for this one's data.
  op.Finish(RegisterCost::Load(1, true), to, value);
  op.Define(held, cached);
  held.ready_at = chained_at;
}

void Gather(Register& to, const void* at, Type type, const Register& indices, const Register& mask,
            Site site) {
  Operation op("Gather", site, {&indices, &mask});
  const Local table = op.TensorAt(at, kBlockBytes);
  const uint32_t element = BytesOf(type);
  const uint32_t lane_bytes = std::max(element, 2U);
  op.Through(to);
  Bits value{};
  BankGroups banks;
  std::bitset<a950::kUbBytes / kBlockBytes> seen;
  Span start{};
  for (uint32_t lane = 0; lane < kBytes; lane += lane_bytes) {
    if (mask.data[lane] == 0 && mask.undefined[lane] == 0) continue;
    if (mask.undefined[lane] != 0 || !AllDefined(SpanOf(indices) + lane, lane_bytes))
      op.Fail(Fault::kUndefined, "its index or mask is undefined in lane %u", lane / lane_bytes);
    uint64_t offset = 0;
    std::memcpy(&offset, indices.data + lane, lane_bytes);
    offset *= element;
    if (table.address + offset + element > table.end) {
      op.Fetch(SpanOf(value) + lane, table, offset, element);
      continue;
    }
    if (!seen[offset / kBlockBytes]) {
      const uint64_t block = RoundDown(offset, kBlockBytes);
      const uint64_t bytes = std::min<uint64_t>(kBlockBytes, table.end - table.address - block);
      const Span read = op.Read(table, block, bytes);
      start = {read.data - block, read.undefined - block};
      seen[offset / kBlockBytes] = true;
      banks.Add(table.address + block);
    }
    CopyElements(SpanOf(value) + lane, 1, start + offset, 1, 1, element);
  }
  op.Finish(RegisterCost::Load(banks.Cycles(false), false), to, value);
}

}  // namespace hans_npu::sim::reg
