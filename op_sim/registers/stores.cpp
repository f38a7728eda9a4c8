#include <bitset>
#include <cinttypes>

#include "hans_npu/integer.h"
#include "op_sim/core/machine.h"
#include "op_sim/registers/memory.h"
#include "op_sim/registers/operation.h"

namespace hans_npu::sim::reg {
namespace {

using a2::kBlockBytes;

// Of each lane of `lane` bytes, the lowest `kept` are stored.
struct Pattern {
  uint32_t lane;
  uint32_t kept;
};

// clang-format off
constexpr Pattern kPatterns[] = {  // By StoreDist.
    {0, 0}, {1, 1}, {2, 2}, {4, 4},
    {2, 1}, {4, 2}, {8, 4}, {4, 1},
    {1, 1}, {2, 2}, {4, 4},
    {1, 1}, {2, 2}, {4, 4},
};
// clang-format on

class StoreOperation : public Operation {
 public:
  StoreOperation(const char* name, Site site, Register& from, const Register* other,
                 const Register* mask)
      : Operation(name, site, {&from, other, mask}), from_(from) {
    Through(from);
  }

  void Finish(double cycles) {
    Schedule(RegisterCost::Store(cycles), 0);
    from_.stored_by = stamp();
  }

 private:
  Register& from_;
};

void StoreSelected(Operation& op, const Local& tensor, const Pattern& pattern, const Register& from,
                   const Register& mask) {
  op.RequireDefinedMask(mask, pattern.lane);
  const uint32_t lanes = kBytes / pattern.lane;
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    const uint32_t first = lane;
    while (lane < lanes && mask.data[lane * pattern.lane] != 0) ++lane;
    if (lane == first) continue;
    if (first > 0 && pattern.kept < pattern.lane)
      op.Object(Fault::kArgument, "packs under a mask with holes, which no document explains");
    CopyElements(op.Write(tensor, first * pattern.kept, (lane - first) * pattern.kept), 1,
                 SpanOf(from) + first * pattern.lane, pattern.lane / pattern.kept, lane - first,
                 pattern.kept);
  }
}

// Every `step`th bit of the mask, eight to a byte.
Bits Packed(const Register& mask, uint32_t step) {
  Bits packed{};
  for (uint32_t bit = 0; bit < kBytes / step; ++bit) {
    packed.data[bit / 8] |= (mask.data[bit * step] & 1) << bit % 8;
    packed.undefined[bit / 8] |= (mask.undefined[bit * step] & 1) << bit % 8;
  }
  return packed;
}

// Returns the tensor from the first byte that is still to be written.
Local Continued(Operation& op, Unaligned& held, void* at) {
  op.Hold(held, Unaligned::kStores);
  Local tensor = op.TensorAt(at, 1);
  if (held.bytes == 0) return tensor;
  if (held.address + held.bytes != tensor.address) {
    op.Fail(Fault::kRegister,
            "goes to UB byte %" PRIu64
            " while its unaligned register holds those before byte %" PRIu64
            "; a StoreUnAlignPost there must come first",
            tensor.address, held.address + held.bytes);
  }
  tensor.address = held.address;
  tensor.end = op.function().EndOfTensorAt(held.address);
  return tensor;
}

// Writes up to the last boundary of a block, and holds the rest.
void Extend(StoreOperation& op, void* at, Unaligned& held, const Bits& value, uint64_t bytes) {
  op.RequireRange("the count in bytes", static_cast<Wide>(bytes), 0, kBytes);
  const Local tensor = Continued(op, held, at);
  const uint64_t total = held.bytes + bytes;
  const Span joined = op.Scratch(total);
  Move(joined, SpanOf(held), held.bytes);
  Move(joined + held.bytes, SpanOf(value), bytes);
  const uint64_t kept = std::min(total, (tensor.address + total) % kBlockBytes);
  if (total > kept) Move(op.Write(tensor, 0, total - kept), joined, total - kept);
  Bits rest = held;
  Move(SpanOf(rest), joined + (total - kept), kept);
  op.Finish(1);
  op.Define(held, rest);
  held.ready_at = 0;  // Stores keep their order by sharing one port.
  held.address = tensor.address + total - kept;
  held.bytes = kept;
  held.stored_by = op.stamp();
}

void* AtAppendedBytes(const Operation& op, void* at) {
  const std::optional<uint64_t>& bytes = op.function().appended_bytes;
  if (!bytes) op.Fail(Fault::kUndefined, "takes its offset from AR, which no ClearSpr has set");
  return Plus(at, static_cast<int64_t>(*bytes));
}

void Flush(StoreOperation& op, void* at, Unaligned& held) {
  const Local tensor = Continued(op, held, at);
  if (held.bytes > 0) Move(op.Write(tensor, 0, held.bytes), SpanOf(held), held.bytes);
  held.bytes = 0;
  op.Finish(1);
}

}  // namespace

