#include "op_cpu/dense/code.h"

#include "hans_npu/errors.h"

namespace hans_npu::cpu::dense {

Code::Code(const Layout& layout, const uint8_t* from, uint64_t limit,
           std::optional<bool> has_alphabet)
    : layout(layout) {
  ParseTable(from, limit, layout, table);
  if (has_alphabet ? *has_alphabet : AlphabetFollows(from, limit, layout, table))
    AddAlphabet(table);
  if (table.bytes > limit) throw CorruptData("the dense stream is truncated within its table");
  bytes.assign(from, from + table.bytes);
  if (HasOffsets(layout.arrangement)) {
    offsets = Offsets(layout.arrangement, &bytes[table.offsets_at], table.period);
  }
  if (table.alphabet_at != 0) {
    ranks.resize(kAlphabetBytes);
    for (uint32_t rank = 0; rank < kAlphabetBytes; ++rank)
      ranks[bytes[table.alphabet_at + rank]] = rank;
  }
}

}  // namespace hans_npu::cpu::dense
