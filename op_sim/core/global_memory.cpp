#include "op_sim/core/global_memory.h"

#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "op_sim/core/core.h"
#include "op_sim/core/cost.h"
#include "op_sim/core/machine.h"

namespace hans_npu::sim {
namespace {

constexpr uint64_t kAllocationSpacing = uint64_t{1} << 48;
constexpr uint64_t kEverywhere = ~uint64_t{0};

uintptr_t StartOf(const Buffer& buffer) { return reinterpret_cast<uintptr_t>(buffer.data); }

bool Holds(const Buffer& buffer, uintptr_t address, uint64_t bytes) {
  return buffer.data != nullptr && address >= StartOf(buffer) && bytes <= buffer.bytes &&
         address - StartOf(buffer) <= buffer.bytes - bytes;
}

constexpr bool Writes(int access) { return access >= GlobalMemory::kWrite; }

}  // namespace

GlobalMemory::GlobalMemory(const std::vector<Buffer>& buffers) : buffers_(buffers) {
  for (const Buffer& buffer : buffers) {
    size_t first = 0;  // Views of one allocation share its addresses.
    while (StartOf(buffers[first]) - buffers[first].offset != StartOf(buffer) - buffer.offset)
      ++first;
    addresses_.push_back((first + 1) * kAllocationSpacing + buffer.offset);
    if (!buffer.undefined) continue;
    for (const auto& [begin, end] : *buffer.undefined)
      undefined_.Assign(addresses_.back() + begin, addresses_.back() + end, {});
  }
}

GlobalMemory::Place GlobalMemory::Locate(const Instruction& op, const Global& tensor,
                                         uint64_t offset, uint64_t bytes) const {
  const uintptr_t address = tensor.address + offset;
  const Buffer* named = nullptr;
  for (const Buffer& buffer : buffers_) {
    if (!Holds(buffer, tensor.origin, 0)) continue;
    if (Holds(buffer, address, bytes)) {
      const uint64_t at = address - StartOf(buffer);
      return {buffer.data + at, addresses_[&buffer - buffers_.data()] + at};
    }
    if (named == nullptr || Holds(buffer, tensor.origin, 1)) named = &buffer;
  }
  if (named == nullptr) {
    op.Fail(Fault::kOverrun, "its global tensor is null or points outside every argument");
  }
  op.Fail(Fault::kOverrun,
          "touches %" PRIu64 " bytes from byte %" PRId64 " of argument %td, which has %" PRIu64,
          bytes, static_cast<int64_t>(address - StartOf(*named)), named - buffers_.data(),
          named->bytes);
}

GlobalMemory::Name GlobalMemory::NameOf(uint64_t address) const {
  size_t nearest = 0;
  uint64_t least = kEverywhere;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const uint64_t end = addresses_[i] + buffers_[i].bytes;
    const uint64_t distance = address < addresses_[i] ? addresses_[i] - address
                              : address < end         ? 0
                                                      : address - end + 1;
    if (distance < least) least = distance, nearest = i;
  }
  Name name;
  std::snprintf(name.data(), name.size(), "argument %zu, byte %" PRId64, nearest,
                static_cast<int64_t>(address - addresses_[nearest]));
  return name;
}

void GlobalMemory::Touch(const Instruction& op, Access access, uint64_t address, uint64_t bytes) {
  Core& core = op.core();
  for (int other = 0; other < kAccessKinds; ++other) {
    if ((!Writes(access) && !Writes(other)) || (access == kAtomic && other == kAtomic)) continue;
    const bool whole_line = access == kScalarWrite || other == kScalarWrite;
    users_[other].ForEach(address, address + bytes, [&](uint64_t at, uint64_t, const User& user) {
      if (user.block != core.block) {
        op.Object(whole_line ? Fault::kScalarCache : Fault::kCoreRace,
                  "%s %s, which core %u %s in %s with no SyncAll between them%s",
                  Writes(access) ? "writes" : "reads", NameOf(at).data(), user.block,
                  Writes(other) ? "writes" : "reads", core.machine().Describe(user.stamp).data(),
                  whole_line ? "; a scalar store writes back its whole 64-byte line" : "");
      } else if (user.stamp != op.stamp() && !core.pipes.ClockOf(op.pipe()).Covers(user.stamp)) {
        core.Unordered(op, {Writes(access), user.stamp, Writes(other)}, nullptr, at);
      }
    });
  }
  Record({core.block, op.stamp()}, access, address, bytes);
}