void Store(void* at, Type type, Register& from, const Register* odd, const Register& mask,
           StoreDist dist, Site site) {
  StoreOperation op("StoreAlign", site, from, odd, &mask);
  const Pattern pattern = dist == StoreDist::DIST_NORM ? Pattern{BytesOf(type), BytesOf(type)}
                                                       : kPatterns[static_cast<int>(dist)];
  if (odd != nullptr) {  // This and the next ignore the mask.
    const Span to = op.Write(op.TensorAt(at, kBlockBytes), 0, 2 * kBytes);
    CopyElements(to, 2, SpanOf(from), 1, kBytes / pattern.lane, pattern.lane);
    CopyElements(to + pattern.lane, 2, SpanOf(*odd), 1, kBytes / pattern.lane, pattern.lane);
  } else if (dist >= StoreDist::DIST_FIRST_ELEMENT_B8) {
    Move(op.Write(op.TensorAt(at, pattern.lane), 0, pattern.lane), SpanOf(from), pattern.lane);
  } else {
    StoreSelected(op, op.TensorAt(at, kBlockBytes), pattern, from, mask);
  }
  op.Finish(odd != nullptr ? 2 : 1);
}

void StoreMask(void* at, Register& mask, MaskDist dist, Site site) {
  StoreOperation op("StoreAlign", site, mask, nullptr, nullptr);
  const uint32_t step = dist == MaskDist::DIST_PACK ? 2 : 1;
  const uint32_t bytes = kBytes / 8 / step;
  Move(op.Write(op.TensorAt(at, bytes), 0, bytes), SpanOf(Packed(mask, step)), bytes);
  op.Finish(1);
}

void StoreBlocks(void* at, Type type, Register& from, uint32_t stride, const Register& mask,
                 Site site) {
  StoreOperation op("StoreAlign", site, from, nullptr, &mask);
  const Local tensor = op.TensorAt(at, kBlockBytes);
  op.RequireRange("dataBlockStride", stride, 1, UINT16_MAX);
  op.RequireDefinedMask(mask, BytesOf(type));
  BankGroups banks;
  for (uint32_t start = 0; start < kBytes; start += kBlockBytes) {
    uint32_t selected = 0;
    for (uint32_t lane = 0; lane < kBlockBytes; lane += BytesOf(type))
      selected += mask.data[start + lane];
    if (selected == 0) continue;
    const Span block = op.Write(tensor, uint64_t{start} * stride, kBlockBytes);
    Move(block, SpanOf(from) + start, kBlockBytes);
    // It moves whole blocks, so what the other lanes of one become is not to be relied on.
    for (uint32_t lane = 0; lane < kBlockBytes; lane += BytesOf(type)) {
      if (mask.data[start + lane] == 0) Spoil(block + lane, BytesOf(type));
    }
    banks.Add(tensor.address + uint64_t{start} * stride);
  }
  op.Finish(banks.Cycles(true));
}

void StoreUnaligned(void* at, Register& from, Unaligned& held, uint64_t bytes, Site site) {
  StoreOperation op("StoreUnAlign", site, from, &held, nullptr);
  Extend(op, at, held, from, bytes);
}

void StoreMaskUnaligned(void* at, Type type, Register& mask, Unaligned& held, Site site) {
  StoreOperation op("StoreUnAlign", site, mask, &held, nullptr);
  const uint32_t bytes = kBytes / 8 / BytesOf(type);
  op.TensorAt(at, bytes);
  Extend(op, at, held, Packed(mask, BytesOf(type)), bytes);
}

