// One of a core's memories, with a record of which instructions last touched each byte.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "hans_npu/chip.h"
#include "op_sim/core/instruction.h"
#include "op_sim/core/stamp.h"

namespace hans_npu::sim {

const char* NameOf(Memory memory);
uint32_t CapacityOf(Memory memory, Arch arch);

class LocalMemory {
 public:
  // Old records stay: the clocks of the next kernel start past them.
  void Forget() { ready_ = 0; }

  // Bytes first reached since Forget() come undefined.
  Span At(Memory memory, uint64_t address, uint64_t bytes) {
    if (address + bytes > ready_) Prepare(memory, address + bytes);
    return {data_->bytes + address, undefined_.data() + address};
  }

  // Records an access to bytes that At() has returned, and reports whatever it is not ordered
  // after.
  template <bool kWrite>
  void Touch(const Instruction& op, Memory memory, uint64_t address, uint64_t bytes);

  Stamp LastWrite(uint64_t address) const;

 private:
  // At most three pipes read any one memory.
  struct Record {
    Stamp write = 0;
    std::array<Stamp, 3> reads{};
  };
  // Most accesses cover whole blocks. A block touched in part gets a record for each byte: its
  // `write` is then kSplit, and reads[0] an index into split_.
  static constexpr Stamp kSplit = ~Stamp{0};
  using ByteRecords = std::array<Record, a2::kBlockBytes>;

  void Prepare(Memory memory, uint64_t end);
  ByteRecords& Split(Record& block);

  uint64_t ready_ = 0;
  // On the 950 kernels see its addresses, so it is aligned as a chip's is.
  struct alignas(a2::kFractalBytes) Data {
    uint8_t bytes[a950::kL1Bytes];
  };
  std::unique_ptr<Data> data_;
  std::vector<uint8_t> undefined_;
  std::vector<Record> blocks_;
  std::vector<ByteRecords> split_;
  std::vector<uint64_t> spare_;
};

}  // namespace hans_npu::sim
