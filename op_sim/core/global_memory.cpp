#include "op_sim/core/global_memory.h"

#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "op_sim/core/core.h"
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

uint64_t GlobalMemory::InL1(uint32_t cube_core, uint64_t address) {
  return uint64_t{cube_core} * a950::kL1Bytes + address;
}

GlobalMemory::Name GlobalMemory::NameOf(uint64_t address) const {
  Name name;
  if (address < kAllocationSpacing) {
    std::snprintf(name.data(), name.size(), "L1 byte %" PRIu64, address % a950::kL1Bytes);
    return name;
  }
  size_t nearest = 0;
  uint64_t least = kEverywhere;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const uint64_t end = addresses_[i] + buffers_[i].bytes;
    const uint64_t distance = address < addresses_[i] ? addresses_[i] - address
                              : address < end         ? 0
                                                      : address - end + 1;
    if (distance < least) least = distance, nearest = i;
  }
  std::snprintf(name.data(), name.size(), "argument %zu, byte %" PRId64, nearest,
                static_cast<int64_t>(address - addresses_[nearest]));
  return name;
}

void GlobalMemory::Touch(const Instruction& op, Access access, uint64_t address, uint64_t bytes) {
  Core& core = op.core();
  const Machine& machine = core.machine();
  for (int index = 0; index < kAccessKinds; ++index) {
    const auto other = static_cast<Access>(index);
    if ((!Writes(access) && !Writes(other)) || (access == kAtomic && other == kAtomic)) continue;
    const bool whole_line = access == kScalarWrite || other == kScalarWrite;
    ForEachUser(other, address, address + bytes, [&](uint64_t at, uint64_t, const User& user) {
      const bool follows = core.Follows(op.pipe(), user);
      if (user.core == core.index) {
        if (!follows && user.stamp != op.stamp())
          core.Unordered(op, {Writes(access), user.stamp, Writes(other)}, nullptr, at);
      } else if (!follows || other == kScalarWrite) {  // No flag waits for the scalar cache.
        const bool by_flags = machine.kind() == KernelKind::kMixed && !whole_line;
        op.Object(whole_line ? Fault::kScalarCache : Fault::kCoreRace,
                  "%s %s, which %s %s in %s with no %s between them%s",
                  Writes(access) ? "writes" : "reads", NameOf(at).data(),
                  machine.NameOf(user.core).data(), Writes(other) ? "writes" : "reads",
                  machine.journal.Describe(user.stamp).data(),
                  by_flags ? "cross-core flag from its pipe" : "SyncAll",
                  whole_line ? "; a scalar store writes back its whole 64-byte line" : "");
      }
    });
  }
  // Whatever follows this write follows the reads before it too.
  if (access == kWrite) users_[kRead].Erase(address, address + bytes);
  Record({core.index, op.stamp()}, access, address, bytes);
}

void GlobalMemory::Record(User user, Access access, uint64_t address, uint64_t bytes) {
  const bool supersedes = access == kWrite || access == kScalarWrite;
  users_[access].Update(address, address + bytes, [&](const Link* old) {
    if (old == nullptr || supersedes) return Link{user, nullptr};
    if (old->user.core == user.core && PipeOf(old->user.stamp) == PipeOf(user.stamp))
      return Link{user, old->older};
    return Link{user, &older_users_.emplace_back(*old)};
  });
}

void GlobalMemory::ForgetUsers() {
  for (RangeMap<Link>& users : users_) users.Clear();
  older_users_.clear();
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
                      {{op.core().index, op.stamp()}, op.core().LastWriteOf(undefined + begin)});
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
                             Fault::kUndefined, by.store.core, by.store.stamp,
                             "leaves %" PRIu64 " undefined bytes at %s; %s%s", end - begin,
                             NameOf(begin).data(),
                             by.origin == 0 ? "nothing had written its source" : "they come from ",
                             by.origin == 0 ? "" : machine.journal.Describe(by.origin).data());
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

ByteRanges GlobalMemory::RangesInL2() const {
  ByteRanges ranges;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (buffers_[i].starts_in_l2)
      ranges.emplace_back(addresses_[i], addresses_[i] + buffers_[i].bytes);
  }
  return ranges;
}

}  // namespace hans_npu::sim