void EndUnaligned(void* at, Unaligned& held, Site site) {
  StoreOperation op("StoreUnAlignPost", site, held, nullptr, nullptr);
  Flush(op, at, held);
}

void Append(void* at, Register& from, Unaligned& held, Site site) {
  StoreOperation op("StoreUnAlign", site, from, &held, nullptr);
  VectorFunction& function = op.function();
  if (std::exchange(function.squeezed_by, 0) == 0)
    op.Fail(Fault::kRegister, "has no count: a Squeeze with STORE_REG must come before each");
  Extend(op, AtAppendedBytes(op, at), held, from, function.squeezed_bytes);
  function.appended_bytes = function.appended_bytes.value_or(0) + function.squeezed_bytes;
}

void EndAppending(void* at, Unaligned& held, Site site) {
  StoreOperation op("StoreUnAlignPost", site, held, nullptr, nullptr);
  Flush(op, AtAppendedBytes(op, at), held);
}

void ClearAppendedBytes(Site site) {
  Operation op("ClearSpr", site, {});
  op.function().appended_bytes = 0;
  op.Schedule(RegisterCost::Simple(), 0);
}

void Scatter(void* at, Type type, Register& from, const Register& indices, const Register& mask,
             Site site) {
  StoreOperation op("Scatter", site, from, &indices, &mask);
  const Local tensor = op.TensorAt(at, kBlockBytes);
  const uint32_t element = BytesOf(type);
  const uint32_t lane_bytes = std::max(element, 2U);
  op.RequireDefinedMask(mask, lane_bytes);
  std::bitset<a950::kUbBytes / sizeof(uint32_t)> written;
  std::bitset<a950::kUbBytes / kBlockBytes> blocks;
  BankGroups banks;
  for (uint32_t lane = 0; lane < kBytes; lane += lane_bytes) {
    if (mask.data[lane] == 0) continue;
    if (!AllDefined(SpanOf(indices) + lane, lane_bytes))
      op.Fail(Fault::kUndefined, "its index is undefined in lane %u", lane / lane_bytes);
    uint64_t index = 0;
    std::memcpy(&index, indices.data + lane, lane_bytes);
    const Span to = op.Write(tensor, index * element, element);
    // Which of two lanes with one index wins is unspecified.
    const bool clashes = written[index] && (std::memcmp(to.data, from.data + lane, element) != 0 ||
                                            !AllDefined(to, element));
    clashes ? Spoil(to, element) : Move(to, SpanOf(from) + lane, element);
    written[index] = true;
    if (!blocks[index * element / kBlockBytes]) banks.Add(tensor.address + index * element);
    blocks[index * element / kBlockBytes] = true;
  }
  op.Finish(banks.Cycles(true));
}

void MemoryBarrier(MemType earlier, MemType later, Site site) {
  Operation op("LocalMemBar", site, {});
  Journal& journal = op.core().machine().journal;
  const auto covers = [](MemType named, MemType kind) {
    return named == kind || named == MemType::VEC_ALL;
  };
  const auto is_vector = [&](MemType named) {
    return covers(named, MemType::VEC_LOAD) || covers(named, MemType::VEC_STORE);
  };
  // Scalar access through a pointer is not seen, so deleting a barrier for it would prove nothing.
  if (is_vector(earlier) && is_vector(later) && !journal.KeepsBarrier(op.stamp())) return;
  VectorFunction::Running& running = *op.function().running;
  if (covers(earlier, MemType::VEC_STORE) && covers(later, MemType::VEC_LOAD))
    running.barriers[VectorFunction::kStoreThenLoad] = op.stamp();
  if (covers(earlier, MemType::VEC_LOAD) && covers(later, MemType::VEC_STORE))
    running.barriers[VectorFunction::kLoadThenStore] = op.stamp();
  if (covers(earlier, MemType::VEC_STORE) && covers(later, MemType::VEC_STORE))
    running.barriers[VectorFunction::kStoreThenStore] = op.stamp();
  journal[op.stamp()].stall_cycles += running.schedule.Barrier();
}

}  // namespace hans_npu::sim::reg
