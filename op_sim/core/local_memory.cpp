#include "op_sim/core/local_memory.h"

#include <algorithm>

#include "hans_npu/integer.h"
#include "op_sim/core/core.h"

namespace hans_npu::sim {
namespace {

constexpr int ReaderSlot(pipe_t pipe) {
  if (pipe == PIPE_MTE3) return 2;
  return pipe == PIPE_V || pipe == PIPE_FIX ? 1 : 0;
}

}  // namespace

const char* NameOf(Memory memory) {
  constexpr const char* kNames[] = {"no memory", "UB", "L1", "L0A", "L0B", "L0C"};
  return kNames[static_cast<int>(memory)];
}

uint32_t CapacityOf(Memory memory, Arch arch) {
  constexpr uint32_t kBytes[][6] = {
      {0, a2::kUbBytes, a2::kL1Bytes, a2::kL0ABytes, a2::kL0BBytes, a2::kL0CBytes},
      {0, a950::kUbBytes, a950::kL1Bytes, a2::kL0ABytes, a2::kL0BBytes, a950::kL0CBytes}};
  return kBytes[arch == Arch::kA950][static_cast<int>(memory)];
}

void LocalMemory::Prepare(Memory memory, uint64_t end) {
  if (!data_) {
    data_.reset(new Data);  // Not zeroed, so that a small memory leaves the rest untouched.
    undefined_.resize(CapacityOf(memory, Arch::kA950));  // The larger.
    blocks_.resize(undefined_.size() / a2::kBlockBytes);
  }
  end = RoundUp(end, a2::kBlockBytes);
  Spoil({data_->bytes + ready_, undefined_.data() + ready_}, end - ready_);
  ready_ = end;
}

LocalMemory::ByteRecords& LocalMemory::Split(Record& block) {
  if (block.write != kSplit) {
    if (spare_.empty()) {
      spare_.push_back(split_.size());
      split_.emplace_back();
    }
    split_[spare_.back()].fill(block);
    block = {kSplit, {spare_.back()}};
    spare_.pop_back();
  }
  return split_[block.reads[0]];
}

template <bool kWrite>
void LocalMemory::Touch(const Instruction& op, Memory memory, uint64_t address, uint64_t bytes) {
  const Stamp stamp = op.stamp();
  const int slot = ReaderSlot(op.pipe());
  const Clock& clock = op.core().pipes.ClockOf(op.pipe());
  const auto follow = [&](Stamp earlier, bool it_wrote, uint64_t at) {
    if (__builtin_expect(clock.Covers(earlier) || earlier == stamp, 1)) return;
    op.core().Unordered(op, {kWrite, earlier, it_wrote}, NameOf(memory), at);
  };
  const auto update = [&](Record& record, uint64_t at) {
    follow(record.write, true, at);
    if constexpr (kWrite) {
      for (const Stamp read : record.reads) follow(read, false, at);
      record = {stamp, {}};
    } else {
      record.reads[slot] = stamp;
    }
  };

  for (const uint64_t end = address + bytes; address < end;) {
    Record& block = blocks_[address / a2::kBlockBytes];
    const uint64_t stop = std::min(end, (address | (a2::kBlockBytes - 1)) + 1);
    const bool whole = stop - address == a2::kBlockBytes;
    if (whole && block.write != kSplit) {
      update(block, address);
    } else {
      ByteRecords& records = Split(block);
      for (uint64_t at = address; at < stop; ++at) update(records[at % a2::kBlockBytes], at);
      if (kWrite && whole) {
        spare_.push_back(block.reads[0]);
        block = {stamp, {}};
      }
    }
    address = stop;
  }
}

template void LocalMemory::Touch<false>(const Instruction&, Memory, uint64_t, uint64_t);
template void LocalMemory::Touch<true>(const Instruction&, Memory, uint64_t, uint64_t);

Stamp LocalMemory::LastWrite(uint64_t address) const {
  const Record& block = blocks_[address / a2::kBlockBytes];
  return block.write == kSplit ? split_[block.reads[0]][address % a2::kBlockBytes].write
                               : block.write;
}

}  // namespace hans_npu::sim