void GlobalMemory::Record(User user, Access access, uint64_t address, uint64_t bytes) {
  // Cores run one after another, so another core's record outranks this one: it races with whatever
  // this one would.
  users_[access].Assign(address, address + bytes, user,
                        [&](const User& old) { return old.block != user.block; });
}

void GlobalMemory::Read(Span to, Place from, uint64_t bytes) const {
  std::memcpy(to.data, from.data, bytes);
  std::memset(to.undefined, 0, bytes);
  undefined_.ForEach(from.address, from.address + bytes,
                     [&](uint64_t begin, uint64_t end, const Spoiler&) {
                       Spoil(to + (begin - from.address), end - begin);
                     });
}

void GlobalMemory::WriteShadow(const Instruction& op, const uint8_t* undefined, uint64_t address,
                               uint64_t bytes, bool overwrites) {
  if (overwrites) undefined_.Erase(address, address + bytes);
  if (AllDefined({nullptr, const_cast<uint8_t*>(undefined)}, bytes)) return;
  for (uint64_t at = 0; at < bytes; ++at) {
    if (undefined[at] == 0) continue;
    const uint64_t begin = at;
    while (at < bytes && undefined[at] != 0) ++at;
    undefined_.Assign(address + begin, address + at,
                      {{op.core().block, op.stamp()}, op.core().LastWriteOf(undefined + begin)});
  }
}

ByteRanges GlobalMemory::CheckOutputs(Core& core) const {
  const Machine& machine = core.machine();
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (buffers_[i].undefined) continue;
    undefined_.ForEach(addresses_[i], addresses_[i] + buffers_[i].bytes,
                       [&](uint64_t begin, uint64_t end, const Spoiler& by) {
                         if (by.store.stamp == 0)
                           return;  // Not stored by this kernel, but shared with its workspace.
                         core.Object(
                             Fault::kUndefined, by.store.block, by.store.stamp,
                             "leaves %" PRIu64 " undefined bytes at %s; %s%s", end - begin,
                             NameOf(begin).data(),
                             by.origin == 0 ? "nothing had written its source" : "they come from ",
                             by.origin == 0 ? "" : machine.Describe(by.origin).data());
                       });
  }
  ByteRanges left;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    undefined_.ForEach(addresses_[i], addresses_[i] + buffers_[i].bytes,
                       [&](uint64_t begin, uint64_t end, const Spoiler&) {
                         if (buffers_[i].undefined)
                           left.emplace_back(begin - addresses_[i], end - addresses_[i]);
                       });
  }
  return left;
}

void GlobalMemory::Charge(uint64_t bytes, double charged_bytes) {
  moved_bytes_ += bytes;
  charged_bytes_ += charged_bytes;
}

double GlobalMemory::EndPhase() {
  // Each distinct byte comes from memory, or goes to it, once. L2 serves the repeats.
  double distinct = 0;
  for (RangeMap<User>& users : users_) {
    users.ForEach(0, kEverywhere,
                  [&](uint64_t begin, uint64_t end, const User&) { distinct += end - begin; });
    users.Clear();
  }
  const double waste = moved_bytes_ > 0 ? charged_bytes_ / moved_bytes_ : 1;
  const double seconds = std::max(distinct * waste / cost::kMemoryBytesPerSecond,
                                  charged_bytes_ / cost::kL2BytesPerSecond);
  moved_bytes_ = charged_bytes_ = 0;
  return seconds * cost::kCyclesPerSecond;
}

}  // namespace hans_npu::sim
